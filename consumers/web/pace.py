"""Bounds what the HTTP side and the history take from the thread that counts events.

Threads take turns at the interpreter, so the processor time of one is lost to the others. Each of
these has an allowance: after 1 ms of work, 20 ms must pass. There are four of them however many
clients come, so more clients make answers slower and take no more from counting.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

SHARE = 0.05
"""Of one processor."""

_HORIZON_SECONDS = 1.0
"""The most idle time that is saved up, and the longest rest. The first makes a lone request quick.
The second forgives a long call to SQLite, which leaves the interpreter free."""
_SLICE_SECONDS = 0.001
_LEAST_REST_SECONDS = 0.003

_T = TypeVar("_T")


class Allowance(threading.local):
    """Each thread sees its own, so that a crowd at the dashboard cannot hold up a scrape."""

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        thread_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._clock, self._thread_clock = clock, thread_clock
        self._worked = thread_clock()
        self._paid_at = clock() - _HORIZON_SECONDS

    def charge(self) -> float:
        """Pay for the work since the last call. Return the seconds that the thread must rest."""
        now, before, self._worked = self._clock(), self._worked, self._thread_clock()
        owed = max(self._paid_at - now, -_HORIZON_SECONDS) + (self._worked - before) / SHARE
        self._paid_at = now + min(owed, _HORIZON_SECONDS)
        return max(self._paid_at - now, 0.0)


ALLOWANCE = Allowance()


def rest() -> None:
    """Never skipped: the intake gives up the GIL at each call to ZeroMQ, and a thread that does not
    rest makes it wait 5 ms each time."""
    time.sleep(max(ALLOWANCE.charge(), _LEAST_REST_SECONDS))


def paced(items: Iterable[_T]) -> Iterator[_T]:
    """The items, with a rest after each millisecond that was spent on them."""
    due = time.perf_counter() + _SLICE_SECONDS
    for item in items:
        yield item
        if time.perf_counter() >= due:
            rest()
            due = time.perf_counter() + _SLICE_SECONDS
