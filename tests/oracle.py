"""What every metric should read, from scikit-learn or from exact arithmetic."""

import math
from bisect import bisect_left, bisect_right
from fractions import Fraction
from functools import partial
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
from sklearn import metrics as sk

from tests.rows import CLASSES, columns_of


def _of_decisions(metric, **options):
    return lambda d: metric(d.y_true, d.y_pred, sample_weight=d.weight, **options)


def _of_scores(metric, **options):
    return lambda d: metric(d.y_true, d.y_score, sample_weight=d.weight, **options)


def _cell(true, predicted):
    return lambda d: _of_decisions(sk.confusion_matrix)(d)[true, predicted]


def _ks(d):
    fpr, tpr, _ = _of_scores(sk.roc_curve)(d)
    return np.abs(tpr - fpr).max()


def _mape(d):
    kept = d.y_true != 0
    return sk.mean_absolute_percentage_error(
        d.y_true[kept], d.y_pred[kept], sample_weight=d.weight[kept]
    )


def exact_quantile(sizes, weights, share):
    """The least size up to which the rows have that share of the weight; halfway to the next, if
    they have just that. With equal weights it is numpy's ``averaged_inverted_cdf``."""
    pairs = sorted(
        (size, Fraction(w)) for size, w in zip(sizes, map(float, weights), strict=True) if w
    )
    so_far = list(accumulate(weight for _, weight in pairs))
    goal = Fraction(str(share)) * so_far[-1]
    ends = bisect_left(so_far, goal), min(bisect_right(so_far, goal), len(pairs) - 1)
    return sum(pairs[at][0] for at in ends) / 2


def _error_quantile(share):
    """Of the errors as the bins have them: rounded to 7 bits."""

    def read(d):
        fractions, exponents = np.frexp(np.abs(d.y_pred - d.y_true))
        sizes = np.ldexp(np.floor(fractions * 128 + 0.5), exponents - 7)
        return exact_quantile(sizes, d.weight, share)

    return read


_CLASSIFICATION = {
    "accuracy": _of_decisions(sk.accuracy_score),
    "balanced_accuracy": _of_decisions(sk.balanced_accuracy_score),
    "mcc": _of_decisions(sk.matthews_corrcoef),
    "kappa": _of_decisions(sk.cohen_kappa_score),
    "baseline_accuracy": lambda d: np.bincount(d.y_true, d.weight).max() / d.weight.sum(),
    "log_loss": _of_scores(sk.log_loss),
    "auc_error": lambda d: 0.0,
}
_AVERAGED = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
_one_vs_rest = partial(_of_scores, sk.roc_auc_score, multi_class="ovr")

ORACLE = {
    "binary": {
        **_CLASSIFICATION,
        **{name: _of_decisions(metric) for name, metric in _AVERAGED.items()},
        "tp": _cell(1, 1),
        "fp": _cell(0, 1),
        "tn": _cell(0, 0),
        "fn": _cell(1, 0),
        "specificity": _of_decisions(sk.recall_score, pos_label=0),
        "npv": _of_decisions(sk.precision_score, pos_label=0),
        "fpr": lambda d: 1 - _of_decisions(sk.recall_score, pos_label=0)(d),
        "fnr": lambda d: 1 - _of_decisions(sk.recall_score)(d),
        "jaccard": _of_decisions(sk.jaccard_score),
        "prevalence": lambda d: np.average(d.y_true, weights=d.weight),
        "auc": _of_scores(sk.roc_auc_score),
        "average_precision": _of_scores(sk.average_precision_score),
        "average_precision_error": lambda d: 0.0,
        "ks": _ks,
        "brier": _of_scores(sk.brier_score_loss),
    },
    "multiclass": {
        **_CLASSIFICATION,
        **{
            f"{name}_{average}": _of_decisions(metric, average=average, zero_division=0)
            for name, metric in _AVERAGED.items()
            for average in ("macro", "micro", "weighted")
        },
        "auc_macro": _one_vs_rest(average="macro"),
        "auc_weighted": _one_vs_rest(average="weighted"),
    },
    "regression": {
        "mae": _of_decisions(sk.mean_absolute_error),
        "mse": _of_decisions(sk.mean_squared_error),
        "rmse": _of_decisions(sk.root_mean_squared_error),
        "r2": _of_decisions(sk.r2_score),
        "explained_variance": _of_decisions(sk.explained_variance_score),
        "bias": lambda d: np.average(d.y_pred - d.y_true, weights=d.weight),
        "mape": _mape,
        "wape": lambda d: (
            _of_decisions(sk.mean_absolute_error)(d) / np.average(abs(d.y_true), weights=d.weight)
        ),
        "median_ae": _error_quantile(0.5),
        "p90_ae": _error_quantile(0.9),
        "p99_ae": _error_quantile(0.99),
    },
}

RANKING = {
    *("auc", "auc_error", "auc_macro", "auc_weighted"),
    *("average_precision", "average_precision_error", "ks"),
}
"""The metrics that are read off a score histogram."""


def arrays_of(task, rows):
    """Rows as scikit-learn takes them: every decision made and every weight given."""
    columns = columns_of(rows)
    if task == "multiclass":
        columns["y_score"] = [[row.get(c, 0.0) for c in CLASSES] for row in columns["y_score"]]
    data = {name: np.array(column) for name, column in columns.items()}
    data.setdefault("weight", np.ones(len(rows)))
    if "y_pred" not in data:
        scores = data["y_score"]
        data["y_pred"] = (scores >= 0.5).astype(int) if task == "binary" else scores.argmax(axis=1)
    return SimpleNamespace(**data)


def expected_summary(task, rows):
    data = arrays_of(task, rows)
    return {name: float(metric(data)) for name, metric in ORACLE[task].items()}


def pairwise_auc(rows):
    """AUC by its definition, over the binary rows that have a score."""
    negatives, positives = (
        [
            (row["y_score"], Fraction(row.get("weight", 1)))
            for row in rows
            if row["y_true"] == label and "y_score" in row
        ]
        for label in (0, 1)
    )
    pairs = [
        (Fraction(1 + (p > n) - (p < n), 2), v * w) for p, v in positives for n, w in negatives
    ]
    total = sum(weight for _, weight in pairs)
    return float(sum(won * weight for won, weight in pairs) / total) if total else math.nan


def assert_within_bound(metrics, exact, name="auc"):
    """The certified bound holds, give or take the rounding of the exact value itself."""
    if math.isnan(exact):
        assert math.isnan(getattr(metrics, name))
    else:
        bound = metrics.auc_error if name.startswith("auc") else getattr(metrics, f"{name}_error")
        assert abs(getattr(metrics, name) - exact) <= bound + 1e-12
