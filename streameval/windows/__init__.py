"""Accumulators over recent rows only."""

from streameval.windows.count import Rolling
from streameval.windows.fading import Fading
from streameval.windows.time import TimeRolling

__all__ = ["Fading", "Rolling", "TimeRolling"]
