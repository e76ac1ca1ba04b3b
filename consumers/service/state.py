"""A service's state as a function of its entries, the same when live and when replayed."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import msgspec

from streameval import Monitor
from streameval.monitor import Forget, IdBudget, Parts

from ..protocol.wire import Rejection, Reply
from ..store.checkpoints import Changes, LazyParts
from .calls import Calls
from .config import Config
from .entries import (
    AlertState,
    Batch,
    Called,
    Entry,
    Lost,
    Messages,
    Pause,
    Posted,
    Reload,
    Start,
    Tick,
)
from .intake import Counts, Intake, UnknownStream
from .posts import Answer, Posts, Receipt

_MOST_IDS_SHED = 50_000
"""For one entry, after ``max_ids`` has been lowered, so that no pause is long."""


class Outcome(NamedTuple):
    reply: Reply | Answer | None
    rejections: list[Rejection]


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

    def apply(self, entry: Entry) -> Outcome:
        reply: Reply | Answer | None = None
        rejections: list[Rejection] = []
        self._approach_limit(entry)
        match entry:
            case Batch():
                reply, rejections = self.intake.take_batch(entry.frames, entry.now)
            case Messages():
                rejections = self.intake.take(entry.payloads, entry.now)
            case Posted():
                reply, rejections = self._posts.take(entry, self.intake)
            case Called():
                self.calls.remove(entry.numbers)
            case Lost():
                rejections = self.intake.reject(
                    entry.reason, entry.text, entry.now, entry.count, entry.header
                )
            case Tick():
                self._advance(entry.now)
            case Pause():
                self._pause(entry)
            case AlertState():
                self.monitors[entry.stream].alert_state = entry.state
                self.calls.add(entry.calls)
            case Start():
                self._reconfigure(entry.config, self.now, entry.now)
                self._allow_for_clock(0.0)
            case Reload():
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
        summary = Summary(self.serial, self.now, self._config, self.intake.counts(), self.skew)
        summary.receipts, summary.calls = list(self._posts.receipts.values()), self.calls.copy()
        return Changes(summary, streams)

    def forget(self, stream: str, what: Forget) -> None:
        """Delete part of a stream, or all if no part is named. Only ``Start`` may come next."""
        self._advance(self.now)
        monitors = self.monitors
        if stream not in monitors:
            raise LookupError(f"there is no stream {stream!r} to forget among {list(monitors)}")
        if any(what):
            monitors[stream] = Monitor.restore(_parts_of(monitors[stream]), forget=what)
            self._rebuilt.add(stream)
        else:
            del monitors[stream]
        # The config may name what has just gone. The next start takes the streams up again.
        self._configure(Config(), self.intake.counts(), self._budget)
        self.dormant = monitors

    def _advance(self, now: float) -> None:
        for monitor in self.intake.monitors.values():
            monitor.advance(now)

    def _approach_limit(self, entry: Entry) -> None:
        budget, limit = self._budget, self._config.max_ids
        if isinstance(entry, Batch | Messages | Posted) and budget.used > limit + _MOST_IDS_SHED:
            self._advance(entry.now)  # Or it would matter when the monitors were last read.
        budget.max_ids = max(limit, budget.used - _MOST_IDS_SHED)

    def _pause(self, pause: Pause) -> None:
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

        self._config, self._budget, self._make_monitor = config, budget, make_monitor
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


def _parts_of(monitor: Monitor) -> Parts:
    parts = {key: part for key, part in monitor.checkpoint().items() if part is not None}
    return LazyParts(parts, bytes)
