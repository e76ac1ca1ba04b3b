"""The same batches of JSON by POST and by ZeroMQ, into a service with its state on disk."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from http.client import HTTPConnection

import zmq

from tests.benchmarks.harness import Comparison, benchmark, race
from tests.benchmarks.service import EVENTS, PATIENCE, ROUNDS, messages, run_service, service_lap

BATCH = 1000
PASSES = 5


@cache
def bodies():
    return [b"[%b]" % b",".join(messages()[at : at + BATCH]) for at in range(0, EVENTS, BATCH)]


@contextmanager
def pusher(endpoint):
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.linger, socket.sndtimeo = 0, PATIENCE * 1000
        socket.connect(endpoint)
        batches = bodies()
        yield lambda: [socket.send(body) for body in batches]


@contextmanager
def poster(url, connections):
    """Each connection waits for an answer before it sends its next batch."""

    def send(batches):
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)) as connection:
            for body in batches:
                connection.request(
                    "POST", "/api/events", body, {"Content-Type": "application/json"}
                )
                assert json.load(connection.getresponse())["received"] == BATCH

    shares = [bodies()[first::connections] for first in range(connections)]
    with ThreadPoolExecutor(connections) as pool:
        yield lambda: list(pool.map(send, shares))


@benchmark
def batches():
    lap = partial(service_lap, passes=PASSES, run=partial(run_service, http_write=True))
    for connections in (1, 8):
        ours = partial(lap, partial(poster, connections=connections), "http")
        rates = race(ours, partial(lap, pusher, "pull"), rounds=ROUNDS)
        work = f"service, POSTs of 1,000 JSON events, {connections} at a time"
        yield Comparison(work, "the same batches by PUSH", 0.5, *rates)
