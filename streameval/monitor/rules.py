"""Alert rules, checked, and what each makes of one window."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from statistics import NormalDist
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval.accumulators.catalogue import METRICS, TRAITS, Metric
from streameval.accumulators.findings import FEW_ROWS
from streameval.monitor.snapshot import Ends, Window
from streameval.windows.durations import parse_duration

Evidence = Literal["bad", "doubtful", "good", "scarce", "no_data"]


class Reading(NamedTuple):
    """``doubtful`` means that the value is past the limit and some of its interval is not;
    ``scarce``, that the interval spans the limit for want of rows of one class."""

    evidence: Evidence
    value: float | None
    interval: Ends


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

    @property
    def limits(self) -> tuple[float, float]:
        return (
            -math.inf if self.below is None else self.below,
            math.inf if self.above is None else self.above,
        )

    def read(self, window: Window, segments: int = 1) -> Reading:
        """``segments`` is the number of those that the rule watches."""
        metric = TRAITS[str(self.metric)]
        value, interval = window.metrics[metric.name], window.intervals.get(metric.name)
        if value is None or interval is None or window.n < self.min_rows:
            return Reading("no_data", value, interval)
        low, high = interval = _widened(value, interval, segments, metric)
        least, most = self.limits
        rare = metric.needs_both_classes and any(x.code.startswith("few_") for x in window.findings)
        if high < least or low > most:
            return Reading("bad", value, interval)
        if rare and not least <= low <= high <= most:
            return Reading("scarce", value, interval)
        return Reading("good" if least <= value <= most else "doubtful", value, interval)


def _widened(value: float, interval: list[float], segments: int, metric: Metric) -> list[float]:
    """An interval that so many segments together miss no more often than one would (Bonferroni).
    It is stretched on a scale where the metric's spread does not depend on its value."""
    if segments < 2 or metric.is_fact:
        return interval
    factor = NormalDist().inv_cdf(0.025 / segments) / NormalDist().inv_cdf(0.025)
    if metric.lowest == 0 and metric.highest == 1:
        middle, *ends = (math.asin(math.sqrt(min(max(x, 0), 1))) for x in (value, *interval))
        angles = (middle + factor * (end - middle) for end in ends)
        low, high = (math.sin(min(max(angle, 0), math.pi / 2)) ** 2 for angle in angles)
    elif metric.lowest == 0 and value > 0:
        low, high = (value * min(end / value, 1e30) ** factor for end in interval)
    else:
        low, high = (value + factor * (end - value) for end in interval)
    return [max(min(low, interval[0]), metric.lowest), min(max(high, interval[1]), metric.highest)]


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
