"""The service beside a hand-written loop, each in a process of its own with this one sending.

A lap runs from the first send until the receiver has reported every event as counted. The service
reports through its snapshots, so it publishes 20 times a second, and pays for that.
"""

import json
import multiprocessing
import time
from contextlib import contextmanager
from functools import cache

import zmq

from streameval.consumers import Producer, Service, Subscriber
from tests.benchmarks.harness import Comparison, benchmark, check, race, timed
from tests.benchmarks.peers import river_binary
from tests.score_shapes import shaped_scores

EVENTS = 200_000
BATCH = 10_000
ROUNDS = 3
ANY_PORT = "tcp://127.0.0.1:*"
PATIENCE = 120


@cache
def columns():
    return shaped_scores("balanced", EVENTS)


@cache
def messages():
    pairs = zip(*(column.tolist() for column in columns()), strict=True)
    return [json.dumps({"y_true": label, "y_score": score}).encode() for label, score in pairs]


def run_service(pipe):
    ports = {"ingest": ANY_PORT, "pull": ANY_PORT, "publish": ANY_PORT}
    with Service(task="binary", state=None, interval=0.05, **ports) as service:
        pipe.send(service.endpoints)
        pipe.recv()


def run_loop(pipe):
    def pairs():
        for _ in range(EVENTS):
            event = json.loads(socket.recv())
            yield event["y_true"], event["y_score"]

    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvtimeo = PATIENCE * 1000
        socket.bind(ANY_PORT)
        pipe.send({"pull": socket.last_endpoint.decode()})
        pipe.send(river_binary(pairs()))


@contextmanager
def receiver(run):
    """Starts ``run(pipe)`` in a new process, and gives the endpoints it bound and the pipe."""
    spawn = multiprocessing.get_context("spawn")
    pipe, far_end = spawn.Pipe()
    process = spawn.Process(target=run, args=(far_end,), daemon=True)
    process.start()
    far_end.close()
    try:
        yield pipe.recv(), pipe
    finally:
        process.terminate()
        process.join()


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


def loop_lap():
    def work():
        send()
        return pipe.recv()

    with receiver(run_loop) as (endpoints, pipe), pusher(endpoints["pull"]) as send:
        return timed(work, EVENTS)


def service_lap(sender, endpoint, passes):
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
        receiver(run_service) as (endpoints, _),
        Subscriber(endpoints["publish"], timeout=PATIENCE) as subscriber,
        sender(endpoints[endpoint]) as send,
    ):
        deadline = time.time() + PATIENCE
        return timed(work, total)


PEER = "recv, json.loads, six river metrics"


@benchmark
def json_events():
    rates = race(lambda: service_lap(pusher, "pull", passes=3), loop_lap, rounds=ROUNDS)
    yield Comparison("service, one JSON event a message", PEER, 2.5, *rates)


@benchmark
def log_many():
    rates = race(lambda: service_lap(batch_logger, "ingest", passes=50), loop_lap, rounds=ROUNDS)
    yield Comparison("service, Producer.log_many", PEER, 25, *rates)
