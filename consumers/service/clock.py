"""The service's time: the wall clock's, with its leaps told apart by a clock that cannot leap.

A wall clock that leaps far may be wrong, and following it would empty every time window. So the
service first keeps its own time for a while, and follows only if the leap lasts.
"""

import logging
import math
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

logger = logging.getLogger(__name__)

FAR = 300.0
"""Seconds. A shorter leap is followed at once: forwards as a pause, and backwards by waiting."""
_NOTICEABLE = 2.0
_LEAP_TO_DOUBT = 300
_SHORTEST_DOUBT = 60.0
_LONGEST_DOUBT = 86400.0
_LONGEST_DOUBT_BACKWARDS = 600.0
"""Less is at stake there, as no old period or history is let go."""

# Unlike Linux's monotonic clock, this one runs while the machine sleeps.
_steady = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """
    Args:
        longest_turn: After more seconds than this between two readings, the service was not
            reading its inputs.
    """

    def __init__(
        self,
        wall: Callable[[], float] = lambda: time.time(),
        steady: Callable[[], float] = _steady,
        longest_turn: float = 1.0,
    ) -> None:
        self.longest_turn = longest_turn
        self.error = 0.0
        """How far ahead the wall clock is, while it is in doubt."""
        self._wall, self._steady = wall, steady
        self._offset = 0.0
        """The service's time less the steady clock's."""
        self._former_offset = math.inf
        self._doubt_ends = math.inf

    def start(self, stored: float) -> float:
        """The time to start at. A stored one that is ahead shows as a leap at the next reading."""
        now = max(self._wall(), stored)
        self._offset = now - self._steady()
        return now

    def read(self, now: float, *, trusting: bool = False) -> float:
        """The time that comes after ``now``. It goes back only to follow a leap that has lasted, or
        any if ``trusting``."""
        steady, wall = self._steady(), self._wall()
        error = wall - steady - self._offset
        if abs(error) > FAR:
            if not (trusting or self._has_lasted(error, steady)):
                return max(now, steady + self._offset)
            logger.warning("following the clock, which has leapt %s", _told(error))
            self._former_offset, now = self._offset, wall
        elif self.error:
            logger.warning("the clock has come back")
        elif abs(error) > _NOTICEABLE:
            effect = "no label is overdue for that" if error > 0 else "time stands still meanwhile"
            logger.warning("the clock has leapt %s; %s", _told(error), effect)
        self._offset, self.error = wall - steady, 0.0
        return max(now, wall)

    def _has_lasted(self, error: float, steady: float) -> bool:
        if abs(self._offset + error - self._former_offset) <= FAR:
            return True  # It undoes the leap before.
        if abs(error - self.error) > FAR:
            longest = _LONGEST_DOUBT if error > 0 else _LONGEST_DOUBT_BACKWARDS
            doubt = min(max(abs(error) / _LEAP_TO_DOUBT, _SHORTEST_DOUBT), longest)
            self._doubt_ends = steady + doubt
            logger.warning(
                "the clock has leapt %s; the service keeps its own time, and follows in %s unless"
                " the clock comes back",
                _told(error),
                timedelta(seconds=round(doubt)),
            )
        if abs(error - self.error) > _NOTICEABLE:
            self.error = error
        return steady >= self._doubt_ends


def _told(error: float) -> str:
    return f"{timedelta(seconds=round(abs(error)))} {'ahead' if error > 0 else 'back'}"
