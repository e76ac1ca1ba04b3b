"""The service beside a hand-written loop, each in a process of its own with this one sending.

A lap runs from the first send until the receiver has reported every event as counted. The service
reports through its snapshots, so it publishes 20 times a second, and pays for that. Its state
is on disk, and a snapshot shows only what has been committed there. It has a champion, an alert
and its HTTP side, so it keeps history too.
"""

import json
import logging
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, product
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np
import zmq

from streameval.consumers import Producer, Service, Subscriber
from streameval.consumers.service import durable
from streameval.monitor import Event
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


def run_service(pipe, folder, interval=0.05, **settings):
    """Answers each message on the pipe by starting a checkpoint, and tells when that is over."""

    def follow(record):
        if record.msg.startswith("writing"):
            durable.CHECKPOINT_SECONDS = usual
        elif record.msg.startswith("wrote"):
            pipe.send("written")

    usual = durable.CHECKPOINT_SECONDS
    ports = {"ingest": ANY_PORT, "pull": ANY_PORT, "publish": ANY_PORT}
    settings |= {"champion": "default", "alerts": [ALERT], "http": "127.0.0.1:0"}
    with Service(task="binary", state=folder, interval=interval, **ports, **settings) as service:
        pipe.send(service.endpoints)
        while pipe.recv():
            durable.logger.setLevel(logging.DEBUG)
            durable.logger.addFilter(follow)
            durable.CHECKPOINT_SECONDS = 0


run_segmented_service = partial(run_service, segments=["country"])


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


@contextmanager
def batch_logger(endpoint):
    """Gives a function that logs every event, in columns."""
    labels, scores = columns()

    def send():
        for start in range(0, EVENTS, BATCH):
            rows = slice(start, start + BATCH)
            producer.log_many(y_true=labels[rows], y_score=scores[rows])

    with Producer(endpoint) as producer:
        yield send


@contextmanager
def pair_logger(endpoint, passes, models=("default",)):
    """Gives a function that logs every prediction under a new text id, and later its label."""
    labels, scores = columns()
    countries = np.random.default_rng(0).choice(["DE", "ES", "FR", "GB", "US"], EVENTS).tolist()
    fresh_ids = iter([[f"tx-{lap}-{row:08d}" for row in range(EVENTS)] for lap in range(passes)])
    batches = [slice(start, start + BATCH) for start in range(0, EVENTS, BATCH)]

    def send():
        ids = next(fresh_ids)
        for rows, model in product(batches, models):
            tags = {"country": countries[rows]}
            producer.log_many(id=ids[rows], y_score=scores[rows], tags=tags, model=model)
        for rows in batches:
            producer.log_many(id=ids[rows], y_true=labels[rows])

    with Producer(endpoint) as producer:
        yield send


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


def service_lap(sender, endpoint, passes, run=run_service):
    """Sends the events ``passes`` times over, which lengthens the lap and changes no metric."""
    total = passes * EVENTS

    def work():
        for _ in range(passes):
            send()
        for snapshot in subscriber:
            window = snapshot["windows"]["all"]
            if window["n"] >= total:
                check(window, {"n": total}, tolerance=0)
                return window["metrics"]
            if snapshot["time"] > deadline:
                raise TimeoutError(f"the service counted {window['n']} of {total} events")

    with (
        in_process(run) as pipe,
        Subscriber((endpoints := pipe.recv())["publish"], timeout=PATIENCE) as subscriber,
        sender(endpoints[endpoint]) as send,
    ):
        deadline = time.time() + PATIENCE
        return timed(work, total)


PEER = "recv, json.loads, six river metrics"


@benchmark
def json_events():
    work, ours = "service, one JSON event a message", partial(service_lap, pusher, "pull", passes=3)
    yield Comparison(work, PEER, 2.5, *race(ours, loop_lap, rounds=ROUNDS))
    rates = race(ours, partial(loop_lap, decode_only, passes=3), rounds=ROUNDS)
    yield Comparison(work, "recv and msgspec decoding alone", 0.6, *rates)


@benchmark
def log_many():
    rates = race(lambda: service_lap(batch_logger, "ingest", passes=50), loop_lap, rounds=ROUNDS)
    yield Comparison("service, Producer.log_many", PEER, 50, *rates)


@benchmark
def late_labels():
    def lap(models, passes):
        sender = partial(pair_logger, passes=passes, models=models)
        once = service_lap(sender, "ingest", passes, run_segmented_service)
        return once._replace(rows=once.rows * len(models))

    work = "service, prediction and label pairs, text ids, a segment"
    yield Comparison(work, PEER, 10, *race(partial(lap, ["default"], 20), loop_lap, rounds=ROUNDS))
    rates = race(partial(lap, ["default", "challenger"], 10), loop_lap, rounds=ROUNDS)
    yield Comparison(f"{work}, two models compared", PEER, 5, *rates)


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
        in_process(partial(run_service, interval=1.0, segments=["shard"])) as pipe,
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
        with pair_logger(ingest, passes) as send:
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
