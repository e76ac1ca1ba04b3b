"""Which segments account for a metric's change from one period to the next (Kitagawa, 1955).

A segment adds to the change by getting better or worse (``within``), and by growing or shrinking
while it is above or below the whole (``mix``). All the terms add up to the change.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, TypeVar

from streameval._kernels.input.errors import shown
from streameval.accumulators import METRICS
from streameval.accumulators.weights import of_all, of_scored
from streameval.monitor.snapshot import Explains

__all__ = ["Explains", "Share", "check", "explainable", "share_of", "split", "split_each"]

_Period = TypeVar("_Period", float, tuple[float, float])

Share = tuple[float, float]
"""A segment's metric, and the weight that it is a mean over."""


_DENOMINATORS: dict[str, Callable[[Any], float]] = {
    **dict.fromkeys(("accuracy", "prevalence", "mae", "mse", "bias"), of_all),
    **dict.fromkeys(("log_loss", "brier"), of_scored),
    **dict.fromkeys(("recall", "fnr"), lambda rows: rows.tp + rows.fn),
    **dict.fromkeys(("specificity", "fpr"), lambda rows: rows.tn + rows.fp),
    "precision": lambda rows: rows.tp + rows.fp,
    "npv": lambda rows: rows.tn + rows.fn,
    "f1": lambda rows: 2 * rows.tp + rows.fp + rows.fn,
    "jaccard": lambda rows: rows.tp + rows.fp + rows.fn,
}


def explainable(task: str) -> list[str]:
    """The metrics that are ratios of sums."""
    return [metric.name for metric in METRICS[task] if metric.name in _DENOMINATORS]


def check(task: str, metric: object, segment: str | None) -> None:
    if metric not in explainable(task):
        raise ValueError(
            f"explain is {shown(metric)}: expected one of {', '.join(explainable(task))}"
        )
    if segment is None:
        raise ValueError("explain needs segment, the tag whose values are to explain the change")


def share_of(rows: Any, metric: str) -> Share | None:
    value = getattr(rows, metric)
    return (value, _DENOMINATORS[metric](rows)) if value == value else None


def split_each(shares: Mapping[_Period, Mapping[str, Share]]) -> dict[_Period, dict[str, Explains]]:
    """For each period but the first, against the one before."""
    return {b: split(shares[a], shares[b]) for a, b in pairwise(sorted(shares))}


def split(before: Mapping[str, Share], after: Mapping[str, Share]) -> dict[str, Explains]:
    """A segment that only one period has is taken not to have changed, so its part is all mix."""
    totals = [sum(weight for _, weight in each.values()) for each in (before, after)]
    if not all(totals):
        return {}
    wholes = [
        sum(value * weight for value, weight in each.values()) / total
        for each, total in zip((before, after), totals, strict=True)
    ]
    parts = {}
    for name in {**before, **after}:
        old, old_weight = before.get(name) or (after[name][0], 0.0)
        new, new_weight = after.get(name) or (old, 0.0)
        shares = old_weight / totals[0], new_weight / totals[1]
        mix = (shares[1] - shares[0]) * (old + new - sum(wholes)) / 2
        parts[name] = Explains(within=sum(shares) / 2 * (new - old), mix=mix)
    return parts
