"""A monitor's state as named parts, and back."""

from streameval.monitor.state.format import Part, Parts, part, read_head
from streameval.monitor.state.loading import NOTHING, Forget, SettingsConflict, load, without
from streameval.monitor.state.saving import save
from streameval.monitor.state.upgrade import upgraded

__all__ = [
    "NOTHING",
    "Forget",
    "Part",
    "Parts",
    "SettingsConflict",
    "load",
    "part",
    "read_head",
    "save",
    "upgraded",
    "without",
]
