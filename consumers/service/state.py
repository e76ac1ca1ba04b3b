"""A service's state as a function of its entries, the same when live and when replayed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import msgspec

from streameval import Monitor
from streameval.monitor import Forget, IdBudget, Parts

from ..protocol.wire import Rejection, Reply
from ..store.checkpoints import Changes, LazyParts
from ..web.messages import Answer
from . import entries
from .config import Config
from .intake import Counts, Intake, UnknownStream
from .posts import Posts, Receipt

MAX_CALLS = 10_000

_MOST_IDS_SHED = 50_000
"""For one entry, after ``max_ids`` has been lowered, so that no pause is long."""


class Outcome(NamedTuple):
    reply: Reply | Answer | None
    rejections: list[Rejection]


class Calls(msgspec.Struct, forbid_unknown_fields=True):
    """The calls to webhooks that have yet to be taken."""

    waiting: dict[int, entries.Call] = {}
    """By their numbers, in order."""
    last: int = 0
    dropped: int = 0

    def add(self, calls: Iterable[entries.Call]) -> None:
        """The oldest make room, as the newest say how things stand."""
        for call in calls:
            self.last += 1
            self.waiting[self.last] = call
            if len(self.waiting) > MAX_CALLS:
                del self.waiting[next(iter(self.waiting))]
                self.dropped += 1


class Summary(msgspec.Struct, forbid_unknown_fields=True):
    """What a checkpoint holds beside the monitors."""

    serial: int = 0
    """The number of entries that it covers."""
    now: float = 0.0
    config: Config = Config()
    counts: Counts = msgspec.field(default_factory=Counts)
    skew: float = 0.0
    receipts: list[Receipt] = []
    calls: Calls = msgspec.field(default_factory=Calls)
    ended: list[dict[str, Any]] = []


class State:
    """The intake, under the config of the latest start or reload.

    A stored stream that the config leaves out is ``dormant``: its time stands still and its ids
    take no room from the others, as if the service were down for it.
    """

    def __init__(self, summary: Summary) -> None:
        self.serial = summary.serial
        self.now = summary.now
        self.skew = summary.skew
        self.calls = summary.calls
        self.ended = summary.ended
        """The last changes of the alerts that went with `forget`, until they are published."""
        self._posts = Posts(summary.receipts)
        self._rebuilt: set[str] = set()
        """Streams whose monitors no longer know what the latest checkpoint holds."""
        self._configure(summary.config, summary.counts, IdBudget(summary.config.max_ids))
        self.dormant: dict[str, Monitor] = {}

    @classmethod
    def restore(cls, summary: Summary, streams: Mapping[str, Parts]) -> Self:
        state = cls(summary)
        for stream, parts in streams.items():
            if summary.config.settings(stream) is None:
                state.dormant[stream] = Monitor.restore(parts)
            else:
                state.intake.monitors[stream] = Monitor.restore(parts, state._budget)
        state._allow_for_clock(summary.skew)
        return state

    @property
    def monitors(self) -> dict[str, Monitor]:
        """Those of all streams, dormant or not."""
        return self.intake.monitors | self.dormant

    def apply(self, entry: entries.Entry) -> Outcome:
        reply: Reply | Answer | None = None
        rejections: list[Rejection] = []
        self._approach_limit(entry)
        match entry:
            case entries.Batch():
                reply, rejections = self.intake.take_batch(entry.frames, entry.now)
            case entries.Messages():
                rejections = self.intake.take(entry.payloads, entry.now)
            case entries.Posted():
                reply, rejections = self._posts.take(entry, self.intake)
            case entries.Called():
                for number in entry.numbers:
                    self.calls.waiting.pop(number, None)
            case entries.Lost():
                rejections = self.intake.reject(
                    entry.reason, entry.text, entry.now, entry.count, entry.header
                )
            case entries.Tick():
                self._advance(entry.now)
            case entries.Pause():
                self._pause(entry)
            case entries.AlertState():
                self.monitors[entry.stream].alert_state = entry.state
                self.calls.add(entry.calls)
            case entries.Announced():
                self.ended = []
                self.calls.add(entry.calls)
            case entries.Start():
                self._reconfigure(entry.config, self.now, entry.now)
                self._allow_for_clock(0.0)
            case entries.Reload():
                self._reconfigure(entry.config, entry.now, entry.now)
        self.serial += 1
        self.now = entry.now
        return Outcome(reply, rejections)

    def check(self, config: Config) -> None:
        """Raises ``SettingsConflict`` if the stored numbers do not fit the config."""
        for stream, monitor in self.monitors.items():
            monitor.check(config.settings(stream) or monitor.settings)

    def changes(self) -> Changes:
        """Hand over what has changed since the last call. Later entries do not alter it."""
        streams = {
            stream: monitor.checkpoint(changes_only=stream not in self._rebuilt)
            for stream, monitor in self.monitors.items()
        }
        self._rebuilt.clear()
        calls = msgspec.structs.replace(self.calls, waiting=dict(self.calls.waiting))
        counts, receipts = self.intake.counts(), list(self._posts.receipts.values())
        summary = Summary(
            self.serial, self.now, self._config, counts, self.skew, receipts, calls, self.ended
        )
        return Changes(summary, streams)

    def forget(self, stream: str, what: Forget) -> None:
        """Delete part of a stream, or all if no part is named. Only ``Start`` may come next."""
        self._advance(self.now)
        monitors = self.monitors
        if stream not in monitors:
            raise LookupError(f"there is no stream {stream!r} to forget among {list(monitors)}")
        before = monitors[stream]
        unpublished = before.take_alert_changes()
        if any(what):
            parts = {key: part for key, part in before.checkpoint().items() if part is not None}
            monitors[stream] = Monitor.restore(LazyParts(parts, bytes), forget=what)
            self._rebuilt.add(stream)
        else:
            del monitors[stream]
        self.ended = [*self.ended, *unpublished, *_last_changes(before, what)]
        # The config may name what has just gone. The next start takes the streams up again.
        self._configure(Config(), self.intake.counts(), self._budget)
        self.dormant = monitors

    def _advance(self, now: float) -> None:
        for monitor in self.intake.monitors.values():
            monitor.advance(now)

    def _approach_limit(self, entry: entries.Entry) -> None:
        budget, limit = self._budget, self._config.max_ids
        has_events = isinstance(entry, entries.Batch | entries.Messages | entries.Posted)
        if has_events and budget.used > limit + _MOST_IDS_SHED:
            self._advance(entry.now)  # Or it would matter when the monitors were last read.
        budget.max_ids = max(limit, budget.used - _MOST_IDS_SHED)

    def _pause(self, pause: entries.Pause) -> None:
        self._advance(pause.since)
        for monitor in self.intake.monitors.values():
            monitor.rewind(pause.now)
            monitor.resume(pause.now)
        self._allow_for_clock(pause.skew)

    def _allow_for_clock(self, skew: float) -> None:
        self.skew = skew
        for monitor in self.intake.monitors.values():
            monitor.allow_for_clock(skew)

    def _configure(self, config: Config, counts: Counts, budget: IdBudget) -> None:
        declared = ", ".join(map(repr, config.streams))

        def make_monitor(stream: str) -> Monitor:
            if (settings := config.settings(stream)) is None:
                raise UnknownStream(f"stream {stream!r} is not in the config file, only {declared}")
            monitor = Monitor.of(settings, stream, budget)
            monitor.allow_for_clock(self.skew)
            return monitor

        self._config, self._budget = config, budget
        self.intake = Intake(make_monitor, len(config.streams) + config.max_streams, counts)

    def _reconfigure(self, config: Config, since: float, now: float) -> None:
        """The service was not running from ``since``. A conflict changes nothing."""
        self.check(config)
        self._advance(since)
        monitors = self.monitors
        self._configure(config, self.intake.counts(), IdBudget(config.max_ids))
        self.dormant = {}
        for stream, monitor in monitors.items():
            if (settings := config.settings(stream)) is None:
                # Nothing would ever resolve an alert that it left firing.
                settings = msgspec.structs.replace(monitor.settings, alerts=())
                monitor.configure(settings, IdBudget(config.max_ids))
                self.dormant[stream] = monitor
            else:
                monitor.configure(settings, self._budget)
                monitor.rewind(now)  # The clock may have been set back while it was dormant.
                monitor.resume(now)
                self.intake.monitors[stream] = monitor
        self._allow_for_clock(self.skew)


def _last_changes(monitor: Monitor, what: Forget) -> list[dict[str, Any]]:
    """End all of a discarded monitor's alerts, and return the changes of those that it forgets."""
    monitor.configure(msgspec.structs.replace(monitor.settings, alerts=()))
    return [
        change | {"reason": "Its numbers were forgotten, so the alert has ended."}
        for change in monitor.take_alert_changes()
        if not any(what)
        or change["model"] in what.models
        or change["rule"].get("window") in what.windows
        or change["rule"].get("segment") in what.segments
    ]
