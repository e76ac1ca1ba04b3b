"""Lengths of time, as people write them."""

import re
from datetime import timedelta
from numbers import Real

import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.input.times import LATEST

Duration = str | float | timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_TEXT = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+) ?(ms|[smhdw])?")

# Steps of a shorter period could not be told apart in a double.
_SHORTEST = 0.001


def parse_duration(value: Duration, setting: str = "the duration") -> float:
    """Seconds, from a number of them, a timedelta, or text such as ``0.5s``, ``5m`` or ``7d``."""
    seconds: float | None = None
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, np.timedelta64):
        seconds = float(value / np.timedelta64(1, "s"))
    elif isinstance(value, str):
        if match := _TEXT.fullmatch(value.strip()):
            seconds = float(match[1]) * _UNITS[match[2] or "s"]
    elif isinstance(value, Real) and not isinstance(value, bool):
        seconds = value
    if seconds is None or not _SHORTEST <= seconds <= LATEST:
        raise ValueError(
            f"{setting} is {shown(value)}: expected a duration of 1ms or more, "
            "such as 0.5s, 5m, 1h or 7d"
        )
    return float(seconds)


def elapsed(seconds: float) -> str:
    """A length of time in the largest unit of which it has two."""
    unit = next((unit for unit in "dhm" if seconds >= 2 * _UNITS[unit]), None)
    return f"{seconds // _UNITS[unit]:.0f}{unit}" if unit else f"{seconds:.0f}s"
