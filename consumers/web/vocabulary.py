"""What the names in a snapshot mean, for the page and for Prometheus."""

from streameval.accumulators import ESTIMATED, FEW_ROWS, METRICS, OF_PREDICTIONS
from streameval.monitor import explainable

from ..store.series import Json

COUNTERS = {
    "predictions": "Predictions taken",
    "labels": "Ids, or events without one, that got a label",
    "pending": "Predictions that are waiting for a label",
    "late_labels": "Labels that came after settle_after",
    "expired": "Predictions whose id timed out without a label",
    "orphan_labels": "Labels that had no prediction after settle_after",
    "unmatched_labels": "Labels whose id left without a prediction",
    "corrected": "Labels that took the place of another",
    "superseded": "Labels that lost to one with a later time",
    "retracted": "Labels that were taken back",
    "ignored": "Rows left out for having the label ignore",
    "backfilled": "Predictions that came over an hour after their time",
    "duplicates": "Events that only repeated an earlier one",
    "defaulted": "Predictions scored with default_label",
    "forgotten": "Scored ids dropped early for max_ids",
    "evicted": "Waiting ids thinned out for max_ids",
    "evicted_unsettled": "Evicted ids that had waited less than settle_after",
}

OUTLOOK = {
    "predictions": "Predictions in the window, with labels or without",
    **{each.name: each.text for figures in OF_PREDICTIONS.values() for each in figures},
    "drift_limit": "The drift past which the predictions are unusual",
    **{f"estimated_{name}": f"An estimate of {name}, before labels" for name in ESTIMATED},
}
"""The figures that a time window has beside its metrics."""


def vocabulary() -> Json:
    metrics = {task: [metric._asdict() for metric in METRICS[task]] for task in METRICS}
    return {
        "metrics": metrics,
        "counters": COUNTERS,
        "outlook": OUTLOOK,
        "explainable": {task: explainable(task) for task in METRICS},
        "few_rows": FEW_ROWS,
    }
