"""A long, bounded run of the real service: ``python -m tests.soak [EVENTS]``.

Labels come half a million ids late, some twice and some wrong at first. One subscriber never reads,
and bad messages arrive throughout. The service is stopped or killed several times in the first
half, and then left alone, so that a leak has time to show. At the end every count must be exact,
and memory and disk must have levelled off.
"""

import logging
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq

from streameval.consumers import DeliveryError, Producer, Subscriber

BATCH = 10_000
LAG = 50
"""Batches between a prediction and its label."""
SHARDS = 20
REVISED = 100
"""Labels of each batch that are first sent wrong; as many more are sent twice."""
EVENTS_A_BATCH = 2 * BATCH + 2 * REVISED + 1
MAX_IDS = 2_000_000
RESTARTS = 6
PATIENCE = 120
MOST_SECONDS = 3600
BAD_MESSAGES = [
    b"\xc1",
    b'{"y_true": NaN, "y_score": 1}',
    b"[" * 5000,
    b'{"y_true": 7, "y_pred": 0}',
]


def rows_of(batch):
    rng = np.random.default_rng(batch)
    scores = rng.random(BATCH)
    ids = np.arange(batch * BATCH, (batch + 1) * BATCH)
    return ids, (rng.random(BATCH) < scores).astype(np.uint8), scores, ids % SHARDS


def free_endpoints(names):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = [listener.getsockname()[1] for listener in listeners]
    return {name: f"tcp://127.0.0.1:{port}" for name, port in zip(names, ports, strict=True)}


class Served:
    def __init__(self, folder):
        self.folder, self.endpoints = folder, free_endpoints(["ingest", "pull", "publish"])
        flags = [f"--{name}={endpoint}" for name, endpoint in self.endpoints.items()]
        self.command = [
            *(sys.executable, "-m", "streameval.consumers.cli", "serve", "--task=binary", *flags),
            *("--window=1000", "--window=10s", "--window=10s:settled", "--window=all"),
            *("--segment=shard", "--settle-after=10s", f"--max-ids={MAX_IDS}"),
            *(f"--state={folder}", "--http=127.0.0.1:0", "--stop-on-eof"),
        ]
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.communicate(timeout=PATIENCE)

    def megabytes(self):
        resident = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])
        return int(resident) / 1e3, sum(path.stat().st_size for path in self.folder.iterdir()) / 1e6


def send(service, producer, push, batches):
    """Returns the expected confusion by shard, the bad messages sent, and samples of the size."""
    expected, samples, bad = np.zeros((SHARDS, 2, 2), int), [], 0
    restarts = {batches * (turn + 1) // (2 * RESTARTS + 2): turn for turn in range(RESTARTS)}
    deadline = time.monotonic() + MOST_SECONDS
    for batch in range(batches + LAG):
        assert time.monotonic() < deadline, "out of time"
        assert service.process.poll() is None, "the service has ended"
        if batch < batches:
            ids, labels, scores, shards = rows_of(batch)
            producer.log_many(id=ids, y_score=scores, tags={"shard": shards})
            producer.log(id=f"bad-{batch}", y_score=float("nan"))
            np.add.at(expected, (shards, labels, (scores >= 0.5) * 1), 1)
        if batch >= LAG:
            ids, labels, _, _ = rows_of(batch - LAG)
            producer.log_many(id=ids[:REVISED], y_true=1 - labels[:REVISED])
            producer.log_many(id=ids, y_true=labels)
            producer.log_many(id=ids[-REVISED:], y_true=labels[-REVISED:])
        if batch in restarts:
            service.stop(signal.SIGKILL if restarts[batch] % 2 else signal.SIGTERM)
            service.start()
        elif batch > batches // 2:
            # A plain socket may lose messages in a restart, and these are to be counted exactly.
            push.send(BAD_MESSAGES[batch % len(BAD_MESSAGES)])
            bad += 1
            if batch % 10 == 0:
                samples.append(service.megabytes())
    return expected, bad, np.array(samples)


def check_counts(service, expected, batches, bad):
    received = batches * EVENTS_A_BATCH + bad
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        for _ in zip(range(10), subscriber, strict=False):
            if subscriber.status and subscriber.status["received"] >= received:
                break
        status, snapshot = subscriber.status, next(subscriber)
    assert (status["received"], status["rejected"]) == (received, batches + bad), status
    assert snapshot["windows"]["all"]["confusion"]["counts"] == expected.sum(axis=0).tolist()
    for shard, cells in enumerate(expected):
        metrics = snapshot["segments"]["shard"][str(shard)]["all"]["metrics"]
        assert [metrics[name] for name in ("tn", "fp", "fn", "tp")] == cells.ravel().tolist()
    counters = snapshot["counters"]
    assert counters["corrected"] == counters["duplicates"] == batches * REVISED, counters
    assert counters["forgotten"] == max(batches * BATCH - MAX_IDS, 0), counters
    assert counters["pending"] == counters["evicted"] == counters["expired"] == 0, counters
    return received


def main(events=100_000_000):
    batches, began = -(-int(events) // EVENTS_A_BATCH), time.monotonic()
    with ExitStack() as stack:
        (build := Path(__file__).parent.parent / "build").mkdir(exist_ok=True)
        service = Served(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=build))))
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
        received = check_counts(service, expected, batches, bad)

    print(f"{received:,} events and {RESTARTS} restarts in {time.monotonic() - began:.0f} s: exact")
    thirds = np.array([part.max(axis=0) for part in np.array_split(samples, 3)])
    for name, peaks in zip(("memory", "disk"), thirds.T, strict=True):
        print(f"peak {name} in each third of the second half: {peaks.round().tolist()} MB")
    assert (thirds[2] <= 1.15 * thirds[:2].max(axis=0)).all(), "still growing"


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # The producer reports the bad events, which are meant.
    main(*map(float, sys.argv[1:]))
