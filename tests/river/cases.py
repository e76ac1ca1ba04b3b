"""Every metric, with rows to feed it and scikit-learn's value for them."""

import random
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn import metrics as sk

from streameval.river import metrics

ANIMALS = ["cat", "dog", "eel", "owl"]


@cache
def rows_of(kind, count=120):
    """(y_true, y_pred, weight) of each row."""
    rng = random.Random(kind)

    def row():
        positive, animal, target = rng.random() < 0.4, rng.choice(ANIMALS), rng.uniform(1, 9)
        score = round(rng.betavariate(2 + positive, 3 - positive), 2) * 0.98 + 0.01
        odds = [rng.random() + (name == animal) / 2 for name in ANIMALS]
        return {
            "binary": (positive, score > 0.5),
            "multiclass": (animal, ANIMALS[np.argmax(odds)]),
            "score": (positive, {False: 1 - score, True: score}),
            "scores": (animal, {n: o / sum(odds) for n, o in zip(ANIMALS, odds, strict=True)}),
            "value": (target, target + rng.uniform(-1, 2)),
        }[kind]

    return [(*row(), rng.choice([0.1, 0.25, 1.0, 3.0])) for _ in range(count)]


class Case(NamedTuple):
    name: str
    kind: str
    oracle: object

    def make(self, module=metrics):
        return getattr(module, self.name)(**({"beta": 0.3} if "FBeta" in self.name else {}))

    def rows(self, weighted=True):
        weighted = weighted and self.make().works_with_weights
        return [(y, p, w if weighted else 1.0) for y, p, w in rows_of(self.kind)]

    def expected(self, rows):
        y_true, y_pred, weights = map(list, zip(*rows, strict=True))
        if self.kind == "score":
            y_pred = [scores[True] for scores in y_pred]
        if self.kind == "scores":
            y_pred = [list(scores.values()) for scores in y_pred]
        return self.oracle(y_true, y_pred, sample_weight=weights)


def fed(metric, rows):
    for row in rows:
        metric.update(*row)
    return metric


def smape(y_true, y_pred, sample_weight):
    shares = [2 * abs(y - p) / (abs(y) + abs(p)) for y, p in zip(y_true, y_pred, strict=True)]
    return 100 * np.average(shares, weights=sample_weight)


RATES = {
    "Precision": sk.precision_score,
    "Recall": sk.recall_score,
    "F1": sk.f1_score,
    "FBeta": partial(sk.fbeta_score, beta=0.3),
    "Jaccard": sk.jaccard_score,
}
CASES = [
    *(Case(name, "binary", oracle) for name, oracle in RATES.items()),
    *(
        Case(kind + name, "multiclass", partial(oracle, average=kind.lower()))
        for kind in ("Macro", "Micro", "Weighted")
        for name, oracle in RATES.items()
    ),
    Case("Specificity", "binary", partial(sk.recall_score, pos_label=False)),
    Case("MCC", "binary", sk.matthews_corrcoef),
    Case("Accuracy", "multiclass", sk.accuracy_score),
    Case("BalancedAccuracy", "multiclass", sk.balanced_accuracy_score),
    Case("CohenKappa", "multiclass", sk.cohen_kappa_score),
    Case(
        "GeometricMean", "multiclass", lambda *a, **k: gmean(sk.recall_score(*a, **k, average=None))
    ),
    Case("LogLoss", "score", sk.log_loss),
    Case("CrossEntropy", "scores", sk.log_loss),
    Case("ROCAUC", "score", sk.roc_auc_score),
    Case("RollingROCAUC", "score", sk.roc_auc_score),
    Case("AveragePrecision", "score", sk.average_precision_score),
    Case("RollingPRAUC", "score", sk.average_precision_score),
    Case("MAE", "value", sk.mean_absolute_error),
    Case("MSE", "value", sk.mean_squared_error),
    Case("RMSE", "value", sk.root_mean_squared_error),
    Case("RMSLE", "value", sk.root_mean_squared_log_error),
    Case("MAPE", "value", lambda *a, **k: 100 * sk.mean_absolute_percentage_error(*a, **k)),
    Case("SMAPE", "value", smape),
    Case("R2", "value", sk.r2_score),
]
