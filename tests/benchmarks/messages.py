"""The most that one message within the limits was found to cost, each in a new process."""

import json
import time
from functools import partial

import numpy as np
from msgspec.msgpack import encode

from streameval import Monitor
from streameval.consumers.protocol.columns import pack
from streameval.consumers.protocol.wire import (
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_EVENTS,
    MAX_MESSAGE_VALUES,
)
from streameval.consumers.service.intake import Intake
from streameval.monitor import Event
from tests.benchmarks.harness import Limit, benchmark, in_process

EVENTS = range(MAX_MESSAGE_EVENTS)


def columns(**fields):
    return encode({"columns": pack(Event(**fields))})


def good_json():
    shared = {"stream": "fraud", "model": "v2", "y_true": 1, "tags": {"country": "FR"}}
    return json.dumps([{"id": f"tx-{at}", "y_score": at / 7e5, **shared} for at in EVENTS]).encode()


def many_classes():
    scores = {str(label): np.ones(2000, np.uint8) for label in range(1000)}
    return columns(stream=[f"s{row}" for row in range(2000)], y_score=scores)


MESSAGES = {
    "100,000 good rows in raw columns": lambda: columns(
        y_true=np.ones(len(EVENTS), np.uint8), y_score=np.linspace(0, 1, len(EVENTS))
    ),
    "100,000 good events in JSON": good_json,
    "16 MiB of nesting": lambda: b"[" * (MAX_MESSAGE_BYTES // 2) + b"]" * (MAX_MESSAGE_BYTES // 2),
    "100,000 events with a NaN": lambda: json.dumps(
        [{"y_true": 1, "y_score": np.nan} for _ in EVENTS]
    ).encode(),
    "2 million values of no use": lambda: encode({"y_true": ["😀"] * (MAX_MESSAGE_VALUES - 3)}),
    "1,000 columns of scores for 2,000 streams": many_classes,
}


def peak_megabytes():
    """Linux only. `getrusage` would start from the peak of the process that made this one."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


def take(pipe, folder):
    payload, intake = pipe.recv_bytes(), Intake(partial(Monitor, "binary"))
    before, began = peak_megabytes(), time.process_time()
    intake.take([payload], now=1.8e9)
    pipe.send((1000 * (time.process_time() - began), peak_megabytes() - before))


@benchmark
def worst():
    for what, make in MESSAGES.items():
        with in_process(take) as pipe:
            pipe.send_bytes(make())
            milliseconds, megabytes = pipe.recv()
        yield Limit(f"{what}, time", milliseconds, 2000, "ms")
        yield Limit(f"{what}, extra memory", megabytes, 256, "MB")
