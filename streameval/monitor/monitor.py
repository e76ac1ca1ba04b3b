"""One stream's models, each over the same windows."""

from collections.abc import Iterable, Mapping
from typing import Any

from streameval._kernels.errors import Refused, shown
from streameval._kernels.fields import check_name
from streameval._kernels.join import IdBudget, Join
from streameval._kernels.reader import Reader
from streameval._kernels.times import to_seconds
from streameval.monitor import settings as checks
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.layout import build_join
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
        label_timeout: Duration | None = None,
        settle_after: Duration = "1h",
        default_label: object = None,
        max_ids: int | IdBudget = checks.DEFAULT_MAX_IDS,
        max_models: int = 100,
        max_segments: int = 100,
    ) -> None:
        self._settings = settings = checks.Settings(
            stream=check_name("stream", stream),
            pattern=checks.make_pattern(task, threshold, classes),
            windows=checks.check_windows(windows, all_settle=default_label is not None),
            segments=checks.check_segments(segments),
            label_timeout=checks.check_timeout(label_timeout, default_label),
            settle_after=parse_duration(settle_after, "settle_after"),
            default_label=default_label,
            max_models=checks.check_count("max_models", max_models),
            max_segments=checks.check_count("max_segments", max_segments),
        )
        self._budget = max_ids if isinstance(max_ids, IdBudget) else IdBudget(max_ids)
        self._use(build_join(settings, self._budget, settings.windows, list(settings.segments)))

    def _use(self, join: Join) -> None:
        self._join = join
        self._reader = Reader(join, self._settings.max_models, DEFAULT_NAME)

    @property
    def stream(self) -> str:
        return self._settings.stream

    @property
    def task(self) -> str:
        return self._settings.pattern.task

    @property
    def models(self) -> list[str]:
        """The models that have sent a prediction, in the order that they first did."""
        return list(self._join.boards.models)

    @property
    def counters(self) -> dict[str, int]:
        """The stream's counts of what became of its events, as in a snapshot."""
        return self._join.counters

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
        Columns of the wrong shape or length raise ValueError, and none of them counts.
        """
        self.advance(now)
        return list(map(Refusal._make, self._reader.read_columns(columns, count)))

    def snapshot(self, model: str, now: Any) -> dict[str, Any]:
        """One model's metrics in every window and segment. An undefined metric is None."""
        self.advance(now)
        return snapshot_of(self._settings, self._join, model)

    def snapshots(self, now: Any) -> list[dict[str, Any]]:
        """A snapshot for each of ``models``."""
        self.advance(now)
        return [snapshot_of(self._settings, self._join, model) for model in self.models]

    def __repr__(self) -> str:
        return f"<Monitor of {self.task} stream {self.stream!r}: models {self.models}>"
