"""A monitor for rows that were joined and counted somewhere else, such as on a cluster."""

from collections.abc import Mapping

from streameval._kernels.windows.slices import Slice
from streameval._kernels.windows.timeline import StepTimeline
from streameval.accumulators import Accumulator
from streameval.monitor.monitor import Monitor
from streameval.monitor.state import Parts
from streameval.monitor.windows import Owner


class JoinedMonitor(Monitor):
    """It takes sums in place of events, and so has only time windows and ``all``.

    >>> from streameval import RegressionMetrics
    >>> rows = RegressionMetrics()
    >>> rows.update(3, 4)
    >>> monitor = JoinedMonitor("regression", windows=["1h", "all"])
    >>> monitor.add("v1", None, {None: 0, 3600: 1000}, rows, predicted=3)
    >>> windows = monitor.snapshot("v1", now=4700)["windows"]
    >>> {name: (each["n"], each["pending"]) for name, each in windows.items()}
    {'1h': (0, 0), 'all': (1, 2)}
    """

    _live = False

    @property
    def spans(self) -> list[float]:
        """The seconds of its time windows, each of which slides in `STEPS` steps."""
        return sorted({spec.size for spec in self.settings.window_specs() if spec.kind == "time"})

    def values_of(self, tag: str) -> list[str]:
        """Those that have a segment. None ever gives it up."""
        return list(self._windows.values[self._windows.tags.index(tag)])

    def add(
        self,
        model: str,
        segment: tuple[str, str] | None,
        times: Mapping[float | None, float | None],
        rows: Accumulator,
        predicted: int = 0,
        expired: int = 0,
    ) -> None:
        """Adds to a model's own windows, or to those of a tag's value.

        ``times`` names the windows by their seconds, or ``all`` by None, each with a time in the
        step that is to take the rows, or with None. A prediction is pending from when it is in
        ``predicted`` until it is in ``rows`` or ``expired``.
        """
        # There is room for `OTHER`, as the caller may pool the models past the limit.
        self._windows.max_models = self.settings.max_models + 1
        self.add_model(model)
        owner = Owner(self._windows.models[model])
        if segment is not None:
            tag = self._windows.tags.index(segment[0])
            owner = Owner(owner.model, tag, self._windows.add_value(tag, segment[1]))
        held = Slice(rows, predicted - expired - rows.n, expired)
        for slices in self._windows.add_set(*owner).by_time:
            line = slices._timeline
            span = line.period if isinstance(line, StepTimeline) else None
            if (ts := times.get(span)) is not None:
                slices._absorb(ts, held)
        if segment is None and times.get(None) is not None:
            self.add_counts({"pending": held.pending})

    def add_counts(self, counts: Mapping[str, int]) -> None:
        """Adds to those of `counters`, and passes over any other."""
        self._join.counters = {name: n + counts.get(name, 0) for name, n in self.counters.items()}

    def stored(self, restored_from: Parts | None = None) -> dict[str, bytes]:
        """A checkpoint for `restore`, which shares what has not changed with an earlier one."""
        earlier = restored_from or {}
        parts = self.checkpoint(changes_only=bool(earlier))
        return {key: earlier[key] if part is None else bytes(part) for key, part in parts.items()}
