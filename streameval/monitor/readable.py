"""What can be read off a monitor. Reading changes nothing."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from streameval._kernels.input.errors import shown
from streameval._kernels.input.times import to_seconds
from streameval._kernels.join.join import Join
from streameval._kernels.windows.sets import WindowSet
from streameval.monitor import explaining, findings, reading, segments, thresholds
from streameval.monitor.alerts import Alerts
from streameval.monitor.periods import LENGTHS
from streameval.monitor.reports import Focus
from streameval.monitor.room import IdBudget
from streameval.monitor.settings import Settings, WindowSpec
from streameval.monitor.snapshot import Finding, Period, Snapshot, Window
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Owner, Windows


class Readable:
    settings: Settings
    _stream: Stream
    _windows: Windows
    _join: Join
    _alerts: Alerts
    _budget: IdBudget
    _recent: findings.RecentCounts

    @property
    def stream(self) -> str:
        return self._join.stream

    @property
    def task(self) -> str:
        return self.settings.task

    @property
    def models(self) -> list[str]:
        """Those that have sent a prediction or been added, in that order, less the `retired`."""
        return self._windows.active

    @property
    def retired(self) -> list[str]:
        return list(self._windows.retired)

    @property
    def counters(self) -> dict[str, int]:
        """The stream's counts of what became of its events, as in a snapshot."""
        return self._join.counters

    def read(self, model: str) -> Snapshot:
        """One model as it now stands. Reading changes nothing."""
        number, specs = self._number_of(model), self.settings.window_specs()

        def each_window(owner: Owner, windows: WindowSet) -> dict[str, Window]:
            read = {spec.name: self._read_window(owner, windows, spec) for spec in specs}
            return thresholds.reviewed(read, self._join, model, own=not owner.code)

        join, comparison = self._join, self._stream.compared(model, self.settings.loss)
        return Snapshot(
            stream=self.stream,
            model=model,
            task=self.task,
            time=join.now,
            windows=each_window(*next(self._windows.sets(number))),
            segments={
                tag: {
                    value: each_window(owner, each)
                    for value, owner, each in self._windows.segments(number, tag)
                }
                for tag in self.settings.segments
            },
            counters=self.counters,
            timezone=self.settings.timezone,
            threshold=used.of(model) if (used := self._windows.thresholds) else None,
            comparison=comparison,
            findings=[*self._findings(model), *findings.of_comparison(comparison)],
            alerts=self._alerts.read(model),
            **self._timing(),
        )

    def read_in_detail(
        self, model: str, window: str, segment: tuple[str, str] | None, focus: Focus
    ) -> dict[str, Window]:
        """One window with its confusion and curves. For a ``segment``, which is a tag and a value,
        its other windows too, with their ``distribution``."""
        number, specs = self._number_of(model), self.settings.window_specs()
        return reading.in_detail(self._stream, number, segment, specs, window, focus)

    def periods(
        self,
        every: str = "1d",
        model: str | None = None,
        segment: str | None = None,
        since: Any = None,
        until: Any = None,
        explain: str | None = None,
    ) -> list[dict[str, Any]]:
        """The metrics of each hour, day, week or month in which predictions were made.

        Args:
            every: ``1h``, ``1d``, ``1w`` (from Monday) or ``1mo``, in the stream's ``timezone``.
            model: Only this one.
            segment: A tag in ``segments``, for a row for each of its values. Those have no hours.
            since: Only the periods that end after this time.
            until: Only those that start before this one.
            explain: A metric. Each value's row then has its part in the change of that.
        """
        found = self.read_periods(every, model, segment, since, until, explain)
        rows: list[dict[str, Any]] = msgspec.to_builtins(sorted(found, key=lambda x: x.start))
        return rows

    def read_periods(
        self,
        every: str,
        model: str | None,
        segment: str | None,
        since: Any,
        until: Any,
        explain: Any,
        value: str | None = None,
    ) -> Iterator[Period]:
        """The same, one at a time and for each model and value in turn. The monitor may be given
        events between two. Bad arguments raise at once."""
        if self._stream.periods is None:
            raise ValueError("this monitor keeps no periods")
        every = "1w" if every == "7d" else every
        if every not in (lengths := LENGTHS if segment is None else LENGTHS[1:]):
            raise ValueError(f"every is {shown(every)}: expected one of {', '.join(lengths)}")
        if segment is not None and segment not in self.settings.segments:
            raise ValueError(f"segment is {shown(segment)}: expected a tag in `segments`")
        start = -math.inf if since is None else to_seconds("since", since)
        end = math.inf if until is None else to_seconds("until", until)
        if explain is not None:
            explaining.check(self.task, explain, segment)
        if value is not None and segment is None:
            raise ValueError("value needs segment, the tag that has it")
        names = list(self._windows.models) if model is None else [model]
        if model is not None:
            self._windows.number_of(model)
        each = (
            reading.periods(self._stream, x, segment, every, (start, end), explain, value)
            for x in names
        )
        return chain.from_iterable(each)

    def _timing(self) -> dict[str, Any]:
        return self._stream.timing()

    def _number_of(self, model: str) -> int:
        if model in self._windows.retired:
            raise KeyError(f"the model {shown(model)} is retired")
        return self._windows.number_of(model)

    def _read_window(self, owner: Owner, windows: WindowSet, spec: WindowSpec) -> Window:
        window = self._windows.read(owner, windows, spec, self._join.now, detailed=not owner.code)
        window = reading.with_outlook(self._stream, owner, windows, spec, window)
        # With a default label rows are scored in order, so those that wait bias nothing.
        if window.pending and self.settings.default_label is None:
            reopened = spec.kind == "settled" and self._windows.is_reopened(owner.model, spec)
            kind = "reopened" if reopened else spec.kind
            waiting = findings.of_waiting(kind, window.n, window.pending)
            return msgspec.structs.replace(window, findings=[*window.findings, *waiting])
        return window

    def _findings(self, model: str) -> Iterator[Finding]:
        yield from findings.of_counts(self._recent.of(self.counters), self._budget.needed)
        yield from findings.of_awaited(self._stream.awaited_classes())
        yield from self._pooled(model)
        named = {f"The alert {rule.name!r}": rule.model for rule in self.settings.alerts}
        named = {"`champion`": self.settings.champion, **named}
        yield from findings.of_names(named, self.models, self._windows.retired)

    def _pooled(self, model: str) -> Iterator[Finding]:
        for tag in self.settings.segments:
            share = segments.pooled_share(self._windows, self._windows.models[model], tag)
            yield from findings.of_pooling(tag, share)
