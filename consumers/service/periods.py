"""Answers the HTTP process's questions about periods, a little at each turn of the loop."""

import math
import time
from collections.abc import Iterator, Mapping
from operator import itemgetter

from msgspec import Raw
from msgspec.json import encode

from streameval import Monitor
from streameval.monitor import Focus, Period

from ..web.messages import DetailQuery, DetailWanted, Periods, PeriodsQuery, PeriodsWanted

MOST_PERIODS = 50_000
_TURN_SECONDS = 0.005


class PeriodsJob:
    def __init__(
        self, wanted: PeriodsWanted | DetailWanted, monitors: Mapping[str, Monitor]
    ) -> None:
        self._wanted = wanted
        self._monitors = monitors
        query = wanted.query
        self._periods = self._read(query) if isinstance(query, PeriodsQuery) else iter(())
        self._rows: list[tuple[float, bytes]] = []

    def work(self) -> Periods | None:
        """The answer, once it is whole."""
        deadline, number = time.monotonic() + _TURN_SECONDS, self._wanted.number
        try:
            if isinstance(self._wanted, DetailWanted):
                return Periods(number, Raw(self._detail(self._wanted.query)))
            for period in self._periods:
                self._rows.append((period.start, encode(period)))
                if len(self._rows) > MOST_PERIODS:
                    raise ValueError(
                        f"it makes over {MOST_PERIODS:,} rows: give model, since or until"
                    )
                if time.monotonic() > deadline:
                    return None
        except KeyError as error:
            return Periods(number, status=404, error=error.args[0])
        except ValueError as error:
            return Periods(number, status=400, error=f"bad query: {error}")
        self._rows.sort(key=itemgetter(0))
        return Periods(number, Raw(b"[%b]" % b",".join(row for _, row in self._rows)))

    def _detail(self, query: DetailQuery) -> bytes:
        focus = Focus(query.classes, math.inf if query.threshold is None else query.threshold)
        monitor = self._monitors[query.stream]
        return encode(monitor.read_in_detail(query.model, query.window, query.segment, focus))

    def _read(self, query: PeriodsQuery) -> Iterator[Period]:
        monitors = self._monitors
        stream = (
            next(iter(monitors)) if query.stream is None and len(monitors) == 1 else query.stream
        )
        if stream is None and monitors:
            raise ValueError(f"give stream, as one of {list(monitors)}")
        if stream is None or stream not in monitors:
            raise KeyError(f"there is no stream {stream!r}" if stream else "there is no stream yet")
        yield from monitors[stream].read_periods(
            query.every,
            query.model,
            query.segment,
            query.since,
            query.until,
            query.explain,
            query.value,
        )
