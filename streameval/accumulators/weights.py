"""The total weight of an accumulator's rows, whatever its task."""

from typing import Any


def of_all(rows: Any) -> float:
    if rows.task == "multiclass":
        return float(rows._sizes()[0, :2].sum())
    return float(rows._weights()[0] if rows.task == "regression" else sum(rows._weights()))


def of_scored(rows: Any) -> float:
    """Of a classifier's rows that have a score."""
    if rows.task == "binary":
        return float(rows._ranking().negatives + rows._ranking().positives)
    return float(rows._top()[1])
