"""The service beside a hand-written loop, each in a process of its own with this one sending.

A lap runs from the first send until the service has acknowledged every event, which it does once
they are on disk. A snapshot must then show them all. The service has the default windows and
interval, a champion, an alert and its HTTP side, so it keeps history too. Nothing acknowledges a
plain PUSH sender, whose lap ends with the snapshot, and there it publishes 20 times a second.
"""

import json
import logging
import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, count, product
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np
import zmq

from streameval import MulticlassMetrics
from streameval.consumers import Producer, Service, Subscriber
from streameval.consumers.service import durable
from streameval.monitor import Event
from tests.benchmarks.accumulators import class_probabilities
from tests.benchmarks.harness import Comparison, Limit, benchmark, check, in_process, race, timed
from tests.benchmarks.peers import river_binary
from tests.score_shapes import shaped_scores

EVENTS = 200_000
BATCH = 10_000
ROUNDS = 3
ANY_PORT = "tcp://127.0.0.1:*"
PATIENCE = 120
ALERT = {"name": "auc-low", "metric": "auc", "below": 0.6, "for": "5m"}


@cache
def columns():
    return shaped_scores("balanced", EVENTS)


@cache
def messages():
    pairs = zip(*(column.tolist() for column in columns()), strict=True)
    return [json.dumps({"y_true": label, "y_score": score}).encode() for label, score in pairs]


def run_service(pipe, folder, interval=1.0, **settings):
    """Answers each message on the pipe by starting a checkpoint, and tells when that is over."""

    def follow(record):
        if record.msg.startswith("writing"):
            durable.CHECKPOINT_SECONDS = usual
        elif record.msg.startswith("wrote"):
            pipe.send("written")

    usual = durable.CHECKPOINT_SECONDS
    ports = {"ingest": ANY_PORT, "pull": ANY_PORT, "publish": ANY_PORT}
    settings = {"task": "binary", "alerts": [ALERT], **settings}
    settings |= {"champion": "default", "http": "127.0.0.1:0"}
    with Service(state=folder, interval=interval, **ports, **settings) as service:
        pipe.send(service.endpoints)
        while pipe.recv():
            durable.logger.setLevel(logging.DEBUG)
            durable.logger.addFilter(follow)
            durable.CHECKPOINT_SECONDS = 0


run_segmented_service = partial(run_service, segments=["country", "device"])


def run_loop(pipe, folder, consume):
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvtimeo = PATIENCE * 1000
        socket.bind(ANY_PORT)
        pipe.send({"pull": socket.last_endpoint.decode()})
        pipe.send(consume(socket.recv))


def into_river(receive):
    events = (json.loads(receive()) for _ in range(EVENTS))
    return river_binary((event["y_true"], event["y_score"]) for event in events)


def decode_only(receive):
    decode = msgspec.json.Decoder(Event).decode
    for _ in range(3 * EVENTS):
        decode(receive())
    return {}


@contextmanager
def pusher(endpoint):
    """Gives a function that sends every event as a JSON message of its own."""
    encoded = messages()

    def send():
        for message in encoded:
            socket.send(message)

    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.linger, socket.sndtimeo = 0, PATIENCE * 1000
        socket.connect(endpoint)
        yield send


@cache
def tags():
    """Fifty countries, a few of which have most rows, and four devices."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 51)
    countries = rng.choice([f"C{code}" for code in range(50)], EVENTS, p=shares / shares.sum())
    devices = rng.choice(["android", "ios", "desktop", "other"], EVENTS)
    return {"country": countries.tolist(), "device": devices.tolist()}


def cut(columns, rows):
    return {
        name: cut(column, rows) if isinstance(column, dict) else column[rows]
        for name, column in columns.items()
    }


def batches_of(size=BATCH, **columns):
    count = len(columns.get("id", columns.get("y_true")))
    return [cut(columns, slice(start, start + size)) for start in range(0, count, size)]


@contextmanager
def batch_logger(endpoint, passes):
    """Gives a function that logs the next of the ``passes``, each a list of batches."""
    passes = iter(passes)

    def send():
        for batch in next(passes):
            producer.log_many(**batch)
        return partial(producer.flush, PATIENCE)

    with Producer(endpoint) as producer:
        yield send


@cache
def pairs(passes, models=("default",)):
    """In each pass every prediction has a new UUID, and then the labels come in another order."""
    (labels, scores), rng, found = columns(), np.random.default_rng(0), []
    for _ in range(passes):
        ids = [
            str(uuid.UUID(bytes=bytes(each)))
            for each in rng.integers(256, size=(EVENTS, 16), dtype="u1")
        ]
        made, order = batches_of(id=ids, y_score=scores, tags=tags()), rng.permutation(EVENTS)
        # Labels come from elsewhere, so their ids are other objects.
        late = batches_of(id=np.array(ids)[order].tolist(), y_true=labels[order])
        found.append([batch | {"model": model} for batch, model in product(made, models)] + late)
    return found


def loop_lap(consume=into_river, passes=1):
    def work():
        for _ in range(passes):
            send()
        return pipe.recv()

    with (
        in_process(partial(run_loop, consume=consume)) as pipe,
        pusher(pipe.recv()["pull"]) as send,
    ):
        return timed(work, passes * EVENTS)


def service_lap(sender, endpoint, passes, run=run_service, rows=EVENTS):
    """Sends the events ``passes`` times over, which lengthens the lap and changes no metric."""
    total = passes * rows

    def shown():
        for snapshot in subscriber:
            window = snapshot["windows"]["all"]
            if window["n"] >= total:
                check(window, {"n": total}, tolerance=0)
                return window["metrics"]
            if snapshot["time"] > deadline:
                raise TimeoutError(f"the service counted {window['n']} of {total} events")

    def work():
        *_, flush = (send() for _ in range(passes))
        return (flush or shown)()

    with (
        in_process(run) as pipe,
        Subscriber((endpoints := pipe.recv())["publish"], timeout=PATIENCE) as subscriber,
        sender(endpoints[endpoint]) as send,
    ):
        deadline = time.time() + PATIENCE
        lap = timed(work, total)
        return lap._replace(metrics=lap.metrics or shown())


def logged_lap(passes, run=run_service, rows=EVENTS):
    return service_lap(partial(batch_logger, passes=passes), "ingest", len(passes), run, rows)


PEER = "recv, json.loads, six river metrics"


@benchmark
def json_events():
    work = "service, one JSON event a message"
    ours = partial(service_lap, pusher, "pull", 3, partial(run_service, interval=0.05))
    yield Comparison(work, PEER, 2.5, *race(ours, loop_lap, rounds=ROUNDS))
    rates = race(ours, partial(loop_lap, decode_only, passes=3), rounds=ROUNDS)
    yield Comparison(work, "recv and msgspec decoding alone", 0.6, *rates)


@benchmark
def log_many():
    labels, scores = columns()
    for work, given in {"": {}, " with two tags": {"tags": tags()}}.items():
        passes = [batches_of(y_true=labels, y_score=scores, **given)] * 100
        rates = race(partial(logged_lap, passes, run_segmented_service), loop_lap, rounds=ROUNDS)
        yield Comparison(f"service, complete rows{work}", PEER, 50, *rates)


@benchmark
def late_labels():
    def lap(models, passes):
        once = logged_lap(pairs(passes, models), run_segmented_service)
        return once._replace(rows=once.rows * len(models))

    work = "service, predictions with UUIDs and two tags, labels later and shuffled"
    yield Comparison(work, PEER, 20, *race(partial(lap, ("default",), 20), loop_lap, rounds=ROUNDS))
    rates = race(partial(lap, ("default", "challenger"), 10), loop_lap, rounds=ROUNDS)
    yield Comparison("the same, for two models that are compared", PEER, 5, *rates)


@benchmark
def many_classes():
    def in_one_process():
        metrics = MulticlassMetrics(range(classes))
        for batch in chain(*passes):
            metrics.update_many(**batch)
        return {name: getattr(metrics, name) for name in ("accuracy", "f1_macro", "log_loss")}

    classes, rows = 100, 50_000
    labels, scores = class_probabilities(classes, rows)
    passes = [batches_of(1000, y_true=labels, y_score=scores)] * 12
    alert = ALERT | {"metric": "auc_macro"}
    run = partial(run_service, task="multiclass", classes=list(range(classes)), alerts=[alert])
    laps = (
        partial(logged_lap, passes, run, rows),
        partial(timed, in_one_process, rows * len(passes)),
    )
    rates = race(*laps, rounds=ROUNDS)
    yield Comparison("service, 100 probabilities", "update_many on the same rows", 1 / 3, *rates)


def read_without_pause(pipe, folder):
    """A scraper and a browser. Answers a second message with the requests that each has made."""

    def ask(reader, paths):
        while True:
            for path in paths:
                with opener.open(url + path, timeout=PATIENCE) as response:
                    response.read()
                made[reader] += 1

    url, opener, made = pipe.recv(), build_opener(ProxyHandler({})), {"scraper": 0, "browser": 0}
    pool, names = ThreadPoolExecutor(2), "stream=default&model=default"
    pool.submit(ask, "scraper", ["/metrics"])
    pool.submit(ask, "browser", [f"/api/page?{names}", f"/api/history?{names}"])
    while True:
        pipe.send(made)
        pipe.recv()


@benchmark
def busy_http():
    """One service takes laps with and without readers. It has about 16,000 series."""
    labels, scores = columns()
    shards, passes, laps = np.arange(EVENTS) // 100 % 100, 15, count(1)

    def send():
        for _ in range(passes):
            producer.log_many(y_true=labels, y_score=scores, tags={"shard": shards})
        producer.flush(PATIENCE)
        return {}

    def quiet_lap():
        lap, total = timed(send, passes * EVENTS), next(laps) * passes * EVENTS
        shown = (each["windows"]["all"] for each in subscriber)
        check(next(each for each in shown if each["n"] >= total), {"n": total}, tolerance=0)
        return lap

    def busy_lap():
        with in_process(read_without_pause) as readers:
            readers.send(endpoints["http"])
            readers.recv()
            lap = quiet_lap()
            readers.send("count")
            if not all((made := readers.recv()).values()):
                raise AssertionError(f"a reader got no answer: {made}")
        time.sleep(1)  # For the scrape that they leave behind.
        return lap

    with (
        in_process(partial(run_service, segments=["shard"])) as pipe,
        Subscriber((endpoints := pipe.recv())["publish"], timeout=PATIENCE) as subscriber,
        Producer(endpoints["ingest"]) as producer,
    ):
        quiet_lap()
        rates = race(busy_lap, quiet_lap, rounds=5)
    work = "service, 100 segments, a scraper and a browser that never pause"
    yield Comparison(work, "the same without them", 0.9, *rates)


@benchmark
def log_call():
    def work():
        for id, score in zip(ids, scores, strict=True):
            producer.log(id=id, y_score=score, tags={"country": "FR"})

    seconds, scores = [], columns()[1].tolist()
    with (
        in_process(run_segmented_service) as pipe,
        Producer(pipe.recv()["ingest"], stream="fraud", model="v2") as producer,
    ):
        for lap in range(5):
            ids = [f"tx-{lap}-{row:08d}" for row in range(EVENTS)]
            seconds.append(timed(work, EVENTS).seconds)
            producer.flush(PATIENCE)
    each = 1e9 * statistics.median(seconds) / EVENTS
    yield Limit("Producer.log with an id, a score and a tag", each, 3000, "ns")


@benchmark
def latency():
    """From `log` to the first snapshot that counts the event, at half of `log`'s top rate."""
    interval, seconds, burst = 1.0, 10, 500
    pairs = list(zip(*(column[:burst].tolist() for column in columns()), strict=True))

    def send():
        for y_true, y_score in pairs:
            producer.log(y_true=y_true, y_score=y_score)

    def flat_out():
        for _ in range(EVENTS * 5 // burst):
            send()
        producer.flush(PATIENCE)

    def listen():
        for snapshot in subscriber:
            shown.append((time.monotonic(), snapshot["windows"]["all"]["n"] - EVENTS * 5))
            if shown[-1][1] >= bursts * burst:
                return

    with (
        in_process(partial(run_service, interval=interval)) as pipe,
        Subscriber((endpoints := pipe.recv())["publish"], timeout=PATIENCE) as subscriber,
        Producer(endpoints["ingest"], block=True) as producer,
        ThreadPoolExecutor(1) as pool,
    ):
        rate = EVENTS * 5 / timed(flat_out, EVENTS * 5).seconds / 2
        bursts, logged, shown = int(seconds * rate / burst), [], []
        listening, began = pool.submit(listen), time.monotonic()
        for turn in range(bursts):
            time.sleep(max(began + turn * burst / rate - time.monotonic(), 0))
            logged.append(time.monotonic())
            send()
        listening.result()
    times, counts = np.array(shown).T
    waits = times[counts.searchsorted(burst * np.arange(1, bursts + 1))] - logged
    what = f"log to snapshot, 99th percentile, {rate:,.0f} events/s, 1 s interval"
    yield Limit(what, 1000 * np.quantile(waits, 0.99), 1000 * interval + 100, "ms")


@benchmark
def checkpoint_pause():
    """No id is in a checkpoint yet, so all are written, while a sender waits for each batch."""

    def round_trip(lap):
        producer.log_many(id=[f"{lap}-{row}" for row in range(100)], y_score=[0.5] * 100)
        producer.flush(PATIENCE)

    passes, waits = 1_000_000 // EVENTS, []
    with (
        in_process(run_segmented_service) as pipe,
        Producer(ingest := pipe.recv()["ingest"]) as producer,
    ):
        with batch_logger(ingest, pairs(passes)) as send:
            for _ in range(passes):
                send()
        round_trip("connect")
        pipe.send("checkpoint")
        for lap in count():
            waits.append(timed(partial(round_trip, lap), 100).seconds)
            if pipe.poll():
                break
    what = "longest wait for an acknowledgement during a checkpoint of 1M ids"
    yield Limit(what, 1000 * max(waits), 250, "ms")
