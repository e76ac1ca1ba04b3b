"""Accumulators: row by row beside river, and in batches beside scikit-learn."""

import numpy as np
from sklearn import metrics as sk

from streameval import BinaryMetrics, RegressionMetrics
from tests.benchmarks.harness import Comparison, benchmark, check, race, timed
from tests.benchmarks.peers import river_binary, river_regression
from tests.score_shapes import shaped_scores

ROWS = 200_000
BATCHED_ROWS = 1_000_000
BATCH = 10_000


def regression_values(count):
    rng = np.random.default_rng(0)
    y_true = rng.normal(100, 20, count)
    return y_true, y_true + rng.normal(0, 5, count)


def race_row_by_row(ours, peer, columns):
    first, second = (column.tolist() for column in columns)
    return race(
        lambda: timed(lambda: ours(zip(first, second, strict=True)), ROWS),
        lambda: timed(lambda: peer(zip(first, second, strict=True)), ROWS),
        rounds=5,
    )


def race_in_batches(accumulator, peer, tolerance=1e-9, **columns):
    """The peer gets whole columns in one call, which is its fastest way."""

    def ours():
        metrics = accumulator()
        for start in range(0, BATCHED_ROWS, BATCH):
            metrics.update_many(**{name: c[start : start + BATCH] for name, c in columns.items()})
        check({"n": metrics.n}, {"n": BATCHED_ROWS})
        return metrics.summary()

    return race(
        lambda: timed(ours, BATCHED_ROWS),
        lambda: timed(lambda: peer(*columns.values()), BATCHED_ROWS),
        rounds=9,
        tolerance=tolerance,
    )


@benchmark
def binary_update():
    def ours(pairs):
        metrics = BinaryMetrics()
        for y_true, y_score in pairs:
            metrics.update(y_true, y_score=y_score)
        return metrics.summary()

    rates = race_row_by_row(ours, river_binary, shaped_scores("balanced", ROWS))
    yield Comparison("binary update with a score", "six river metrics", 30, *rates)


@benchmark
def regression_update():
    def ours(pairs):
        metrics = RegressionMetrics()
        for y_true, y_pred in pairs:
            metrics.update(y_true, y_pred)
        return metrics.summary()

    rates = race_row_by_row(ours, river_regression, regression_values(ROWS))
    yield Comparison("regression update", "river MAE, MSE, R2", 8, *rates)


@benchmark
def binary_batches():
    def peer(y_true, y_score):
        return {"auc": sk.roc_auc_score(y_true, y_score)}

    labels, scores = shaped_scores("balanced", BATCHED_ROWS)
    rates = race_in_batches(BinaryMetrics, peer, 1e-5, y_true=labels, y_score=scores)
    yield Comparison("binary update_many, summary", "scikit-learn roc_auc_score", 10, *rates)


@benchmark
def regression_batches():
    def peer(y_true, y_pred):
        return {
            "mae": sk.mean_absolute_error(y_true, y_pred),
            "mse": sk.mean_squared_error(y_true, y_pred),
            "r2": sk.r2_score(y_true, y_pred),
        }

    y_true, y_pred = regression_values(BATCHED_ROWS)
    rates = race_in_batches(RegressionMetrics, peer, y_true=y_true, y_pred=y_pred)
    yield Comparison("regression update_many, summary", "scikit-learn MAE, MSE, R²", 1, *rates)
