"""Keeps long work on other threads from holding up the one that counts events."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")

_WORK_SECONDS = 0.001
_REST_SECONDS = 0.003


def paced(items: Iterable[_T]) -> Iterator[_T]:
    """The items, with a rest after each millisecond that was spent on them.

    The intake gives up the GIL at each call to ZeroMQ, and a thread that never rests would make it
    wait 5 ms each time.
    """
    due = time.perf_counter() + _WORK_SECONDS
    for item in items:
        yield item
        if time.perf_counter() >= due:
            time.sleep(_REST_SECONDS)
            due = time.perf_counter() + _WORK_SECONDS
