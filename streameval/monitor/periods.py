"""A stream's hours and days, by the time of the prediction, and how they are read."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import partial
from itertools import groupby

from streameval._kernels.windows.grids import CalendarGrid
from streameval._kernels.windows.slices import Slice, Slices
from streameval._kernels.windows.timeline import Timeline
from streameval.monitor.outlook import Step
from streameval.monitor.reports import figures
from streameval.monitor.snapshot import Period
from streameval.windows.calendar import DAY, HOUR, Calendar

HOURS_KEPT = 14 * DAY
DAYS_KEPT = 400 * DAY
LENGTHS = "1h", "1d", "1w", "1mo"

Bounds = tuple[float, float]


class PeriodTimeline(Timeline):
    """Its fine slices are hours, and its coarse ones days. ``zones`` has the time from which each
    zone has cut them, since a stored day keeps its bounds."""

    fine: CalendarGrid
    coarse: CalendarGrid

    def __init__(self, zones: Iterable[tuple[float, str]]) -> None:
        hours, days = (CalendarGrid(partial(self.bounds, every)) for every in ("1h", "1d"))
        super().__init__("periods", hours, days)
        self.settles = True
        self._calendars: dict[tuple[str, str], Calendar] = {}
        self._due = -math.inf
        self.use_zones(zones)

    def use_zones(self, zones: Iterable[tuple[float, str]]) -> None:
        self.zones = list(zones)
        self.fine.forget()
        self.coarse.forget()

    def bounds(self, every: str, ts: float) -> Bounds:
        """A week or a month is cut by today's zone, and takes the days whose middles it holds."""
        at = bisect_right(self.zones, ts, key=lambda each: each[0]) - 1
        starts = [start for start, _ in self.zones[at : at + 2]]
        if every not in ("1h", "1d"):
            at, starts = -1, [-math.inf]
        key = every, self.zones[at][1]
        if key not in self._calendars:
            self._calendars[key] = Calendar(*key)
        start, end = self._calendars[key].bounds(ts)
        return max(start, starts[0]), min([end, *starts[1:]])

    def advance(self, now: float, patience: float, complete: float) -> bool:
        if now < self._due:
            return False
        self._due = now + HOUR - now % HOUR
        self.fine.earliest = self.coarse.earliest = -math.inf
        starts = (self.coarse.index(now - kept) for kept in (DAYS_KEPT, HOURS_KEPT))
        self.first, self.coarse_to = map(max, starts, (self.first, self.coarse_to))
        self.fine.earliest = self.first / 1000
        super().advance(now, patience, complete)
        return True

    def rewind(self, now: float, last_day: float) -> bool:
        """Time has gone back. The hours begin again after today, or after the last day kept. True
        if days that may have had rows were let go meanwhile, and are now kept again."""
        lost = self.first > self.coarse.index(now)
        self._due = self.fine.earliest = -math.inf
        tomorrow = self.bounds("1d", max(now, last_day))[1]
        self.coarse_to = min(self.coarse_to, self.coarse.index(tomorrow))
        if lost:
            self.first = self.coarse.index(now - DAYS_KEPT)
        return lost

    def steps(self, slices: Slices) -> list[Step]:
        """Its days and then its hours."""
        sizes = [DAY] * len(slices._coarse) + [HOUR] * len(slices._fine)
        return [
            Step(at, at + size, x) for (at, x), size in zip(slices._in_order(), sizes, strict=True)
        ]

    def settled(self, slices: Slices, now: float) -> list[Step]:
        """Those before the first that is not."""
        until = min([now, *self._held()])
        return [step for step in self.steps(slices) if step.end - 1 <= until]

    def _held(self) -> list[float]:
        return sorted(self.fine.moment(at) for at, each in self.holds.items() if each.count)

    def groups(self, slices: Slices, every: str) -> dict[Bounds, list[Step]]:
        """The periods that have a prediction, in order."""

        def period_of(step: Step) -> Bounds:
            middle = step.start if every in ("1h", "1d") else sum(self.bounds("1d", step.start)) / 2
            return self.bounds(every, middle)

        steps = self.steps(slices)[len(slices._coarse) if every == "1h" else 0 :]
        return {key: list(x) for key, x in groupby((x for x in steps if x.held.count), period_of)}

    def total(self, slices: Slices, steps: list[Step]) -> Slice:
        """A copy, so that what is worked out from it is not kept beside each period."""
        total = Slice(slices._pattern._spawn())
        for step in steps:
            total.absorb(step.held)
        return total

    def read(
        self,
        model: str,
        segment: dict[str, str] | None,
        slices: Slices,
        bounds: Bounds,
        steps: list[Step],
        now: float,
    ) -> Period:
        (start, end), total, held = bounds, self.total(slices, steps), self._held()
        awaited = total.pending and bisect_right(held, start) < bisect_right(held, end)
        metrics, intervals = figures(total.rows)
        return Period(
            model=model,
            segment=segment,
            start=max(start, self.first / 1000),  # The days before have gone.
            end=end,
            n=total.rows.n,
            pending=total.pending,
            settled=end <= now and not awaited,
            metrics=metrics,
            intervals=intervals,
        )
