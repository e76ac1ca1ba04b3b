"""Accumulators over recent rows only."""

from streameval.windows.count import Rolling
from streameval.windows.time import TimeRolling

__all__ = ["Rolling", "TimeRolling"]
