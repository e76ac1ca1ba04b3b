"""Events in, snapshots out: the label join, segments and windows of one stream."""

from streameval._kernels.input.errors import Refused
from streameval._kernels.input.fields import check_name
from streameval._kernels.join.join import IdBudget
from streameval.monitor.alerts import State
from streameval.monitor.events import DEFAULT_NAME, Event, Refusal
from streameval.monitor.findings import Finding, of_waiting
from streameval.monitor.monitor import Monitor
from streameval.monitor.reports import report
from streameval.monitor.settings import (
    DEFAULT_LABEL_TIMEOUT,
    DEFAULT_MAX_IDS,
    DEFAULT_WINDOWS,
    MAX_TAGS,
    WindowSpec,
    listed,
    parse_window,
)
from streameval.monitor.snapshots import snapshot_from
from streameval.monitor.state import (
    NOTHING,
    Forget,
    Part,
    Parts,
    SettingsConflict,
    stored_arguments,
)
from streameval.windows.durations import Duration, parse_duration

__all__ = [
    "DEFAULT_LABEL_TIMEOUT",
    "DEFAULT_MAX_IDS",
    "DEFAULT_NAME",
    "DEFAULT_WINDOWS",
    "MAX_TAGS",
    "NOTHING",
    "Duration",
    "Event",
    "Finding",
    "Forget",
    "IdBudget",
    "Monitor",
    "Part",
    "Parts",
    "Refusal",
    "Refused",
    "SettingsConflict",
    "State",
    "WindowSpec",
    "check_name",
    "listed",
    "of_waiting",
    "parse_duration",
    "parse_window",
    "report",
    "snapshot_from",
    "stored_arguments",
]
