"""The same batches of JSON by POST and by ZeroMQ, into a service with its state on disk."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, partial
from http.client import HTTPConnection

from tests.benchmarks.harness import Comparison, benchmark, race
from tests.benchmarks.service import (
    EVENTS,
    PATIENCE,
    ROUNDS,
    messages,
    pusher,
    run_service,
    service_lap,
)

BATCH = 1000
PASSES = 5


@cache
def bodies():
    return [b"[%b]" % b",".join(messages()[at : at + BATCH]) for at in range(0, EVENTS, BATCH)]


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

    def send_all():
        list(pool.map(send, shares))

    shares = [bodies()[first::connections] for first in range(connections)]
    with ThreadPoolExecutor(connections) as pool:
        yield send_all


@benchmark
def batches():
    run = partial(run_service, interval=0.05, http_write=True)
    lap = partial(service_lap, passes=PASSES, run=run)
    for connections in (1, 8):
        ours = partial(lap, partial(poster, connections=connections), "http")
        rates = race(ours, partial(lap, partial(pusher, encode=bodies), "pull"), rounds=ROUNDS)
        work = f"service, POSTs of 1,000 JSON events, {connections} at a time"
        yield Comparison(work, "the same batches by PUSH", 0.5, *rates)
