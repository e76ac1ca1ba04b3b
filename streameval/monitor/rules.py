"""Alert rules, checked, and what each makes of one window."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval.accumulators.catalogue import METRICS, TRAITS
from streameval.monitor.findings import FEW_ROWS
from streameval.monitor.snapshot import Ends, Window
from streameval.windows.durations import parse_duration

Evidence = Literal["bad", "doubtful", "good", "scarce", "no_data"]


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Either a ``metric`` that must not go ``below`` or ``above`` a limit, or a kind of event
    that must not fall ``silent``."""

    name: str
    metric: str | None = None
    below: float | None = None
    above: float | None = None
    window: str | int | None = None
    segment: str | None = None
    model: str | None = None
    min_rows: Annotated[int, msgspec.Meta(ge=1, le=2**53)] = FEW_ROWS
    silent: Literal["predictions", "labels"] | None = None
    patience: Any = msgspec.field(name="for", default=0.0)

    @property
    def subject(self) -> str:
        """What it watches."""
        return self.silent or f"{self.metric} {self.window} {self.segment or ''}"

    def reading(self, window: Window) -> tuple[float | None, Ends]:
        """The metric and its interval, in one window of a snapshot."""
        return window.metrics[str(self.metric)], window.intervals.get(str(self.metric))

    def judge(self, window: Window) -> Evidence:
        """``doubtful`` means that the value is past the limit and some of its interval is not;
        ``scarce``, that the interval spans the limit for want of rows of one class."""
        value, interval = self.reading(window)
        lacks_interval = interval is None and self.metric in window.intervals
        if value is None or lacks_interval or window.n < self.min_rows:
            return "no_data"
        low, high = interval or (value, value)
        least = -math.inf if self.below is None else self.below
        most = math.inf if self.above is None else self.above
        rare = any(finding.code.startswith("few_") for finding in window.findings)
        rare = rare and TRAITS[str(self.metric)].needs_both_classes
        if rare and not (interval and (high < least or low > most or least <= low <= high <= most)):
            return "scarce"
        if high < least or low > most:
            return "bad"
        return "good" if least <= value <= most else "doubtful"


def check_rules(
    given: Iterable[object], task: str, windows: Mapping[str, str], segments: Sequence[str]
) -> tuple[Rule, ...]:
    """Rules with their windows filled in and ``for`` in seconds. ``windows`` gives their kinds."""
    rules: dict[str, Rule] = {}
    for at, fields in enumerate(given, 1):
        name = None
        fields = msgspec.to_builtins(fields) if isinstance(fields, Rule) else fields
        if isinstance(fields, Mapping):
            name = fields.get("name")
            fields = {k: v.item() if isinstance(v, np.number) else v for k, v in fields.items()}
        try:
            rule = _completed(msgspec.convert(fields, Rule), task, windows, segments)
            if rules.setdefault(rule.name, rule) is not rule:
                raise ValueError("another alert has this name")
        except ValueError as error:
            raise ValueError(f"alert {shown(name) if name else at}: {error}") from None
    return tuple(rules.values())


def _completed(rule: Rule, task: str, windows: Mapping[str, str], segments: Sequence[str]) -> Rule:
    check_name("name", rule.name)
    if rule.model is not None:
        check_name("model", rule.model)
    at_once = rule.patience == timedelta(0) or re.fullmatch(r"0[0.]* ?[smhd]?", str(rule.patience))
    patience = 0.0 if at_once else parse_duration(rule.patience, "`for`")
    if rule.silent:
        if rule != Rule(rule.name, model=rule.model, silent=rule.silent, patience=rule.patience):
            raise ValueError("with `silent`, only `for` and `model` apply")
        if at_once:
            raise ValueError("`silent` needs `for`, the silence that is too long")
        return msgspec.structs.replace(rule, patience=patience)

    names = [metric.name for metric in METRICS[task]]
    if rule.metric is None:
        raise ValueError("give `metric`, or `silent` for events that must not stop coming")
    if rule.metric not in names:
        raise ValueError(f"metric is {shown(rule.metric)}: expected one of {', '.join(names)}")
    limits = [limit for limit in (rule.below, rule.above) if limit is not None]
    if not limits or not all(map(math.isfinite, limits)) or limits != sorted(limits):
        raise ValueError("give a number as `below` or `above`, or both with `below` the smaller")
    if limits[-1] > TRAITS[rule.metric].highest:
        raise ValueError(f"the limit is {limits[-1]:g}, and {rule.metric} is a fraction of 1")
    settled = next((name for name, kind in windows.items() if kind == "settled"), None)
    window = settled if rule.window is None else str(rule.window)
    if window is None:
        raise ValueError("give `window`, as the stream has no settled window to use by default")
    if window not in windows:
        raise ValueError(f"window is {shown(window)}: expected one of {', '.join(windows)}")
    if windows[window] == "count" and int(window) < rule.min_rows:
        raise ValueError(f"window {window} never holds `min_rows`, which is {rule.min_rows:,}")
    if rule.segment is not None and rule.segment not in segments:
        raise ValueError(f"segment is {shown(rule.segment)}: add that tag to `segments`")
    return msgspec.structs.replace(rule, window=window, patience=patience)
