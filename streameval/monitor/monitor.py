"""One stream's models, each over the same windows."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Self

import msgspec

from streameval._kernels.input.errors import Refused, shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.input.times import to_seconds
from streameval._kernels.join.events import Reader
from streameval._kernels.windows.sets import WindowSet
from streameval.monitor import (
    explaining,
    findings,
    merging,
    reading,
    retiring,
    segments,
    state,
    thresholds,
)
from streameval.monitor.alerts import Alerts
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.periods import LENGTHS
from streameval.monitor.reports import Focus
from streameval.monitor.room import IdBudget
from streameval.monitor.settings import DEFAULT_MAX_IDS, DEFAULT_WINDOWS, Settings, WindowSpec
from streameval.monitor.snapshot import Finding, Period, Snapshot, Window
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Owner
from streameval.windows.durations import Duration


class Monitor:
    """Turns one stream's events into snapshots of its models.

    It has no clock: each call is told the time, and moves the monitor on to it, never back.
    It is for one thread at a time.

    >>> monitor = Monitor(task="binary", windows=["1h"])
    >>> monitor.observe({"id": "tx-17", "model": "v2", "y_score": 0.93}, now=1000)
    >>> monitor.observe({"id": "tx-17", "y_true": 1}, now=1300)
    >>> [snapshot] = monitor.snapshots(now=1301)
    >>> snapshot["model"], snapshot["windows"]["1h"]["metrics"]["recall"]
    ('v2', 1.0)
    """

    _live = True

    def __init__(
        self,
        task: str,
        stream: str = DEFAULT_NAME,
        windows: Iterable[str | int] = DEFAULT_WINDOWS,
        segments: Iterable[str] = (),
        *,
        threshold: float | None = None,
        classes: Iterable[object] | None = None,
        logits: bool = False,
        ignore: object = None,
        label_timeout: Duration | None = None,
        settle_after: Duration = "auto",
        default_label: object = None,
        max_ids: int | IdBudget = DEFAULT_MAX_IDS,
        max_models: int = 100,
        max_segments: int = 100,
        champion: str | None = None,
        alerts: Iterable[Mapping[str, Any]] = (),
        timezone: str = "UTC",
        loss: str | None = None,
        models: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        given = locals()
        settings = Settings.of(**{name: given[name] for name in Settings.__struct_fields__})
        self._start(settings, stream, max_ids)

    @classmethod
    def of(
        cls,
        settings: Settings,
        stream: str = DEFAULT_NAME,
        max_ids: int | IdBudget = DEFAULT_MAX_IDS,
    ) -> Self:
        """A monitor with settings that have been checked."""
        monitor = cls.__new__(cls)
        monitor._start(settings, stream, max_ids)
        return monitor

    def _start(self, settings: Settings, name: str, max_ids: int | IdBudget) -> None:
        self.settings = settings
        self._budget = max_ids if isinstance(max_ids, IdBudget) else IdBudget(max_ids)
        stream = Stream(
            check_name("stream", name), settings.accumulator(), settings.segments, live=self._live
        )
        stream.configure(settings)
        self._use(stream, Alerts(settings, stream))

    def _use(self, stream: Stream, alerts: Alerts) -> None:
        self._stream, self._windows, self._join = stream, stream.windows, stream.join
        self._join.use_budget(self._budget)
        self._reader = Reader(self._join, DEFAULT_NAME, on_retire=self._retire)
        self._alerts = alerts
        self._recent = findings.RecentCounts(self.counters)
        self._unstored = False
        """No store has the parts that the kernels have marked as saved."""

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

    def add_model(self, model: str) -> None:
        """Gives a model its empty windows, so that it has a snapshot before its first event."""
        if (name := check_name("model", model)) not in self.models:
            self._windows.add_model(name)

    def _retire(self, model: str) -> None:
        retiring.retire(self._windows, self._join, model)
        self._alerts.configure(self.settings)

    def check(self, settings: Settings) -> None:
        """Raises `SettingsConflict` if these would change the meaning of what it has counted."""
        state.check_meaning(self.stream, settings, self.settings)
        state.place_tags(self.stream, settings, self._windows.tags)

    def configure(self, settings: Settings, max_ids: IdBudget | None = None) -> None:
        """Carries on under other settings, if they pass `check`, as `load` would."""
        self.check(settings)
        self.settings, self._budget, skew = settings, max_ids or self._budget, self._reader.skew
        self._join.use_budget(self._budget)
        self._stream.use_tags(state.place_tags(self.stream, settings, self._windows.tags))
        self._stream.configure(settings)
        self._alerts.configure(settings)
        self._reader = Reader(self._join, DEFAULT_NAME, on_retire=self._retire)
        self._reader.skew = skew

    def advance(self, now: Any) -> None:
        """Moves time on: windows slide and ids time out."""
        self._join.advance(to_seconds("now", now))

    def resume(self, now: Any) -> None:
        """Advances after a stop, without counting the time since as waiting for labels."""
        self._join.resume(to_seconds("now", now))

    def rewind(self, now: Any) -> None:
        """Follows a clock that has been set back. Time windows start afresh, and nothing else
        changes: no prediction has waited longer or less."""
        if (moment := to_seconds("now", now)) < self._join.now:
            self._stream.rewind(moment)

    def allow_for_clock(self, error: float) -> None:
        """Takes ``error`` seconds off each time that is about so far from now, as it was stamped by
        a clock that has leapt. 0 ends that."""
        self._reader.skew = error

    def observe(self, event: Mapping[str, Any], now: Any) -> None:
        """Counts one event. A bad one raises ValueError and changes nothing but the time."""
        if not isinstance(event, dict | Mapping):
            raise Refused(f"an event is a dict of fields, not {shown(event)}", "incomplete")
        for refusal in self.observe_many([Event(*map(event.get, Event.__struct_fields__))], now):
            raise Refused(refusal.text, refusal.reason)

    def observe_many(self, events: Iterable[Event], now: Any) -> list[Refusal]:
        """Counts events in order, and returns why each bad one was left out."""
        self.advance(now)
        return list(map(Refusal._make, self._reader.read_events(events)))

    def observe_columns(self, columns: Event, count: int, now: Any) -> list[Refusal]:
        """The same, for ``count`` events given as a column for each field.

        ``stream``, ``model``, ``ts``, ``weight`` and each tag may be one value for every row.
        Columns of the wrong shape or length raise `Refused`, and none of them counts.
        """
        self.advance(now)
        return list(map(Refusal._make, self._reader.read_columns(columns, count)))

    def merge(self, other: "Monitor") -> None:
        """Adds a monitor of the same settings that saw other ids, with the ids that it remembers.

        It raises ValueError, and changes nothing, if they differ or have a window of a count.
        """
        if not isinstance(other, Monitor) or other is self:
            raise ValueError(f"cannot merge {shown(other)}: expected another Monitor")
        merging.check_settings(self.settings, other.settings)
        merging.check(self._stream, other._stream)
        merging.merge(self._stream, other._stream)

    def snapshot(self, model: str, now: Any) -> dict[str, Any]:
        """One model's metrics in every window and segment. An undefined metric is None.

        It is `advance`, `review` and `read` in turn, so take one at a steady interval.
        """
        self._number_of(model)
        self.advance(now)
        self.review(model)
        snapshot: dict[str, Any] = msgspec.to_builtins(self.read(model))
        return snapshot

    def snapshots(self, now: Any) -> list[dict[str, Any]]:
        """A snapshot for each of ``models``."""
        self.advance(now)
        return [self.snapshot(model, now) for model in self.models]

    def review(self, model: str) -> None:
        """Moves a model's alerts on, by its windows as they now stand."""
        self._number_of(model)
        self._recent.advance(self.counters, self._join.waited, self._join.settle_after)
        self._alerts.review(model)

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

    def take_alert_changes(self) -> list[dict[str, Any]]:
        """Each alert as it stood when it changed state, since this was last called."""
        changes: list[dict[str, Any]] = msgspec.to_builtins(self._alerts.take_changes())
        return changes

    @property
    def alert_state(self) -> bytes:
        """Where the alerts stand. Replaying events does not rebuild this, as `review` moves it,
        so a journal records it when one changes, and sets it again."""
        return self._alerts.dump()

    @alert_state.setter
    def alert_state(self, data: bytes) -> None:
        self._alerts.load(data)

    def checkpoint(self, *, changes_only: bool = False) -> dict[str, state.Part | None]:
        """The whole state as named parts. With ``changes_only``, a part may be None, if it is as
        the last `checkpoint` gave it or `load` took it.

        This is quick, and later events do not change the parts, so another thread can turn them
        into bytes with ``bytes(part)`` and store them while the monitor carries on.
        """
        everything, self._unstored = self._unstored or not changes_only, False
        parts = state.save(self.settings, self._budget.max_ids, self._stream, everything)
        return parts | {"alerts": self.alert_state}

    def load(self, parts: state.Parts, forget: state.Forget = state.NOTHING) -> None:
        """Makes a new monitor carry on from a checkpoint, at the checkpoint's time.

        Windows and segments that are new start empty. Stored ones that this monitor was not given
        are still counted, as `hidden`, so that a slip in the settings loses nothing. A setting that
        would change the meaning of stored numbers raises `SettingsConflict`, and damaged parts
        ValueError.
        """
        if self._windows.models or len(self._join.records):
            raise ValueError("only a monitor that has counted nothing can load a checkpoint")
        current = state.upgraded(parts)
        stream, is_as_stored = state.load(
            self.settings, self.stream, current, forget, live=self._live
        )
        alerts = Alerts(self.settings, stream)
        alerts.load(state.part(current, "alerts"))
        self._join.use_budget(None)
        self._use(stream, alerts)
        self._unstored = not (is_as_stored and current is parts)

    @classmethod
    def restore(
        cls,
        parts: state.Parts,
        max_ids: int | IdBudget | None = None,
        forget: state.Forget = state.NOTHING,
    ) -> Self:
        """The monitor of a checkpoint, with the settings that it had."""
        head = state.read_head(state.upgraded(parts))
        settings = state.without(head.settings, forget)
        monitor = cls.of(settings, head.stream, head.max_ids if max_ids is None else max_ids)
        monitor.load(parts, forget)
        return monitor

    @property
    def hidden(self) -> state.Forget:
        """The windows and segment tags that it counts for a checkpoint's sake and does not show."""
        return state.hidden(self.settings, self._windows)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {key: bytes(part) for key, part in self.checkpoint().items() if part is not None}
        self._unstored = True
        return type(self).restore, (parts,)

    def __repr__(self) -> str:
        return f"<Monitor of {self.task} stream {self.stream!r}: models {self.models}>"
