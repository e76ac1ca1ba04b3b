"""Gives the segments of values that have gone idle to new ones, once a tag has run out."""

from collections.abc import Iterator

from streameval._kernels.input.classes import OTHER
from streameval._kernels.join import sweeps
from streameval._kernels.join.records import Records
from streameval._kernels.windows.slices import Slice
from streameval.accumulators.findings import FEW_ROWS
from streameval.monitor.periods import PeriodTimeline
from streameval.monitor.windows import Windows, predictions_in, total_of
from streameval.windows.calendar import DAY

_IDLE = 14 * DAY
"""Since the start of its last day. A value that had only a few predictions is idle after two."""
_MOST_RETIRED = 10
"""At once, of the values that had more than a few."""


def retire_idle(windows: Windows, records: Records, now: float) -> None:
    """Their rows join `OTHER`. That happens only while new values are being put there."""
    for tag, codes in enumerate(windows.values):
        if OTHER not in codes or _last_day(windows, tag, codes[OTHER]) < now - 2 * DAY:
            continue
        ages = {value: now - _last_day(windows, tag, code) for value, code in codes.items()}
        stale = sorted((x for x in codes if ages[x] > 2 * DAY), key=ages.__getitem__, reverse=True)
        idle = [value for value in stale if _predictions(windows, tag, codes[value]) < FEW_ROWS]
        idle += [x for x in stale if ages[x] > _IDLE and x not in idle][:_MOST_RETIRED]
        if idle and len(codes) > windows.max_segments:
            sweeps.move_segments(records, tag, [codes[value] for value in idle], codes[OTHER])
            for value in idle:
                windows.pool(tag, value)
            windows.reopen()


def _slices(windows: Windows, tag: int, code: int) -> Iterator[tuple[Slice, dict[int, Slice]]]:
    """For each model, the segment's whole and its days."""
    for model in windows.models.values():
        if found := windows.get(model, tag, code):
            yield total_of(found), found.by_time[1]._coarse


def _last_day(windows: Windows, tag: int, code: int) -> float:
    starts = (max(days) / 1000 for _, days in _slices(windows, tag, code) if days)
    return max(starts, default=-float("inf"))


def _predictions(windows: Windows, tag: int, code: int) -> int:
    return sum(predictions_in(total) for total, _ in _slices(windows, tag, code))


def pooled_share(windows: Windows, model: int, tag: str) -> float:
    """Of a model's predictions, those in `OTHER`: in its last two days if it keeps days."""
    place = windows.tags.index(tag)
    if not (other := windows.get(model, place, windows.values[place].get(OTHER, 0))):
        return 0.0
    own = windows.add_set(model, -1, 0)
    line = windows.timelines[1] if windows.timelines[1:] else None
    if not (isinstance(line, PeriodTimeline) and (hours := own.by_time[1]._fine)):
        return predictions_in(total_of(other)) / max(predictions_in(total_of(own)), 1)
    since = line.bounds("1d", max(hours) / 1000 - DAY)[0] * 1000
    counts = [
        sum(predictions_in(x) for at, x in held.items() if at >= since)
        for held in (other.by_time[1]._coarse, hours)
    ]
    return counts[0] / max(counts[1], 1)
