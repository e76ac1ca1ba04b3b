"""Reads the driver's totals as the service's snapshots and status."""

from typing import Any

from streameval._kernels.windows.time import STEPS
from streameval.accumulators import from_bytes
from streameval.monitor import Finding, WindowSpec, of_waiting, parse_window, report, snapshot_from

from .totals import Place, Totals, step_of

_COUNTERS = (
    *("predictions", "labels", "duplicates", "expired", "unmatched_labels"),
    *("ignored_corrections", "dropped_by_watermark"),
)
_ONLY_IN_THE_SERVICE = ("corrected", "late_labels", "forgotten", "evicted")


class View:
    """One value of the totals, whose windows are merged again only when they slide."""

    def __init__(self, totals: Totals) -> None:
        self.totals = totals
        self._windows = [parse_window(name) for name in totals.settings.windows]
        self._read: dict[Place, tuple[int, dict[str, Any]]] = {}
        self._boards = [place for place in totals.cells if not place.period]

    def status(self) -> dict[str, Any]:
        totals = self.totals
        return {
            "started": totals.started,
            "received": totals.counts.get("received", 0),
            "rejected": sum(totals.reasons.values()),
            "reasons": totals.reasons,
            "latest": totals.latest,
            "streams": [totals.settings.stream],
            "durable": True,
            "batch": totals.batch,
            "batch_time": totals.time,
        }

    def snapshots(self, now: float) -> list[dict[str, Any]]:
        """They share their windows' contents with later ones, so are not to be changed."""
        settings, now = self.totals.settings, max(now, self.totals.time)
        counters = {n: self.totals.counts.get(n, 0) for n in _COUNTERS + _ONLY_IN_THE_SERVICE}
        counters["pending"] = 0
        snapshots: dict[str, dict[str, Any]] = {}
        for board in sorted(self._boards, key=lambda board: board.tag is not None):
            windows = {window.name: self._window(board, window, now) for window in self._windows}
            if board.tag is not None:
                snapshots[board.model]["segments"][board.tag][board.value] = windows
                continue
            counters["pending"] += self._window(board, parse_window("all"), now)["pending"]
            segments: dict[str, Any] = {tag: {} for tag in settings.segments}
            snapshots[board.model] = snapshot_from(
                settings.stream,
                board.model,
                settings.problem.task,
                now,
                windows,
                segments,
                counters,
            ) | {"findings": _findings(counters), "alerts": []}
        return list(snapshots.values())

    def _window(self, board: Place, window: WindowSpec, now: float) -> dict[str, Any]:
        board, last = board._replace(period=window.size), step_of(now, window.size)
        if (read := self._read.get(board)) is None or read[0] != last:
            read = self._read[board] = last, self._merge(board, window, last)
        if not window.size:
            return read[1]
        return read[1] | {"start": (last + 1 - STEPS) * window.size / STEPS, "end": now}

    def _merge(self, board: Place, window: WindowSpec, last: int) -> dict[str, Any]:
        rows, predicted, expired = self.totals.settings.empty(board.tag), 0, 0
        for step in range(last + 1 - STEPS, last + 1):
            if cell := self.totals.cells.get(board._replace(step=step)):
                rows.merge(from_bytes(cell.state))
                predicted += cell.predicted
                expired += cell.expired
        pending = predicted - expired - rows.n
        entry = {"n": rows.n, "pending": pending, "expired": expired}
        described = report(rows, detailed=board.tag is None)
        described["findings"] += [f._asdict() for f in of_waiting(window.kind, rows.n, pending)]
        return entry | described


def _findings(counters: dict[str, int]) -> list[dict[str, Any]]:
    if not (ignored := counters["ignored_corrections"]):
        return []
    text = (
        f"{ignored:,} labels differed from their id's first, which stands: Spark corrects no row."
    )
    return [Finding("ignored_corrections", text)._asdict()]
