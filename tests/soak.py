"""A long, bounded run of the real service: ``python -m tests.soak [EVENTS]``.

Two models score the same UUIDs. Labels come half a million ids late: some twice, some wrong at
first, and some are taken back and sent again. One subscriber never reads, and bad messages, POSTs,
reloads and requests for the dashboard arrive throughout. The service is stopped or killed several
times in the first half, and then left alone, so that a leak has time to show. At the end every
count must be exact, and memory and disk must have levelled off.
"""

import json
import logging
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq

from streameval.consumers import DeliveryError, Producer, Subscriber

from .consumers.service.receiver import Receiver

BATCH = 10_000
LAG = 50
"""Batches between a prediction and its label."""
SHARDS = 20
REGIONS = np.array(["north", "south", "east", "west"])
MODELS = ("champion", "guess")
REVISED = 100
"""Labels of each batch that are first sent wrong; as many are sent twice, and are taken back."""
EVENTS_A_BATCH = 3 * BATCH + 4 * REVISED + 1
POSTED = [{"stream": "posted", "y_true": row, "y_pred": row + 2} for row in range(100)]
MAX_IDS = 2_000_000
FORGOTTEN_AT_ONCE = 2048
RESTARTS = 6
PATIENCE = 120
MOST_SECONDS = 3600
BAD_MESSAGES = [
    b"\xc1",
    b'{"y_true": NaN, "y_score": 1}',
    b"[" * 5000,
    b'{"y_true": 7, "y_pred": 0}',
]
CONFIG = """
max_ids = {max_ids}
webhook = "{webhook}"

[streams.posted]
task = "regression"

[streams.default]
task = "binary"
windows = [1000, "10s", "10s:settled", "all"]
segments = ["shard", "region"]
settle_after = "10s"
champion = "champion"
alerts = [{{ name = "auc-low", metric = "auc", window = "all", below = {limit} }}]
"""


def rows_of(batch):
    """The ids, the labels, each model's scores, and the shards."""
    rng = np.random.default_rng(batch)
    scores = rng.random((len(MODELS), BATCH))
    numbers = range(batch * BATCH, (batch + 1) * BATCH)
    ids = [f"00000000-0000-4000-8000-{number:012x}" for number in numbers]
    return ids, (rng.random(BATCH) < scores[0]).astype(np.uint8), scores, np.array(numbers) % SHARDS


def free_addresses(names):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = [listener.getsockname()[1] for listener in listeners]
    return {name: f"127.0.0.1:{port}" for name, port in zip(names, ports, strict=True)}


class Served:
    def __init__(self, folder, webhook):
        self.state, self.config, self.webhook = folder / "state", folder / "config.toml", webhook
        addresses = free_addresses(["ingest", "pull", "publish", "http"])
        self.http = addresses.pop("http")
        self.endpoints = {name: f"tcp://{address}" for name, address in addresses.items()}
        self.command = [
            *(sys.executable, "-m", "streameval.consumers.cli", "serve", f"--config={self.config}"),
            *(f"--{name}={endpoint}" for name, endpoint in self.endpoints.items()),
            *(f"--state={self.state}", f"--http={self.http}", "--http-write", "--stop-on-eof"),
        ]
        self.write_config(0.7)
        self.start()

    def write_config(self, limit):
        draft = self.config.with_suffix(".draft")
        draft.write_text(CONFIG.format(max_ids=MAX_IDS, webhook=self.webhook, limit=limit))
        draft.replace(self.config)

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.communicate(timeout=PATIENCE)

    def ask(self, path, events=None):
        body = json.dumps(events).encode() if events else None
        request = urllib.request.Request(
            f"http://{self.http}{path}", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request, timeout=PATIENCE) as answer:
            return answer.read()

    def megabytes(self):
        resident = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])
        return int(resident) / 1e3, sum(path.stat().st_size for path in self.state.iterdir()) / 1e6


def send_predictions(producer, batch, expected):
    ids, labels, scores, shards = rows_of(batch)
    tags = {"shard": shards, "region": REGIONS[shards % len(REGIONS)]}
    for model, its_scores in zip(MODELS, scores, strict=True):
        producer.log_many(model=model, id=ids, y_score=its_scores, tags=tags)
        np.add.at(expected[model], (shards, labels, (its_scores >= 0.5) * 1), 1)
    producer.log(id=f"bad-{batch}", y_score=float("nan"))


def send_labels(producer, batch):
    ids, labels, _, _ = rows_of(batch)
    producer.log_many(id=ids[:REVISED], y_true=1 - labels[:REVISED])
    producer.log_many(id=ids, y_true=labels)
    producer.log_many(id=ids[-REVISED:], y_true=labels[-REVISED:])
    producer.retract(id=ids[REVISED : 2 * REVISED])
    producer.log_many(id=ids[REVISED : 2 * REVISED], y_true=labels[REVISED : 2 * REVISED])


def use_the_rest(service, turn):
    """What people and other programs do meanwhile."""
    service.ask("/api/events", POSTED)
    service.ask("/metrics")
    service.ask("/api/periods?stream=default&segment=region")
    service.write_config(0.7 + turn % 2 / 100)
    service.process.send_signal(signal.SIGHUP)


def send(service, producer, push, batches):
    """Returns each model's confusion by shard, the bad messages sent, and samples of the size."""
    expected, samples, bad = {model: np.zeros((SHARDS, 2, 2), int) for model in MODELS}, [], 0
    restarts = {batches * (turn + 1) // (2 * RESTARTS + 2): turn for turn in range(RESTARTS)}
    deadline = time.monotonic() + MOST_SECONDS
    for batch in range(batches + LAG):
        assert time.monotonic() < deadline, "out of time"
        assert service.process.poll() is None, "the service has ended"
        if batch < batches:
            send_predictions(producer, batch, expected)
        if batch >= LAG:
            send_labels(producer, batch - LAG)
        if batch in restarts:
            service.stop(signal.SIGKILL if restarts[batch] % 2 else signal.SIGTERM)
            service.start()
        elif batch > batches // 2:
            # A plain socket may lose messages in a restart, and these are to be counted exactly.
            push.send(BAD_MESSAGES[batch % len(BAD_MESSAGES)])
            bad += 1
            if batch % 20 == 0:
                use_the_rest(service, len(samples))
                samples.append(service.megabytes())
    return expected, bad, np.array(samples)


def last_snapshots(service, received, rejected):
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        for _ in zip(range(30), subscriber, strict=False):
            if subscriber.status and subscriber.status["received"] >= received:
                break
        status = subscriber.status
        assert (status["received"], status["rejected"]) == (received, rejected), status
        latest = zip(range(6), subscriber, strict=False)
        return {snapshot["model"]: snapshot for _, snapshot in latest}


def cells_of(metrics):
    return np.array([metrics[name] for name in ("tn", "fp", "fn", "tp")]).reshape(2, 2)


def check_model(service, snapshot, expected):
    total = expected.sum(axis=0)
    assert snapshot["windows"]["all"]["confusion"]["counts"] == total.tolist()
    by_region = expected.reshape(-1, len(REGIONS), 2, 2).sum(axis=0)
    for tag, values, tables in ("shard", range(SHARDS), expected), ("region", REGIONS, by_region):
        for value, cells in zip(values, tables, strict=True):
            found = snapshot["segments"][tag][str(value)]["all"]["metrics"]
            assert (cells_of(found) == cells).all(), (tag, value)
    hours = json.loads(
        service.ask(f"/api/periods?stream=default&model={snapshot['model']}&every=1h")
    )
    assert (sum(cells_of(hour["metrics"]) for hour in hours) == total).all()


def check_stream(challenger, batches):
    counters, comparison = challenger["counters"], challenger["comparison"]
    for name in ("corrected", "duplicates", "retracted"):
        assert counters[name] == batches * REVISED, counters
    spare = min(batches * BATCH, MAX_IDS) - (batches * BATCH - counters["forgotten"])
    assert 0 <= spare < FORGOTTEN_AT_ONCE, counters
    assert counters["pending"] == counters["evicted"] == counters["expired"] == 0, counters
    assert comparison["verdict"] == "worse", comparison


def main(events=100_000_000):
    batches, began = -(-int(events) // EVENTS_A_BATCH), time.monotonic()
    with ExitStack() as stack:
        (build := Path(__file__).parent.parent / "build").mkdir(exist_ok=True)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=build)))
        webhook = stack.enter_context(Receiver())
        service = Served(folder, webhook.url)
        stack.callback(service.stop)
        context = zmq.Context()
        stack.callback(context.destroy, 0)
        push, stalled = context.socket(zmq.PUSH), context.socket(zmq.SUB)
        push.sndtimeo, stalled.rcvhwm, stalled.rcvbuf = 1000 * PATIENCE, 1, 4096
        push.connect(service.endpoints["pull"])
        stalled.subscribe(b"")
        stalled.connect(service.endpoints["publish"])
        producer = stack.enter_context(Producer(service.endpoints["ingest"], block=True))

        expected, bad, samples = send(service, producer, push, batches)
        try:
            producer.flush(PATIENCE)
        except DeliveryError as error:
            lost = error.dropped, error.rejected
        assert lost == (0, batches)
        posted = len(samples) * len(POSTED)
        received = batches * EVENTS_A_BATCH + bad + posted
        snapshots = last_snapshots(service, received, batches + bad)
        for model in MODELS:
            check_model(service, snapshots[model], expected[model])
        check_stream(snapshots["guess"], batches)
        window = snapshots["default"]["windows"]["all"]
        assert (window["n"], window["metrics"]["mae"]) == (posted, 2), window
        assert set(webhook.expect(1)) == {("guess", "firing")}

    print(f"{received:,} events and {RESTARTS} restarts in {time.monotonic() - began:.0f} s: exact")
    thirds = np.array([part.max(axis=0) for part in np.array_split(samples, 3)])
    for name, peaks in zip(("memory", "disk"), thirds.T, strict=True):
        print(f"peak {name} in each third of the second half: {peaks.round().tolist()} MB")
    assert (thirds[2] <= 1.15 * thirds[:2].max(axis=0)).all(), "still growing"


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # The producer reports the bad events, which are meant.
    main(*map(float, sys.argv[1:]))
