"""Hours, days, weeks and months, as the people in a time zone keep them."""

import math
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from streameval._kernels.input.errors import shown
from streameval.windows.durations import Duration, parse_duration

HOUR, DAY, WEEK = 3600, 86400, 604800

_EPOCH = datetime(1970, 1, 1)
_FIRST_MONDAY = 4 * DAY
_EARLIEST = -6e10
"""In the first century. A datetime goes back little further."""


class Calendar:
    """Cuts time into periods of ``every``: a duration, or months such as ``1mo``.

    >>> day = Calendar("1d", "Europe/Berlin").bounds(1774780000)  # the clocks go forward
    >>> (day[1] - day[0]) / 3600
    23.0
    """

    def __init__(self, every: Duration, timezone: str = "UTC", origin: float | None = None) -> None:
        """Durations count from ``origin``: by default from 1970, and weeks from a Monday."""
        months = re.fullmatch(r"([1-9]\d{0,3}) ?mo", every) if isinstance(every, str) else None
        self._months = int(months[1]) if months else 0
        self._length = math.inf if months else parse_duration(every, "every")
        self._origin = origin if origin is not None else 0 if self._length % WEEK else _FIRST_MONDAY
        self._zone = None if timezone == "UTC" else time_zone(timezone)

    def bounds(self, ts: float) -> tuple[float, float]:
        """The start and end of the period that holds a time."""
        offset = self._offset_at(ts)
        if self._length <= HOUR:
            # The hour that comes twice is two periods. Some clocks move by half of one.
            start, end = self._cut(ts, offset)
            earlier_end = self._cut(start, self._offset_at(start))[1]
            return earlier_end if earlier_end <= ts else start, end
        number = self._number(ts + offset)
        number += (self._start(number + 1) <= ts) - (self._start(number) > ts)
        return self._start(number), self._start(number + 1)

    def _cut(self, ts: float, offset: float) -> tuple[float, float]:
        number = self._number(ts + offset)
        number += (self._wall(number + 1) - offset <= ts) - (self._wall(number) - offset > ts)
        return self._wall(number) - offset, self._wall(number + 1) - offset

    def _number(self, wall: float) -> int:
        """That of the period in which the local clock reads so many seconds since 1970."""
        if self._months:
            month = np.datetime64(math.floor(wall), "s").astype("M8[M]").astype(int)
            return int(month) // self._months
        return math.floor((wall - self._origin) / self._length)

    def _wall(self, number: int) -> float:
        if self._months:
            return float(np.datetime64(number * self._months, "M").astype("M8[s]").astype(int))
        return number * self._length + self._origin

    def _start(self, number: int) -> float:
        wall = self._wall(number)
        local = _EPOCH + timedelta(seconds=min(max(wall, _EARLIEST), -4 * _EARLIEST))
        return wall - _seconds(local.replace(tzinfo=self._zone))

    def _offset_at(self, ts: float) -> float:
        return _seconds(datetime.fromtimestamp(max(ts, _EARLIEST), self._zone)) if self._zone else 0


def time_zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(name if isinstance(name, str) else "")
    except (LookupError, ValueError, OSError):
        raise ValueError(
            f"timezone is {shown(name)}: expected a name such as UTC or America/New_York"
        ) from None


def _seconds(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()
