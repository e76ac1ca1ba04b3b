"""A monitor for rows that were joined and counted somewhere else, such as on a cluster."""

from collections.abc import Mapping

from streameval._kernels.windows.slices import Slice
from streameval._kernels.windows.timeline import StepTimeline
from streameval.accumulators import Accumulator
from streameval.monitor.monitor import Monitor
from streameval.monitor.windows import Owner


class JoinedMonitor(Monitor):
    """It takes sums in place of events, and so has only time windows and ``all``.

    >>> from streameval import RegressionMetrics
    >>> rows = RegressionMetrics()
    >>> rows.update(3, 4)
    >>> monitor = JoinedMonitor("regression", windows=["1h", "all"])
    >>> monitor.add("v1", None, {None: 0, 3600: 1000}, rows, pending=2)
    >>> {name: each["n"] for name, each in monitor.snapshot("v1", now=4700)["windows"].items()}
    {'1h': 0, 'all': 1}
    """

    _live = False

    def add(
        self,
        model: str,
        segment: tuple[str, str] | None,
        times: Mapping[float | None, float],
        rows: Accumulator | None = None,
        pending: int = 0,
        expired: int = 0,
    ) -> None:
        """Adds to a model's own windows, or to those of a tag's value.

        ``times`` names the windows by their seconds, or ``all`` by None, each with a time in the
        step that is to take the rows. ``pending`` is a change, and may be negative.
        """
        self.add_model(model)
        owner = Owner(self._windows.models[model])
        if segment is not None:
            tag = self._windows.tags.index(segment[0])
            owner = Owner(owner.model, tag, self._windows.add_value(tag, segment[1]))
        held = Slice(self._windows.pattern if rows is None else rows, pending, expired)
        for slices in self._windows.add_set(*owner).by_time:
            line = slices._timeline
            if (period := line.period if isinstance(line, StepTimeline) else None) in times:
                slices._absorb(times[period], held)

    def add_counts(self, counts: Mapping[str, int]) -> None:
        """Adds to those of `counters`."""
        self._join.counters = {name: n + counts.get(name, 0) for name, n in self.counters.items()}
