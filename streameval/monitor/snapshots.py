"""Reads a model's boards into a snapshot: plain values, fit for strict JSON."""

from typing import Any, NamedTuple, cast

from streameval._kernels.join.join import Join
from streameval._kernels.windows.sets import Board, Boards
from streameval._kernels.windows.time import STEPS
from streameval.accumulators import Accumulator, Comparison
from streameval.monitor.findings import of_waiting
from streameval.monitor.reports import comparison_report, report
from streameval.monitor.settings import Settings, WindowSpec

VERSION = 1

_LONG_STEP = 10.0
"""Seconds. A step this long sees many snapshots."""


class Reading(NamedTuple):
    """One window of one board."""

    rows: Accumulator
    """The window's own accumulator, valid until the next event."""
    extent: dict[str, float]
    """Those of ``pending``, ``expired``, ``start`` and ``end`` that the window has."""


def read_window(boards: Boards, board: Board, window: WindowSpec, now: float, code: int) -> Reading:
    """``code`` is that of the board's segment, or 0."""
    if window.kind == "all":
        rows = board.total
        extent: dict[str, float] = {"pending": board.pending, "expired": board.expired}
    elif window.kind == "count":
        rows, extent = board.rings[boards.sizes.index(int(window.size))]._view(), {}
    else:
        at = [timeline.period for timeline in boards.timelines].index(window.size)
        timeline, period = boards.timelines[at], board.periods[at]
        settled = window.kind == "settled"
        last = timeline.settled_end - 1 if settled else timeline.current
        rows, step = period.steps._span(last), window.size / STEPS
        if code and step >= _LONG_STEP:
            # Or every segment would merge its steps in the one round in which the window slides.
            period.steps._prepare_next(last, now, delay=step * (code % 30 + 1) / 60)
        extent = {
            "pending": period.pending.in_period(last),
            "expired": period.expired.in_period(last),
            "start": (last + 1 - STEPS) * window.size / STEPS,
            "end": (last + 1) * window.size / STEPS if settled else now,
        }
    return Reading(cast(Accumulator, rows), extent)


def snapshot_of(settings: Settings, join: Join, model: str) -> dict[str, Any]:
    boards = join.boards
    names = [{code: name for name, code in values.items()} for values in boards.values]
    windows: dict[str, Any] = {}
    segments: dict[str, dict[str, Any]] = {tag: {} for tag in settings.segments}
    for place, code, board in boards.of_model(boards.models[model]):
        if not code:
            described = windows
        elif (tag := boards.tags[place]) in segments:
            described = segments[tag][names[place][code]] = {}
        else:
            continue
        for window in settings.windows:
            rows, extent = read_window(boards, board, window, join.now, code)
            entry = {"n": rows.n, **extent, **report(rows, detailed=not code)}
            # With a default label rows are scored in order, so those that wait bias nothing.
            if settings.default_label is None:
                waiting = of_waiting(window.kind, rows.n, extent.get("pending", 0))
                entry["findings"] += [finding._asdict() for finding in waiting]
            described[window.name] = entry
    snapshot = snapshot_from(
        settings.stream, model, settings.pattern.task, join.now, windows, segments, join.counters
    )
    return snapshot | {"comparison": _comparison(join, model)}


def snapshot_from(
    stream: str,
    model: str,
    task: str,
    time: float,
    windows: dict[str, Any],
    segments: dict[str, Any],
    counters: dict[str, int],
) -> dict[str, Any]:
    return {
        "version": VERSION,
        "stream": stream,
        "model": model,
        "task": task,
        "time": time,
        "windows": windows,
        "segments": segments,
        "counters": counters,
        "comparison": None,
    }


def _comparison(join: Join, model: str) -> dict[str, Any] | None:
    pairing = join.pairing
    if pairing is None or model == pairing.champion:
        return None
    comparison = pairing.comparisons.get(join.boards.models[model])
    pattern = cast(Accumulator, join.boards.pattern)
    return comparison_report(comparison or Comparison._like(pattern), pairing.champion)
