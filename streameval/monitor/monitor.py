"""One stream's models, each over the same windows: what changes them, and stores them."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec

from streameval._kernels.input.errors import Refused, shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.input.times import to_seconds
from streameval._kernels.join.events import Reader
from streameval.monitor import (
    findings,
    merging,
    retiring,
    state,
)
from streameval.monitor.alerts import Alerts
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.readable import Readable
from streameval.monitor.room import IdBudget
from streameval.monitor.settings import DEFAULT_MAX_IDS, DEFAULT_WINDOWS, Settings
from streameval.monitor.stream import Stream
from streameval.windows.durations import Duration


class Monitor(Readable):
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
        self._windows.rest()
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
