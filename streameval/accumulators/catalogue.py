"""The one table of metrics. Summaries, snapshots and views all take their lists from it."""

from typing import Literal, NamedTuple, get_args

Task = Literal["binary", "multiclass", "regression"]
TASKS: tuple[Task, ...] = get_args(Task)


class Metric(NamedTuple):
    name: str
    text: str
    better: Literal["higher", "lower"] | None = "higher"
    headline: bool = False
    """One of the few that a compact view shows."""


_ACCURACY = Metric("accuracy", "Share of rows decided rightly", headline=True)
_BALANCED = Metric("balanced_accuracy", "Mean recall of the classes that have rows")
_MCC = Metric("mcc", "Matthews correlation between label and decision")
_KAPPA = Metric("kappa", "Cohen's agreement beyond chance")
_BASELINE = Metric("baseline_accuracy", "Accuracy of always answering the commonest class", None)
_AUC_ERROR = Metric("auc_error", "Farthest that the exact AUC can lie from the one given", None)
_LOG_LOSS = Metric("log_loss", "Mean negative log probability of the true class", "lower", True)

_AVERAGES = {
    "macro": "averaged over classes",
    "micro": "over all rows together",
    "weighted": "averaged over classes by their weight",
}

METRICS: dict[str, tuple[Metric, ...]] = {
    "binary": (
        Metric("tp", "Weight of positives decided positive", None),
        Metric("fp", "Weight of negatives decided positive", None),
        Metric("tn", "Weight of negatives decided negative", None),
        Metric("fn", "Weight of positives decided negative", None),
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
        Metric("prevalence", "Share of rows that are positive", None),
        _BASELINE,
        Metric("auc", "Chance that a positive outscores a negative", headline=True),
        _AUC_ERROR,
        Metric("average_precision", "Precision averaged over every step in recall"),
        Metric("average_precision_error", "Farthest that its exact value can lie from that", None),
        Metric("ks", "Widest gap between the score distributions of the two classes"),
        _LOG_LOSS,
        Metric("brier", "Mean squared error of the probability", "lower"),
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
        Metric("auc_macro", f"One-vs-rest AUC {_AVERAGES['macro']}", headline=True),
        Metric("auc_weighted", f"One-vs-rest AUC {_AVERAGES['weighted']}"),
        _AUC_ERROR,
        _LOG_LOSS,
    ),
    "regression": (
        Metric("mae", "Mean absolute error", "lower", True),
        Metric("mse", "Mean squared error", "lower"),
        Metric("rmse", "Root mean squared error", "lower", True),
        Metric("r2", "Share of the target's variance that the model accounts for", headline=True),
        Metric("explained_variance", "The same share, forgiving a constant bias"),
        Metric("bias", "Mean of prediction less target", None, True),
        Metric("mape", "Mean absolute error as a fraction of each non-zero target", "lower", True),
    ),
}

BOUNDS = {
    **dict.fromkeys(("auc", "auc_macro", "auc_weighted"), "auc_error"),
    "average_precision": "average_precision_error",
}
"""The metric that bounds the error of each that has a bound."""
RANKED = frozenset({*BOUNDS, *BOUNDS.values(), "ks", "ece"})
"""The properties that are read off the score histogram."""
