"""A monitor's state as named parts, and back."""

from streameval.monitor.state.format import Part, Parts, part, read_head
from streameval.monitor.state.loading import (
    NOTHING,
    Forget,
    SettingsConflict,
    check_meaning,
    hidden,
    load,
    place_tags,
    without,
)
from streameval.monitor.state.saving import save
from streameval.monitor.state.upgrade import upgraded

__all__ = [
    "NOTHING",
    "Forget",
    "Part",
    "Parts",
    "SettingsConflict",
    "check_meaning",
    "hidden",
    "load",
    "part",
    "place_tags",
    "read_head",
    "save",
    "upgraded",
    "without",
]
