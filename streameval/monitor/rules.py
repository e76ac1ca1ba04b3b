"""Alert rules, checked, and what each makes of one window."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from statistics import NormalDist
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.state.intervals import wilson
from streameval.accumulators.catalogue import ESTIMATED, METRICS, OF_PREDICTIONS, TRAITS, Metric
from streameval.accumulators.findings import FEW_ROWS
from streameval.monitor.snapshot import Ends, Window
from streameval.windows.durations import parse_duration

Evidence = Literal["bad", "doubtful", "good", "scarce", "no_data"]
Spread = Callable[[str, float], list[float]]

_OF_PREDICTIONS = {each.name: each for figures in OF_PREDICTIONS.values() for each in figures}


class Reading(NamedTuple):
    """``doubtful`` means that the value is past the limit and some of its interval is not;
    ``scarce``, that the interval spans the limit for want of rows of one class."""

    evidence: Evidence
    value: float | None
    interval: Ends
    limit: float | None = None
    """That of drift, which is not the rule's to set."""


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
    estimate: bool = False

    @property
    def subject(self) -> str:
        """What it watches."""
        return (
            self.silent or f"{self.metric} {self.window} {self.segment or ''}" + "~" * self.estimate
        )

    @property
    def needs_labels(self) -> bool:
        """Whether it reads a metric as measured."""
        return not self.estimate and self.metric not in _OF_PREDICTIONS

    @property
    def limits(self) -> tuple[float, float]:
        return (
            -math.inf if self.below is None else self.below,
            math.inf if self.above is None else self.above,
        )

    def rows_in(self, window: Window) -> int:
        return window.n if self.needs_labels else window.predictions.n if window.predictions else 0

    def read(self, window: Window, segments: int = 1, spread: Spread | None = None) -> Reading:
        """``segments`` is the number of those that the rule watches. ``spread`` gives the interval
        of a figure of the predictions."""
        name = str(self.metric)
        metric, value, interval = _OF_PREDICTIONS.get(name) or TRAITS[name], None, None
        if self.needs_labels:
            value, interval = window.metrics[name], window.intervals.get(name)
        elif self.estimate:
            value, interval = _estimated(name, window)
        elif name == "drift" and window.drift and self.rows_in(window) >= self.min_rows:
            # The limit is passed by chance once in a hundred, and its margin for that grows about
            # as the logarithm of the tries.
            value, limit = window.drift.value, window.drift.limit * (1 + math.log(segments) / 7)
            evidence: Evidence = (
                "bad" if value > limit else "doubtful" if value > limit / 2 else "good"
            )
            return Reading(evidence, value, None, limit)
        elif spread and (value := getattr(window.predictions, name, None)) is not None:
            interval = spread(name, value)
        if value is None or interval is None or self.rows_in(window) < self.min_rows:
            return Reading("no_data", value, interval)
        low, high = interval = _widened(value, interval, segments, metric)
        least, most = self.limits
        rare = metric.needs_both_classes and any(x.code.startswith("few_") for x in window.findings)
        rare = rare and self.needs_labels
        if high < least or low > most:
            return Reading("bad", value, interval)
        if rare and not least <= low <= high <= most:
            return Reading("scarce", value, interval)
        return Reading("good" if least <= value <= most else "doubtful", value, interval)


def _estimated(name: str, window: Window) -> tuple[float | None, Ends]:
    """An estimate's interval is for what the window will settle at, which is itself a sample."""
    estimate, predictions = window.estimate, window.predictions
    if not (estimate and predictions and (ends := estimate.intervals[name])):
        return None, None
    value, precision, recall = (
        estimate.metrics[each] or 0.0 for each in (name, "precision", "recall")
    )
    called = predictions.n * (predictions.positive_rate or 0.0)
    actual = called * precision / recall if recall else min(called, predictions.n - called)
    rows = {
        "accuracy": predictions.n,
        "precision": called,
        "recall": actual,
        "f1": (called + actual) / 2,
        "auc": min(actual, predictions.n - actual),
    }
    low, high = wilson(value, max(rows[name], 1))
    low, high = (math.hypot(a - value, b - value) for a, b in zip(ends, (low, high), strict=True))
    return value, [max(value - low, 0), min(value + high, 1)]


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
    given: Iterable[object],
    task: str,
    windows: Mapping[str, str],
    segments: Sequence[str],
    settles_all: bool,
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
            rule = _completed(msgspec.convert(fields, Rule), task, windows, segments, settles_all)
            if rules.setdefault(rule.name, rule) is not rule:
                raise ValueError("another alert has this name")
        except ValueError as error:
            raise ValueError(f"alert {shown(name) if name else at}: {error}") from None
    return tuple(rules.values())


def _completed(
    rule: Rule, task: str, windows: Mapping[str, str], segments: Sequence[str], settles_all: bool
) -> Rule:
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

    names = {metric.name: metric for metric in METRICS[task] + OF_PREDICTIONS[task]}
    if rule.metric is None:
        raise ValueError("give `metric`, or `silent` for events that must not stop coming")
    if rule.metric not in names:
        raise ValueError(f"metric is {shown(rule.metric)}: expected one of {', '.join(names)}")
    limits = [limit for limit in (rule.below, rule.above) if limit is not None]
    if rule.metric == "drift":
        if limits:
            raise ValueError("drift has a limit of its own: leave out `below` and `above`")
    elif not limits or not all(map(math.isfinite, limits)) or limits != sorted(limits):
        raise ValueError("give a number as `below` or `above`, or both with `below` the smaller")
    elif limits[-1] > names[rule.metric].highest:
        raise ValueError(f"the limit is {limits[-1]:g}, and {rule.metric} is a fraction of 1")
    if rule.estimate and (task != "binary" or rule.metric not in ESTIMATED or rule.segment):
        raise ValueError(
            f"there are estimates of a binary model's {', '.join(ESTIMATED)}, and none by segment"
        )
    # With a default label all windows are settled ones, whose outlook is of the latest span.
    kind = "settled" if rule.needs_labels or settles_all else "time"
    usual = next((name for name in windows if windows[name] == kind), None)
    window = usual if rule.window is None else str(rule.window)
    if window is None:
        raise ValueError(f"give `window`, as the stream has no {kind} window to use by default")
    fitting = {kind} if rule.estimate else {"time", "settled"}
    if not rule.needs_labels and windows.get(window, kind) not in fitting:
        raise ValueError(f"window is {shown(window)}: this needs a time window, such as 1h")
    if window not in windows:
        raise ValueError(f"window is {shown(window)}: expected one of {', '.join(windows)}")
    if windows[window] == "count" and int(window) < rule.min_rows:
        raise ValueError(f"window {window} never holds `min_rows`, which is {rule.min_rows:,}")
    if rule.segment is not None and rule.segment not in segments:
        raise ValueError(f"segment is {shown(rule.segment)}: add that tag to `segments`")
    return msgspec.structs.replace(rule, window=window, patience=patience)
