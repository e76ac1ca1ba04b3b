"""Events in, snapshots out: the label join, segments and windows of one stream."""

from streameval._kernels.errors import Refused
from streameval._kernels.fields import check_name
from streameval._kernels.join import IdBudget
from streameval.monitor.events import Event, Refusal
from streameval.monitor.monitor import Monitor
from streameval.monitor.state import Forget, SettingsConflict
from streameval.windows.durations import parse_duration

__all__ = [
    "Event",
    "Forget",
    "IdBudget",
    "Monitor",
    "Refusal",
    "Refused",
    "SettingsConflict",
    "check_name",
    "parse_duration",
]
