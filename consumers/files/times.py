"""Reads a column as Unix seconds, with NaN for a missing time and infinity for one that is bad.

Where a spelling has two meanings, the first value in the file that has only one decides.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.values import shown

from .arrays import Floats, array, distinct, each_as_number, given, matches, only
from .sources import Column, Source
from .spelling import ANY_NUMBER, cast, first_match, text, texts_in
from .workspace import InputError, Workspace

UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
TIME_FORMATS = (*UNITS, "excel", "dmy", "mdy")

_NUMBERED_DATE = (
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
    r"|20\d\d(0[1-9]|1[0-2])([0-3]\d[0-2]\d)?|[3-5]\d{4}([.,]\d+)?"
)
"""20260131, 202601, 2026013123, or a spreadsheet's count of days. Each would pass for Unix seconds,
in 1970 or after 2032."""
DOUBTS = {
    r"(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.](\d\d){1,2}(\D.*)?": (
        "the day or the month may be first: give --time-format dmy or mdy"
    ),
    _NUMBERED_DATE: "it may be a date or Unix seconds: give --time-format %Y%m%d, excel or s",
}
"""The spellings that are left unread if nothing decides them, and why."""

_SPREADSHEET_DAY_OF_1970 = 25569
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {x: at for at, name in enumerate(_MONTHS.split(), 1) for x in (name, name[:3])}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][-+:.\dZ]+)?")
# A zone's letters may stand for several zones, so none is read but UTC's.
_CLOCK = re.compile(
    r"(?:T|,? +)(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?:\s([AP])M)?"
    r" ?(?:Z|UTC|GMT|([-+])([01]\d):?([0-5]\d)?)?$",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(\w+)[-/., ]+(\w+)[-/., ]+(\d+)", re.ASCII
)


class Times:
    """Of one column of a file. ``time_format`` is one of `TIME_FORMATS`, or a pattern for strptime,
    and ``numbers`` reads the column's numbers."""

    def __init__(
        self,
        space: Workspace,
        source: Source,
        column: Column,
        time_format: str | None,
        numbers: Callable[[Any], Floats],
    ) -> None:
        self._space, self._source, self._column = space, source, column
        self._format, self._numbers = time_format, numbers

    def seconds(self, column: Any) -> Floats:
        if is_time(column):
            return _seconds(column)
        if self._format in UNITS:
            return self._numbers(column) / UNITS[self._format]
        if self._format == "excel":
            return ((self._numbers(column) - _SPREADSHEET_DAY_OF_1970) * 86400).round(3)
        if self._format and "%" in self._format:
            return self._by_pattern(text(column))
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return self._unix(column)
        cells = text(column)
        if (iso := _all_iso(cells)) is not None:
            return iso
        if cast(cells, pa.float64()) is not None:
            return self._unix(cells)
        is_number = matches(cells, ANY_NUMBER)
        spelled = each_as_number(only(cells, ~is_number), self._spelled)
        return np.fmin(spelled, self._unix(only(cells, is_number)))

    def _unix(self, column: Any) -> Floats:
        seconds = self._numbers(column)
        unlikely = (seconds < 3e7) | ((seconds > 2e9) & (seconds < 2.1e9))
        if unlikely.any() and not self._has_plain_seconds:
            seconds[matches(text(only(column, unlikely)), _NUMBERED_DATE)] = np.inf
        return seconds

    def _by_pattern(self, cells: Any) -> Floats:
        """DuckDB's strptime is thirty times as quick as Python's, and Arrow's takes 31 February."""
        self._space.db.register("cells", pa.table({"cell": cells, "row": np.arange(len(cells))}))
        query = """SELECT CASE WHEN cell IS NOT NULL THEN
            coalesce(epoch(try_strptime(cell, ?)), 'inf') END FROM cells ORDER BY row"""
        return array(self._space.db.sql(query, params=[self._format]).to_arrow_table()[0], np.nan)

    def _spelled(self, cell: str) -> float:
        with suppress(ValueError):
            if _ISO.fullmatch(cell):
                time = datetime.fromisoformat(cell)
                return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        clock = _CLOCK.search(cell)
        by_day, by_month = _days(cell[: clock.start()] if clock else cell)
        if by_day != by_month:
            by_day = {"dmy": by_day, "mdy": by_month}.get(self._order or "", math.inf)
        return by_day + (_time_of_day(*clock.groups("")) if clock else 0)

    @cached_property
    def _has_plain_seconds(self) -> bool:
        batches = texts_in(self._source, [self._column])
        return any((matches(x, ANY_NUMBER) & ~matches(x, _NUMBERED_DATE)).any() for [x] in batches)

    @cached_property
    def _order(self) -> str | None:
        if self._format:
            return self._format
        over_12 = r"(1[3-9]|[23]\d)"
        day_first, month_first = rf"{over_12}[-/.]\d\d?", rf"\d\d?[-/.]{over_12}"
        deciding = rf"({day_first}|{month_first})[-/.]\d\d.*"
        if not (first := first_match(self._source, self._column, deciding)):
            return None
        if not re.match(day_first, first):
            return "mdy"
        self._check_year_is_last()
        return "dmy"

    def _check_year_is_last(self) -> None:
        """26-03-01 and 26-03-02 are more likely two days running than one day in 2001 and 2002."""
        dates: set[str] = set()
        for [cells] in texts_in(self._source, [self._column]):
            short = only(cells, matches(cells, r"\d\d[-/.]\d\d[-/.]\d\d(\D.*)?"))
            dates.update(date[:8] for date in distinct(short)[0][:-1])
        firsts, lasts = {date[:2] for date in dates}, {date[6:] for date in dates}
        if len(firsts) < len(lasts) and max(lasts) <= "31":
            raise InputError(
                f"{self._source.name} has dates such as {shown(min(dates))}, where the day or the "
                "year may be first: give --time-format dmy, or a pattern such as %y-%m-%d"
            )


def is_time(column: Any) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def exact_seconds(column: Any) -> Floats:
    """Of times, or of text in ISO 8601. Otherwise they are all missing."""
    seconds = _seconds(column) if is_time(column) else _all_iso(text(column))
    return np.full(len(column), np.nan) if seconds is None else seconds


def _seconds(times: Any) -> Floats:
    micros = times.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return np.asarray(array(micros, np.nan) / 1e6)


def _all_iso(cells: Any) -> Floats | None:
    for unit in ("us", "ns"):
        for zone in ("UTC", None):
            if (times := cast(cells, pa.timestamp(unit, zone))) is not None:
                # Older versions of Arrow let nanoseconds overflow, from 2262 on.
                fits = unit == "us" or (matches(cells, "(19|2[01]).*") == given(cells)).all()
                return _seconds(times) if fits else None
    return None


@lru_cache(4096)
def _days(date: str) -> tuple[float, float]:
    """When a date begins if its day is first, and if its month is."""
    if not (found := _DATE.fullmatch(date.lower())):
        return math.inf, math.inf
    first, second, last = found.groups()
    if len(first) == 4 and first.isdigit():
        return (day := _day(first, second, last)), day
    by_day, by_month = _day(last, second, first), _day(last, first, second)
    return (by_day, by_month) if (first + second).isdigit() else (day := min(by_day, by_month), day)


def _day(year: str, month: str, day: str) -> float:
    with suppress(ValueError, KeyError, OverflowError):
        century = {2: 1900 if year >= "69" else 2000, 4: 0}[len(year)]
        numbers = century + int(year), _MONTH.get(month) or int(month), int(day)
        return datetime(*numbers, tzinfo=UTC).timestamp()
    return math.inf


def _time_of_day(hour: str, minute: str, second: str, half: str, sign: str, *zone: str) -> float:
    hours = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour)
    seconds = 3600 * hours + 60 * int(minute) + float(second.replace(",", ".") or 0)
    if seconds > 86400 or (half and int(hour) > 12):
        return math.inf
    return seconds - int(f"{sign}1") * (3600 * int(zone[0] or 0) + 60 * int(zone[1] or 0))
