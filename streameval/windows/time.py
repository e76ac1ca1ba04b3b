"""The window of the last so many seconds."""

import math
from typing import Any, cast

from streameval._kernels.windows.slices import Slice
from streameval._kernels.windows.time import TimeWindow
from streameval.windows.base import A, Window, pattern_of, with_ignored
from streameval.windows.durations import Duration, parse_duration


class TimeRolling(Window[A], TimeWindow):
    """The metrics of the last ``period``, sliding in steps of a sixtieth of it.

    It has no clock: its time is the latest that `update` or `advance` has been given.
    ``too_old`` is the number of rows that it left out for coming a period or more behind that.

    >>> from streameval import RegressionMetrics
    >>> w = TimeRolling(RegressionMetrics(), period=60)
    >>> w.update(0, 9, ts=100)
    >>> w.update(0, 1, ts=130)
    >>> w.advance(165)
    >>> w.n, w.mae
    (1, 1.0)
    """

    def __init__(self, accumulator: A, period: Duration) -> None:
        TimeWindow.__init__(self, pattern_of(accumulator), parse_duration(period, "period"))

    def _read(self, only: str | None = None) -> A:
        if not math.isfinite(self._now):
            return cast(A, self._pattern)
        return cast(A, self._span_rows(self._timeline.fine.index(self._now)))

    def _extent(self) -> str:
        return f"of {self.period:g} s:"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._encoder.lock:
            steps = {index: step.rows.copy() for index, step in self._fine.items()}
            return (
                type(self),
                (self._pattern, self.period),
                (self._now, self.too_old, steps, self.ignored),
            )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        now, self.too_old, steps, self._ignored = with_ignored(state, 4)
        if math.isfinite(now):
            self.advance(now)
        for index, step in steps.items():
            self._fine[index] = Slice(self._pattern._adopt(step))
