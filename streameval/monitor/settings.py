"""A monitor's settings, checked."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval.accumulators import Accumulator
from streameval.monitor.rules import Rule
from streameval.windows.durations import Duration, parse_duration

DEFAULT_WINDOWS = ("1000", "1h", "1h:settled", "all")
DEFAULT_LABEL_TIMEOUT = "7d"
DEFAULT_MAX_IDS = 10_000_000

MAX_WINDOWS = 32
MAX_TAGS = 32


class WindowSpec(NamedTuple):
    name: str
    kind: Literal["count", "time", "settled", "all"]
    size: float = 0
    """Rows, or seconds."""


def parse_window(name: object, *, all_settle: bool = False) -> WindowSpec:
    """``1000``, ``1h``, ``1h:settled`` or ``all``."""
    text = str(name).strip() if type(name) is int or isinstance(name, str) else ""
    if text == "all":
        return WindowSpec(text, "all")
    if re.fullmatch(r"[1-9][0-9]{0,14}", text):
        return WindowSpec(text, "count", int(text))
    if match := re.fullmatch(r"([0-9.]+ ?[a-z]+)(:settled)?", text):
        kind: Literal["settled", "time"] = "settled" if match[2] or all_settle else "time"
        return WindowSpec(text, kind, parse_duration(match[1], "a window"))
    raise ValueError(
        f"a window is {shown(name)}: expected a count of rows (1000), a duration (5m), "
        "a settled duration (1h:settled) or all"
    )


class Settings(msgspec.Struct, frozen=True):
    stream: str
    pattern: Accumulator
    """An empty accumulator with the task's settings."""
    windows: tuple[WindowSpec, ...]
    segments: tuple[str, ...]
    label_timeout: float
    settle_after: float
    default_label: Any
    max_models: int
    max_segments: int
    champion: str | None
    alerts: tuple[Rule, ...]


def check_windows(windows: Iterable[object], *, all_settle: bool) -> tuple[WindowSpec, ...]:
    specs = [parse_window(name, all_settle=all_settle) for name in listed("windows", windows)]
    if not 0 < len(specs) <= MAX_WINDOWS:
        raise ValueError(f"windows has {len(specs)} entries: give 1 to {MAX_WINDOWS}")
    return tuple(dict.fromkeys(specs))


def check_segments(segments: Iterable[object]) -> tuple[str, ...]:
    tags = [check_name("a tag in segments", tag) for tag in listed("segments", segments)]
    if len(tags) > MAX_TAGS:
        raise ValueError(f"segments has {len(tags)} tags, over the limit of {MAX_TAGS}")
    return tuple(dict.fromkeys(tags))


def check_timeout(label_timeout: Duration | None, default_label: object) -> float:
    if label_timeout is None and default_label is not None:
        raise ValueError(
            "default_label needs a label_timeout: how long to wait before the default is taken"
        )
    timeout = DEFAULT_LABEL_TIMEOUT if label_timeout is None else label_timeout
    return parse_duration(timeout, "label_timeout")


def check_count(setting: str, value: object) -> int:
    """Models and segments are numbered in 16 bits."""
    if type(value) is not int or not 1 <= value <= 65_000:
        raise ValueError(f"{setting} is {shown(value)}: expected a count from 1 to 65,000")
    return value


def listed(setting: str, values: Iterable[object]) -> list[object]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{setting} is {shown(values)}: expected a list")
    return list(values)
