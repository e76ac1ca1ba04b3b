"""Places rows and results in the periods of the engine's calendar."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streameval.monitor import Calendar

from .folding import with_columns


def cut(calendar: Calendar, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Moves each time in the column ``start`` back to the start of its period."""
    for table in tables:
        times = table["start"].to_numpy()
        undated = np.isnan(times)
        ordered, at, starts = np.sort(times[~undated]), 0, [-np.inf]
        while at < len(ordered):
            start, end = calendar.bounds(float(ordered[at]))
            starts.append(start)
            at = max(at + 1, int(ordered.searchsorted(end)))
        found = np.take(starts, np.searchsorted(starts, times, "right") - 1)
        yield with_columns(table, start=pa.array(found, mask=undated))


def around(calendar: Calendar, start: int | None, end: int | None) -> float | None:
    """The start in seconds of the period that holds a result's, which is in microseconds."""
    if start is None or end is None:
        return None
    first, last = calendar.bounds((start + end) / 2e6)
    if start < round(first * 1e6) or end > round(last * 1e6):
        raise ValueError(
            "every must be a multiple of the results' own period, and with timezone must cut "
            f"time where they do: the one from {np.datetime64(start, 'us')} UTC straddles two"
        )
    return float(first)
