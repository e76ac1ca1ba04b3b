"""Reads what is too much to go with each snapshot, when the HTTP process asks for it."""

import math
import time
from collections.abc import Iterator, Mapping
from operator import itemgetter

from msgspec.json import encode
from msgspec.structs import asdict

from streameval import Monitor
from streameval.monitor import Focus

from ..web.messages import Answer, DetailQuery, PeriodsQuery

MOST_PERIODS = 50_000
_TURN_SECONDS = 0.005

Steps = Iterator[Answer | None]


def answer(query: PeriodsQuery | DetailQuery, monitors: Mapping[str, Monitor]) -> Steps:
    """Yield ``None`` after each few milliseconds of work, and at last the answer."""
    try:
        monitor = _monitor_of(query.stream, monitors)
        if isinstance(query, PeriodsQuery):
            yield from _periods(query, monitor)
        else:
            focus = Focus(query.classes, math.inf if query.threshold is None else query.threshold)
            windows = monitor.read_in_detail(query.model, query.window, query.segment, focus)
            yield Answer(200, encode(windows))
    except KeyError as error:
        yield Answer.failure(404, error.args[0])
    except ValueError as error:
        yield Answer.failure(400, f"bad query: {error}")


def _monitor_of(stream: str | None, monitors: Mapping[str, Monitor]) -> Monitor:
    if stream is None and len(monitors) > 1:
        raise ValueError(f"give stream, as one of {list(monitors)}")
    if (monitor := monitors.get(stream or next(iter(monitors), ""))) is None:
        raise KeyError(f"there is no stream {stream!r}" if stream else "there is no stream yet")
    return monitor


def _periods(query: PeriodsQuery, monitor: Monitor) -> Steps:
    arguments, rows = asdict(query), []
    del arguments["stream"]
    deadline = time.monotonic() + _TURN_SECONDS
    for period in monitor.read_periods(**arguments):
        rows.append((period.start, encode(period)))
        if len(rows) > MOST_PERIODS:
            raise ValueError(f"it makes over {MOST_PERIODS:,} rows: give model, since or until")
        if time.monotonic() > deadline:
            yield None
            deadline = time.monotonic() + _TURN_SECONDS
    rows.sort(key=itemgetter(0))
    yield Answer(200, b"[%b]" % b",".join(row for _, row in rows))
