"""What a viewer has heard from a service. It does no I/O, and time is an argument."""

import math
import re
from array import array
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, Literal

from streameval.accumulators.catalogue import METRICS

from ..reporting import printable

Message = dict[str, Any]

HISTORY = 120
"""Snapshots that a sparkline reaches back."""

# A service is quiet once it has missed this many intervals, and for this long at least.
MISSED_INTERVALS = 3
LEAST_PATIENCE = 5.0


class Model:
    """The latest snapshot of one model, and the recent past of its metrics."""

    def __init__(self, snapshot: Message, window: str | None = None) -> None:
        self.name = f"{printable(snapshot['stream'])}/{printable(snapshot['model'])}"
        self.order = re.sub(r"\d+", lambda digits: digits[0].zfill(20), self.name)
        """Sorts v2 before v10."""
        self.task: str = snapshot["task"]
        self.headlines = [metric.name for metric in METRICS[self.task] if metric.headline]
        self.times: deque[float] = deque(maxlen=HISTORY)
        self.windows: dict[str, Message] = {}
        self._first_window = window
        self._past: defaultdict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        self.add(snapshot)

    def add(self, snapshot: Message) -> None:
        self.times.append(snapshot["time"])
        names = sorted(snapshot["windows"], key=lambda name: name != self._first_window)
        self.windows = {name: snapshot["windows"][name] for name in names}
        for name, window in self.windows.items():
            for metric, value in window["metrics"].items():
                past = self._past[name, metric]
                past.append(math.nan if value is None else value)
                del past[:-HISTORY]

    def past(self, window: str, metric: str) -> Sequence[float]:
        """A metric's recent values, oldest first, with NaN where it was undefined."""
        return self._past[window, metric]


class Board:
    """The models of one service, and its status. ``window`` names the window to put first."""

    def __init__(self, window: str | None = None) -> None:
        self.status: Message = {}
        self.rate: float | None = None
        """Events a second between the last two statuses."""
        self.window = window
        self._models: dict[tuple[str, str, str], Model] = {}
        self._heard: float | None = None

    @property
    def models(self) -> list[Model]:
        return sorted(self._models.values(), key=lambda model: model.order)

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
