"""A monitor's state as named parts, and back."""

from streameval.monitor.state.format import Part, Parts, part
from streameval.monitor.state.loading import (
    NOTHING,
    Forget,
    SettingsConflict,
    load,
    stored_arguments,
    stored_models,
)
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
    "save",
    "stored_arguments",
    "stored_models",
    "upgraded",
]
