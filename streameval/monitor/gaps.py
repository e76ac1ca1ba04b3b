"""Notices a settled span that lacks more labels than usual, as when a feed of them has stalled.

If the missing ones are mostly of one class, the rest say nothing of the model. Either way its day
is worth reading again once they have come.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from streameval._kernels.windows.sets import WindowSet
from streameval.monitor.snapshot import Period, Window
from streameval.monitor.stream import Stream
from streameval.windows.calendar import DAY, HOUR

Gap = Literal["even", "biased"]

_USUAL_DAYS = 14
_PATIENCE = 30 * DAY
_LEAST_SHARE = 0.002
_CLASS_SHARES = "prevalence", "baseline_accuracy"


class Gaps:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._usual = lru_cache(4096)(self._usual_day)
        self._looked: dict[object, tuple[float, int]] = {}

    def day_of(self, window: Window) -> float:
        assert self._stream.periods
        return self._stream.periods.bounds("1d", (window.end or 0) - 1)[0]

    def of(self, windows: WindowSet, window: Window) -> Gap | None:
        pending = window.pending or 0
        if not self._stream.periods or pending <= _LEAST_SHARE * window.n:
            return None
        usual = self._usual(windows, self.day_of(window))
        if not (usual and _lacks_labels(window.n, pending, usual)):
            return None
        for name in filter(window.metrics.__contains__, _CLASS_SHARES):
            value, ends, wanted = window.metrics[name], window.intervals[name], usual.metrics[name]
            if value is not None and ends and wanted is not None:
                return "even" if 2 * ends[0] - value <= wanted <= 2 * ends[1] - value else "biased"
        return "even"

    def filled(
        self, key: object, windows: WindowSet, days: list[float]
    ) -> list[tuple[float, Window | None]]:
        """Of the days that had gaps, those that have none now, and those given up on."""
        join = self._stream.join
        at, labels = self._looked.get(key, (-math.inf, -1))
        if not days or join.now < at + HOUR / 6 or labels == join.counters["labels"]:
            return []
        self._looked[key] = join.now, join.counters["labels"]
        found: list[tuple[float, Window | None]] = []
        for start in days:
            day, usual = (
                next(self._days(windows, start, start + 1), None),
                self._usual(windows, start),
            )
            if not (day and usual) or start < join.now - _PATIENCE - join.settle_after:
                found.append((start, None))
            elif day.settled and not _lacks_labels(day.n, day.pending, usual):
                fields = {x: getattr(day, x) for x in ("n", "start", "end", "metrics", "intervals")}
                found.append((start, Window(findings=[], **fields)))
        return found

    def _days(self, windows: WindowSet, since: float, until: float) -> Iterator[Period]:
        line, slices, now = self._stream.periods, windows.by_time[1], self._stream.join.now
        assert line
        for (start, end), steps in line.groups(slices, "1d").items():
            if since < end and start < until:
                yield line.read("", None, slices, (start, end), steps, now)

    def _usual_day(self, windows: WindowSet, before: float) -> Period | None:
        """The median one, by its share of missing labels."""
        days = [day for day in self._days(windows, before - _USUAL_DAYS * DAY, before) if day.n]
        days.sort(key=lambda day: day.pending / day.n)
        return days[(len(days) - 1) // 2] if days else None


def _lacks_labels(scored: int, pending: int, usual: Period) -> bool:
    rows, usual_rows = scored + pending, usual.n + usual.pending
    share = usual.pending / usual_rows
    variance = (share * (1 - share) + 1 / rows) * (1 / rows + 1 / usual_rows)
    margin = 4 * math.sqrt(variance) + _LEAST_SHARE + 0.1 * share * (1 - share)
    return pending / rows > share + margin
