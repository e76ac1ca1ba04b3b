"""Events in, snapshots out: the label join, segments and windows of one stream."""

from streameval._kernels.input.classes import OTHER
from streameval._kernels.input.errors import Refused
from streameval._kernels.input.fields import check_name
from streameval._kernels.join.checks import FARTHEST_AHEAD
from streameval._kernels.join.join import Outcome
from streameval._kernels.windows.grids import STEPS
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.explaining import explainable
from streameval.monitor.findings import lookalikes
from streameval.monitor.joined import JoinedMonitor
from streameval.monitor.monitor import Monitor
from streameval.monitor.reports import Focus
from streameval.monitor.room import IdBudget
from streameval.monitor.settings import (
    DEFAULT_LABEL_TIMEOUT,
    DEFAULT_MAX_IDS,
    DEFAULT_WINDOWS,
    MAX_TAGS,
    Settings,
    WindowSpec,
    listed,
    parse_window,
)
from streameval.monitor.snapshot import Alert, Compared, Finding, Period, Snapshot, State, Window
from streameval.monitor.state import Forget, Part, Parts, SettingsConflict
from streameval.monitor.whole_log import LogMonitor
from streameval.windows.calendar import Calendar
from streameval.windows.durations import Duration, elapsed, parse_duration

__all__ = [
    "DEFAULT_LABEL_TIMEOUT",
    "DEFAULT_MAX_IDS",
    "DEFAULT_NAME",
    "DEFAULT_WINDOWS",
    "FARTHEST_AHEAD",
    "MAX_TAGS",
    "OTHER",
    "STEPS",
    "Alert",
    "Calendar",
    "Compared",
    "Duration",
    "Event",
    "Finding",
    "Focus",
    "Forget",
    "IdBudget",
    "JoinedMonitor",
    "LogMonitor",
    "Monitor",
    "Outcome",
    "Part",
    "Parts",
    "Period",
    "Refusal",
    "Refused",
    "Settings",
    "SettingsConflict",
    "Snapshot",
    "State",
    "Window",
    "WindowSpec",
    "check_name",
    "elapsed",
    "explainable",
    "listed",
    "lookalikes",
    "parse_duration",
    "parse_window",
]
