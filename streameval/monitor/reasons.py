"""Why an alert is in its state, in one or two sentences."""

import math
from typing import NamedTuple

from streameval._kernels.windows.sets import WindowSet
from streameval.accumulators import BinaryMetrics
from streameval.accumulators.findings import FEW_ROWS
from streameval.monitor.gaps import Gap
from streameval.monitor.rules import Reading, Rule
from streameval.monitor.settings import WindowSpec
from streameval.monitor.snapshot import State, Window
from streameval.monitor.windows import total_of
from streameval.windows.calendar import DAY
from streameval.windows.durations import elapsed, parse_duration

_WITHHELD = {True: "estimate_withheld", False: "drift_unknown"}
_LENGTHS = "5m", "15m", "1h", "2h", "6h", "12h", "1d", "2d", "7d", "14d", "30d", "90d"


class Seen(NamedTuple):
    """What a rule has read of one model or segment."""

    spec: WindowSpec
    windows: WindowSet
    window: Window
    reading: Reading
    segments: int
    gap: Gap | None


def explain_silence(rule: Rule, seconds: float) -> str:
    return f"There have been no {rule.silent} for {elapsed(seconds)}."


def explain(rule: Rule, seen: Seen, state: State, lasted: float) -> str:
    evidence, value, interval, most = seen.reading
    if most is not None:
        how = "unlike" if evidence == "bad" else "like" if state != "firing" else "not yet back to"
        figures = f"drift is {value:.2g}, and its limit {most:.2g}"
        return f"The predictions are {how} the usual ones: {figures}."
    if evidence == "no_data" or value is None or interval is None:
        rows = rule.rows_in(seen.window)
        lack = f"The window has {rows:,} of the {rule.min_rows:,} rows that it needs"
        lack = lack if rows < rule.min_rows else f"{rule.metric} is undefined on the window's rows"
        whys = (x.text for x in seen.window.findings if x.code == _WITHHELD.get(rule.estimate))
        if not rule.needs_labels and rows >= rule.min_rows:
            lack = next(whys, f"{rule.metric} is not known yet.")[:-1]
        if seen.gap == "biased":
            lack = "More of the window's labels are missing than usual, and mostly of one class"
        if state == "firing":
            return f"{lack}, so the alert keeps firing until there is data again."
        return f"{lack}.{_advice(rule, seen) if state == 'no_data' and lasted >= DAY else ''}"
    least, most = rule.limits
    limit = f"below {least:g}" if value < least else f"above {most:g}"
    told = f"{rule.metric} is {'estimated at ' * rule.estimate}{value:.4g}"
    ends = f"its interval ({interval[0]:.3g} to {interval[1]:.3g}"
    ends += f", allowing for {seen.segments:,} segments)" if seen.segments > 1 else ")"
    if evidence == "scarce":
        advice = _advice(rule, seen) if state == "no_data" and lasted >= DAY else ""
        return f"{told}, but one class has so few rows that {ends} spans the limit.{advice}"
    if evidence == "doubtful":
        doubt = "it has not yet come back" if state == "firing" else "that may be chance"
        return f"{told}, {limit}, and {ends} spans the limit: {doubt}."
    told += f", and all of {ends} is {limit}" if evidence == "bad" else ", within the limit"
    is_turning = (evidence == "bad") != (state == "firing")
    return f"{told}, but not yet for {elapsed(rule.patience)}." if is_turning else f"{told}."


def _advice(rule: Rule, seen: Seen) -> str:
    """Names a window that would have half as many rows again as are needed."""
    needed, rows = float(rule.min_rows), total_of(seen.windows).rows
    if isinstance(rows, BinaryMetrics) and seen.reading.evidence == "scarce":
        needed = max(needed, FEW_ROWS / max(1 - rows.baseline_accuracy, 1e-9))
    if not rule.needs_labels:
        return ""
    if seen.spec.kind == "count":
        enough = float(f"{1.5 * needed:.1g}")
        return f" A window of {enough:.0f} would have enough." * (enough > seen.spec.size)
    # Newer periods may still be waiting for their labels.
    periods = [(at, each.rows.n) for at, each in seen.windows.by_time[1]._in_order() if each.rows.n]
    recent = [(at, n) for at, n in periods if at > periods[-1][0] - 7 * DAY]
    if not recent or seen.spec.kind == "all":
        return ""
    rate = sum(n for _, n in recent) / (DAY * math.ceil((recent[-1][0] - recent[0][0] + 1) / DAY))
    for name in _LENGTHS:
        if (length := parse_duration(name)) > seen.spec.size and rate * length >= 1.5 * needed:
            suffix = ":settled" * (seen.spec.kind == "settled")
            return f" The window {name}{suffix} would have enough."
    return " Not even a window of 90 days would have enough."
