"""One stream's models, each over the same windows."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, Self

import msgspec

from streameval._kernels.input.errors import Refused, shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.input.times import to_seconds
from streameval._kernels.join.events import Reader
from streameval._kernels.join.join import IdBudget, Join
from streameval.accumulators.tasks import accumulator_for
from streameval.monitor import settings as checks
from streameval.monitor import state
from streameval.monitor.alerts import Alerts
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.findings import StreamWatch, of_comparison, of_names
from streameval.monitor.layout import build_join
from streameval.monitor.rules import check_rules
from streameval.monitor.snapshots import snapshot_of
from streameval.windows.durations import Duration, parse_duration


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

    def __init__(
        self,
        task: str,
        stream: str = DEFAULT_NAME,
        windows: Iterable[str | int] = checks.DEFAULT_WINDOWS,
        segments: Iterable[str] = (),
        *,
        threshold: float | None = None,
        classes: Iterable[object] | None = None,
        logits: bool = False,
        label_timeout: Duration | None = None,
        settle_after: Duration = "1h",
        default_label: object = None,
        max_ids: int | IdBudget = checks.DEFAULT_MAX_IDS,
        max_models: int = 100,
        max_segments: int = 100,
        champion: str | None = None,
        alerts: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        pattern = accumulator_for(task, threshold, classes, logits)
        specs = checks.check_windows(windows, all_settle=default_label is not None)
        tags = checks.check_segments(segments)
        kinds = {spec.name: spec.kind for spec in specs}
        self._settings = settings = checks.Settings(
            stream=check_name("stream", stream),
            pattern=pattern,
            windows=specs,
            segments=tags,
            label_timeout=checks.check_timeout(label_timeout, default_label),
            settle_after=parse_duration(settle_after, "settle_after"),
            default_label=default_label,
            max_models=checks.check_count("max_models", max_models),
            max_segments=checks.check_count("max_segments", max_segments),
            champion=None if champion is None else check_name("champion", champion),
            alerts=check_rules(checks.listed("alerts", alerts), task, kinds, tags),
        )
        self._budget = max_ids if isinstance(max_ids, IdBudget) else IdBudget(max_ids)
        join = build_join(settings, self._budget, settings.windows, list(settings.segments))
        self._use(join, settings.windows)

    def _use(self, join: Join, counted: Iterable[checks.WindowSpec]) -> None:
        self._join = join
        self._counted = tuple(counted)
        self._unstored = False
        """No store has the parts that the kernels have marked as saved."""
        self._alerts = Alerts(self._settings.alerts)
        self._watch = StreamWatch(max(2 * self._settings.settle_after, 3600), join.counters)
        self._reader = Reader(join, DEFAULT_NAME)

    @property
    def stream(self) -> str:
        return self._settings.stream

    @property
    def task(self) -> str:
        return self._settings.pattern.task

    @property
    def models(self) -> list[str]:
        """The models that have sent a prediction or been added, in the order that they came."""
        return list(self._join.boards.models)

    @property
    def counters(self) -> dict[str, int]:
        """The stream's counts of what became of its events, as in a snapshot."""
        return self._join.counters

    def add_model(self, model: str) -> None:
        """Gives a model its empty windows, so that it has a snapshot before its first event."""
        if (name := check_name("model", model)) not in self._join.boards.models:
            self._join.boards.add_model(name)

    def advance(self, now: Any) -> None:
        """Moves time on: windows slide and ids time out."""
        self._join.advance(to_seconds("now", now))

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

    def snapshot(self, model: str, now: Any) -> dict[str, Any]:
        """One model's metrics in every window and segment. An undefined metric is None.

        Taking it also moves the model's alerts on, so take one at a steady interval.
        """
        join = self._join
        if model not in join.boards.models:
            raise KeyError(f"the model {shown(model)} has sent no prediction")
        self.advance(now)
        snapshot = snapshot_of(self._settings, join, model)
        clock, counters = join.now - join.downtime, snapshot["counters"]
        named = {f"The alert {rule.name!r}": rule.model for rule in self._settings.alerts}
        snapshot["findings"] = [
            each._asdict()
            for each in chain(
                self._watch.findings(join.counters, clock),
                of_names({"`champion`": self._settings.champion, **named}, join.boards.models),
                of_comparison(snapshot["comparison"]),
            )
        ]
        board = join.boards.board(join.boards.models[model])
        predictions = board.total.n + board.pending + board.expired
        counts = {"predictions": predictions, "labels": counters["labels"]}
        snapshot["alerts"] = self._alerts.review(snapshot, counts, clock)
        return snapshot

    def snapshots(self, now: Any) -> list[dict[str, Any]]:
        """A snapshot for each of ``models``."""
        self.advance(now)
        return [self.snapshot(model, now) for model in self.models]

    def take_alert_changes(self) -> list[dict[str, Any]]:
        """Each alert as it stood when it changed state, since this was last called."""
        changes = list(self._alerts.changes)
        self._alerts.changes.clear()
        return changes

    @property
    def alert_state(self) -> bytes:
        """Where the alerts stand. Replaying events does not rebuild this, as snapshots move it,
        so a journal records it when one changes, and sets it again."""
        return self._alerts.dump()

    @alert_state.setter
    def alert_state(self, data: bytes) -> None:
        self._alerts.load(data, self.models)

    def checkpoint(self, *, changes_only: bool = False) -> dict[str, state.Part | None]:
        """The whole state as named parts. With ``changes_only``, a part may be None, if it is as
        the last `checkpoint` gave it or `load` took it.

        This is quick, and later events do not change the parts, so another thread can turn them
        into bytes with ``bytes(part)`` and store them while the monitor carries on.
        """
        everything, self._unstored = self._unstored or not changes_only, False
        parts = state.save(self._settings, self._budget, self._counted, self._join, everything)
        return parts | {"alerts": self.alert_state}

    def load(self, parts: state.Parts, forget: state.Forget = state.NOTHING) -> None:
        """Makes a new monitor carry on from a checkpoint, at the checkpoint's time.

        Windows and segments that are new start empty. Stored ones that this monitor was not given
        are still counted, as `hidden`, so that a slip in the settings loses nothing. A setting that
        would change the meaning of stored numbers raises `SettingsConflict`, and damaged parts
        ValueError.
        """
        if self.models or len(self._join.records):
            raise ValueError("only a monitor that has counted nothing can load a checkpoint")
        stored, parts = parts, state.upgraded(parts)
        # Loading fills the pattern's codebook, which a refused checkpoint must leave as it was.
        settings = msgspec.structs.replace(self._settings, pattern=self._settings.pattern._blank())
        alerts = Alerts(settings.alerts)
        alerts.load(state.part(parts, "alerts"), state.stored_models(parts, forget))
        self._use(*state.load(settings, self._budget, parts, forget))
        self._alerts = alerts
        self._settings = settings
        self._unstored = parts is not stored

    @classmethod
    def restore(
        cls,
        parts: state.Parts,
        max_ids: int | IdBudget | None = None,
        forget: state.Forget = state.NOTHING,
    ) -> Self:
        """The monitor of a checkpoint, with the settings that it had."""
        arguments = state.stored_arguments(state.upgraded(parts), forget)
        if max_ids is not None:
            arguments["max_ids"] = max_ids
        monitor = cls(**arguments)
        monitor.load(parts, forget)
        return monitor

    def resume(self, now: Any) -> None:
        """Advances after a stop, without counting the time since as waiting for labels."""
        self._join.resume(to_seconds("now", now))

    @property
    def hidden(self) -> state.Forget:
        """The windows and segment tags that it counts for a checkpoint's sake and does not show."""
        shown = self._settings
        return state.Forget(
            windows=[w.name for w in self._counted if w not in shown.windows and w.kind != "all"],
            segments=[tag for tag in self._join.boards.tags if tag and tag not in shown.segments],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {key: bytes(part) for key, part in self.checkpoint().items() if part is not None}
        self._unstored = True
        return type(self).restore, (parts,)

    def __repr__(self) -> str:
        return f"<Monitor of {self.task} stream {self.stream!r}: models {self.models}>"
