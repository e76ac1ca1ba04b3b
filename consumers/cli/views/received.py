"""What a viewer has heard from a service. It does no I/O, and time is an argument."""

import math
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from streameval.accumulators import METRICS

from ...protocol.wire import is_gone
from ...reporting import printable
from .text import natural

Message = dict[str, Any]

HISTORY = 120
"""Snapshots that a sparkline reaches back."""

# A service is quiet once it has missed this many intervals, and for this long at least.
MISSED_INTERVALS = 3
LEAST_PATIENCE = 5.0

# The other counters are each something to know about.
ROUTINE_COUNTERS = {"predictions", "labels"}


def headlines(task: str) -> list[str]:
    return [metric.name for metric in METRICS[task] if metric.headline]


class Line(NamedTuple):
    """One window of a model or of one of its segments."""

    model: str
    label: str
    window: Message
    past: Mapping[str, Sequence[float]]


class Model:
    """The latest snapshot of one model, and the recent past of its metrics."""

    def __init__(self, snapshot: Message, window: str | None = None) -> None:
        self.stream = printable(snapshot["stream"])
        self.name = f"{self.stream}/{printable(snapshot['model'])}"
        self.task: str = snapshot["task"]
        self.headlines = headlines(self.task)
        self.times: deque[float] = deque(maxlen=HISTORY)
        self.windows: dict[str, Message] = {}
        self.segments: list[Line] = []
        """Each segment's first window, labelled ``tag=value``."""
        self.counters: dict[str, int] = {}
        """Those of its stream that are worth a look."""
        self._first_window = window
        self._past: defaultdict[object, defaultdict[str, array[float]]] = defaultdict(
            lambda: defaultdict(lambda: array("d"))
        )
        self.add(snapshot)

    @property
    def lines(self) -> list[Line]:
        return [
            Line(self.name, printable(name), window, self._past[name])
            for name, window in self.windows.items()
        ]

    @property
    def is_waiting(self) -> bool:
        """Whether any window has predictions without a label yet."""
        return any(window.get("pending") for window in self.windows.values())

    def add(self, snapshot: Message) -> None:
        self.latest = snapshot
        self.times.append(snapshot["time"])
        names = sorted(snapshot["windows"], key=lambda name: name != self._first_window)
        self.windows = {name: snapshot["windows"][name] for name in names}
        for name, window in self.windows.items():
            self._remember(name, window, window["metrics"])
        self.segments = []
        for tag, values in snapshot["segments"].items():
            for value, windows in values.items():
                window = windows[names[0]]
                past = self._remember((tag, value), window, self.headlines)
                self.segments.append(Line(self.name, printable(f"{tag}={value}"), window, past))
        self.counters = {
            printable(name): count
            for name, count in snapshot["counters"].items()
            if count and name not in ROUTINE_COUNTERS
        }

    def past(self, window: str, metric: str) -> Sequence[float]:
        """A metric's recent values, oldest first, with NaN where it was undefined."""
        return self._past[window][metric]

    def _remember(
        self, key: object, window: Message, metrics: Iterable[str]
    ) -> Mapping[str, Sequence[float]]:
        for metric in metrics:
            value, past = window["metrics"].get(metric), self._past[key][metric]
            past.append(math.nan if value is None else value)
            del past[:-HISTORY]
        return self._past[key]


class Received:
    """The models of one service, and its status. ``window`` names the window to put first."""

    def __init__(self, window: str | None = None) -> None:
        self.status: Message = {}
        self.rate: float | None = None
        """Events a second between the last two statuses."""
        self.window = window
        self.turned_away: str | None = None
        """Why the service does not let this viewer in."""
        self._models: dict[tuple[str, str, str], Model] = {}
        self._heard: float | None = None

    @property
    def models(self) -> list[Model]:
        return sorted(self._models.values(), key=lambda model: natural(model.name))

    def add_snapshot(self, snapshot: Message, now: float) -> Model:
        self._heard = now
        key = snapshot["stream"], snapshot["model"], snapshot["task"]
        if key in self._models:
            self._models[key].add(snapshot)
        else:
            self._models[key] = Model(snapshot, self.window)
        return self._models[key]

    def add_status(self, status: Message, now: float) -> None:
        self._heard = now
        before, self.status = self.status, status
        self._models = {key: m for key, m in self._models.items() if not is_gone(status, *key[:2])}
        if status["started"] != before.get("started"):
            # A restarted service may not have the models of the one before it.
            started = status["started"] if before else -math.inf
            self._models = {key: m for key, m in self._models.items() if m.times[-1] >= started}
            self.rate = None
        elif (seconds := status["time"] - before["time"]) > 0:
            self.rate = (status["received"] - before["received"]) / seconds

    def silence(self, now: float) -> float:
        """Seconds since the service was last heard."""
        return 0.0 if self._heard is None else now - self._heard

    def state(self, now: float) -> Literal["waiting", "live", "quiet"]:
        if self._heard is None:
            return "waiting"
        patience = max(LEAST_PATIENCE, MISSED_INTERVALS * self.status.get("interval", 0.0))
        return "quiet" if self.silence(now) > patience else "live"

    def counters(self) -> dict[str, dict[str, int]]:
        """By stream, the counters worth a look, from whichever of its models was heard last."""
        models = sorted(self._models.values(), key=lambda model: model.times[-1])
        latest = {model.stream: model.counters for model in models}
        return {stream: latest[stream] for stream in sorted(latest) if latest[stream]}

    def alarm(self) -> str | None:
        """What keeps a service that is running from giving this viewer fresh numbers."""
        if self.turned_away:
            return printable(f"Turned away: {self.turned_away}")
        if error := self.status.get("storage_error"):
            return printable(f"The service has paused: {error}")
        return None

    def warnings(self) -> list[str]:
        """What is amiss in a service whose numbers are fresh."""
        warnings = []
        if error := self.status.get("config_error"):
            warnings.append(f"The config was not reloaded: {error}")
        if names := ", ".join(map(repr, self.status.get("labels_only", ()))):
            warnings.append(f"Labels but no prediction in {names}: is the stream's name right?")
        return list(map(printable, warnings))

    def refusals(self) -> list[str]:
        """A line of counts by reason, then the latest causes in words, newest first."""
        if not self.status.get("rejected"):
            return []
        reasons = sorted(self.status["reasons"].items(), key=lambda item: -item[1])
        counts = ", ".join(f"{reason} {count:,}" for reason, count in reasons)
        causes = dict.fromkeys(entry["text"] for entry in reversed(self.status["latest"]))
        return [
            printable(line) for line in (f"{self.status['rejected']:,} refused: {counts}", *causes)
        ]
