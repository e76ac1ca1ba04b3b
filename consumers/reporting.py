"""Turns failures into short, safe text, and logs them at a bounded rate."""

import logging
import math
from collections.abc import Iterable

from .protocol.wire import Rejection

_MAX_TEXT = 300
_QUIET_SECONDS = 10.0


def printable(text: str) -> str:
    """Shorten text that quotes a sender, and escape what would forge a line or drive a terminal."""
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT - 3] + "..."
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(count: int, noun: str = "event") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class RejectionCounts:
    """Sums events by reason, and keeps the words of the first for each."""

    def __init__(self) -> None:
        self._by_reason: dict[str, Rejection] = {}

    def add(self, reason: str, count: int, text: str) -> None:
        if reason in self._by_reason:
            self._by_reason[reason].count += count
        else:
            self._by_reason[reason] = Rejection(reason, count, printable(text))

    def extend(self, rejections: Iterable[Rejection]) -> None:
        for each in rejections:
            self.add(each.reason, each.count, each.text)

    def take(self) -> list[Rejection]:
        """Hand over the sums, and start again from none."""
        taken, self._by_reason = self._by_reason, {}
        return list(taken.values())


class ThrottledLog:
    """Logs a reason at once, and after that its total at most every ten seconds."""

    def __init__(self, logger: logging.Logger, verb: str) -> None:
        self._logger = logger
        self._verb = verb
        self._unlogged = RejectionCounts()
        self._quiet_until: dict[str, float] = {}

    def write(self, rejections: Iterable[Rejection], now: float) -> None:
        """Add ``rejections``, and log what is due. At ``now=math.inf`` everything is."""
        self._unlogged.extend(rejections)
        for each in self._unlogged.take():
            if now < self._quiet_until.get(each.reason, -math.inf):
                self._unlogged.extend([each])
                continue
            self._quiet_until[each.reason] = now + _QUIET_SECONDS
            self._logger.warning(
                "%s %s (%s): %s", self._verb, counted(each.count), each.reason, each.text
            )
