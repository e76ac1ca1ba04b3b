"""The one table of metrics and their traits. Every list of them is taken from here."""

import math
from functools import partial
from typing import Literal, NamedTuple, get_args

Task = Literal["binary", "multiclass", "regression"]
TASKS: tuple[Task, ...] = get_args(Task)


class Metric(NamedTuple):
    name: str
    text: str
    better: Literal["higher", "lower"] | None = "higher"
    headline: bool = False
    """One of the few that a compact view shows."""
    lowest: float = 0.0
    highest: float = 1.0
    source: Literal["counts", "scores", "histogram"] = "counts"
    """What it is read off. Those of ``scores`` and the ``histogram`` cover only rows with one."""
    bound: str | None = None
    """The metric that bounds its error."""
    needs_both_classes: bool = True
    """Whether it says nothing while one class of a binary task has next to no rows."""
    is_fact: bool = False
    """Whether it only describes the rows counted, and estimates nothing."""


_of_any_rows = partial(Metric, needs_both_classes=False)
_weight = partial(_of_any_rows, better=None, highest=math.inf, is_fact=True)
_loss = partial(_of_any_rows, better="lower", source="scores")
_ranked = partial(Metric, source="histogram")
_bound = partial(_ranked, better=None, is_fact=True)
_auc = partial(_ranked, bound="auc_error")
_error = partial(Metric, better="lower", highest=math.inf)
_share = partial(Metric, lowest=-math.inf)

_ACCURACY = _of_any_rows("accuracy", "Share of rows decided rightly", headline=True)
_BALANCED = Metric("balanced_accuracy", "Mean recall of the classes that have rows")
_MCC = Metric("mcc", "Matthews correlation between label and decision", lowest=-1)
_KAPPA = Metric("kappa", "Cohen's agreement beyond chance", lowest=-1)
_BASELINE = Metric("baseline_accuracy", "Accuracy of always answering the commonest class", None)
_AUC_ERROR = _bound("auc_error", "Farthest that the exact AUC can lie from the one given")
_LOG_LOSS = _loss(
    "log_loss", "Mean negative log probability of the true class", headline=True, highest=math.inf
)

_AVERAGES = {
    "macro": "averaged over classes",
    "micro": "over all rows together",
    "weighted": "averaged over classes by their weight",
}

METRICS: dict[str, tuple[Metric, ...]] = {
    "binary": (
        _weight("tp", "Weight of positives decided positive"),
        _weight("fp", "Weight of negatives decided positive"),
        _weight("tn", "Weight of negatives decided negative"),
        _weight("fn", "Weight of positives decided negative"),
        _ACCURACY,
        _BALANCED,
        Metric("precision", "Share of positive decisions that were right", headline=True),
        Metric("recall", "Share of positives that were found", headline=True),
        Metric("specificity", "Share of negatives that were cleared"),
        Metric("npv", "Share of negative decisions that were right"),
        Metric("fpr", "Share of negatives decided positive", "lower"),
        Metric("fnr", "Share of positives that were missed", "lower"),
        Metric("f1", "Harmonic mean of precision and recall", headline=True),
        Metric("jaccard", "Overlap of the positives with the positive decisions"),
        _MCC,
        _KAPPA,
        _of_any_rows("prevalence", "Share of rows that are positive", None),
        _BASELINE,
        _auc("auc", "Chance that a positive outscores a negative", headline=True),
        _AUC_ERROR,
        _ranked(
            "average_precision",
            "Precision averaged over every step in recall",
            bound="average_precision_error",
        ),
        _bound("average_precision_error", "Farthest that its exact value can lie from that"),
        _ranked("ks", "Widest gap between the score distributions of the two classes"),
        _LOG_LOSS,
        _loss("brier", "Mean squared error of the probability"),
    ),
    "multiclass": (
        _ACCURACY,
        _BALANCED,
        _MCC,
        _KAPPA,
        _BASELINE,
        *(
            Metric(f"{name}_{average}", f"{title} {words}", headline=average == "macro")
            for name, title in (("precision", "Precision"), ("recall", "Recall"), ("f1", "F1"))
            for average, words in _AVERAGES.items()
        ),
        _auc("auc_macro", f"One-vs-rest AUC {_AVERAGES['macro']}", headline=True),
        _auc("auc_weighted", f"One-vs-rest AUC {_AVERAGES['weighted']}"),
        _AUC_ERROR,
        _LOG_LOSS,
    ),
    "regression": (
        _error("mae", "Mean absolute error", headline=True),
        _error("mse", "Mean squared error"),
        _error("rmse", "Root mean squared error", headline=True),
        _share("r2", "Share of the target's variance that the model accounts for", headline=True),
        _share("explained_variance", "The same share, forgiving a constant bias"),
        _error(
            "bias", "Mean of prediction less target", better=None, lowest=-math.inf, headline=True
        ),
        _error("mape", "Mean absolute error as a fraction of each non-zero target"),
        _error("wape", "Total absolute error as a fraction of the targets' total", headline=True),
        _error("median_ae", "Absolute error that half of the rows stay within"),
        _error("p90_ae", "Absolute error that 90% of the rows stay within"),
        _error("p99_ae", "Absolute error that 99% of the rows stay within"),
    ),
}

TRAITS = {metric.name: metric for metrics in METRICS.values() for metric in metrics}
"""Each metric by its name, which means the same in every task."""

_of_predictions = partial(_of_any_rows, better=None, lowest=-math.inf, highest=math.inf)
_MEAN_SCORE = _of_predictions("mean_score", "Mean score; for multiclass, of the likeliest class")
_DRIFT = _weight("drift", "How unlike the usual ones the predictions are", better="lower")

OF_PREDICTIONS: dict[str, tuple[Metric, ...]] = {
    "binary": (
        _MEAN_SCORE,
        _of_any_rows("positive_rate", "Share of predictions decided positive", None),
        _DRIFT,
    ),
    "multiclass": (_MEAN_SCORE, _DRIFT),
    "regression": (_of_predictions("mean_prediction", "Mean of the predictions"), _DRIFT),
}
"""The figures that need no label."""

ESTIMATED = "accuracy", "precision", "recall", "f1", "auc"
"""The metrics of a binary task that are estimated before all the labels are in."""
