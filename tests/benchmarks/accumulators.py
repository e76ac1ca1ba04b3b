"""Accumulators: row by row beside river and an empty call, and in batches beside their peers."""

from functools import partial

import numpy as np
from sklearn import metrics as sk

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics
from tests.benchmarks import torch_peers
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


def race_in_batches(accumulator, whole, in_torch, tolerance, batch=BATCH, rounds=7, **columns):
    """Our rates beside each peer's, by its name. ``whole`` peers get whole columns in one call,
    which is their fastest way."""
    rows = len(columns["y_true"])

    def ours():
        metrics = accumulator()
        for start in range(0, rows, batch):
            metrics.update_many(**{name: c[start : start + batch] for name, c in columns.items()})
        check({"n": metrics.n}, {"n": rows})
        return metrics.summary()

    def against(peer, given, tolerance):
        laps = partial(timed, ours, rows), partial(timed, partial(peer, *given), rows)
        return race(*laps, rounds=rounds, tolerance=tolerance)

    rates = {name: against(peer, columns.values(), tolerance) for name, peer in whole.items()}
    for name, peer in in_torch.items():
        rates[name] = against(peer, torch_peers.tensors(*columns.values()), 1e-4)
    return rates


def beside_the_fastest(work, target, rates):
    peer = max(rates, key=lambda name: np.median(rates[name][1]))
    among = f", the fastest of {len(rates)}" * (len(rates) > 1)
    return Comparison(work, peer + among, target, *rates[peer])


class Empty:
    """The least that a metric written in Python could cost."""

    def update(self, y_true, y_pred=None, weight=1.0, *, y_score=None):
        pass

    def summary(self):
        return {}


def scored_singly(kind, pairs):
    metrics = kind()
    for y_true, y_score in pairs:
        metrics.update(y_true, y_score=y_score)
    return metrics.summary()


def predicted_singly(kind, pairs):
    metrics = kind()
    for y_true, y_pred in pairs:
        metrics.update(y_true, y_pred)
    return metrics.summary()


@benchmark
def binary_update():
    work, columns = "binary update with a score", shaped_scores("balanced", ROWS)
    ours, empty = (partial(scored_singly, kind) for kind in (BinaryMetrics, Empty))
    yield Comparison(work, "six river metrics", 30, *race_row_by_row(ours, river_binary, columns))
    yield Comparison(work, "an empty method", 0.5, *race_row_by_row(ours, empty, columns))


@benchmark
def regression_update():
    work, columns = "regression update", regression_values(ROWS)
    ours, empty = (partial(predicted_singly, kind) for kind in (RegressionMetrics, Empty))
    rates = race_row_by_row(ours, river_regression, columns)
    yield Comparison(work, "river MAE, MSE, R2", 8, *rates)
    yield Comparison(work, "an empty method", 0.5, *race_row_by_row(ours, empty, columns))


@benchmark
def binary_batches():
    def peer(y_true, y_score):
        return {"auc": sk.roc_auc_score(y_true, y_score)}

    work, name = "binary update_many, summary", "scikit-learn roc_auc_score"
    labels, scores = shaped_scores("balanced", BATCHED_ROWS)
    rates = race_in_batches(
        BinaryMetrics, {name: peer}, torch_peers.binary(BATCH), 1e-5, y_true=labels, y_score=scores
    )
    yield Comparison(work, name, 10, *rates.pop(name))
    if rates:
        yield beside_the_fastest(work, 4, rates)


@benchmark
def regression_batches():
    def peer(y_true, y_pred, weight=None):
        given = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weight}
        # Ours is within 1% of this, which is too loose a check for the others.
        sk.median_absolute_error(**given)
        return {
            "mae": sk.mean_absolute_error(**given),
            "mse": sk.mean_squared_error(**given),
            "r2": sk.r2_score(**given),
        }

    rng = np.random.default_rng(1)
    y_true, y_pred = regression_values(BATCHED_ROWS)
    spread = 10 ** rng.uniform(0, 10, BATCHED_ROWS)
    plain = {"y_true": y_true, "y_pred": y_pred}
    name = "scikit-learn MAE, MSE, R², median error"
    for work, columns in {
        "summary": plain,
        "weighted": plain | {"weight": rng.exponential(size=BATCHED_ROWS)},
        "ten orders of magnitude": {"y_true": spread, "y_pred": spread * y_pred / y_true},
    }.items():
        in_torch = torch_peers.regression(BATCH) if columns is plain else {}
        rates = race_in_batches(RegressionMetrics, {name: peer}, in_torch, 1e-9, **columns)
        yield Comparison(f"regression update_many, {work}", name, 3, *rates.pop(name))
        if rates:
            yield beside_the_fastest(f"regression update_many, {work}", 3, rates)


@benchmark
def multiclass_labels():
    """A third of the answers are wrong, and fall on any class."""

    def confusion(y_true, y_pred):
        return {"accuracy": sk.confusion_matrix(y_true, y_pred).trace() / len(y_true)}

    rng = np.random.default_rng(0)
    for classes, target in {10: 3, 100: 3, 1000: 2}.items():
        labels, others = rng.integers(classes, size=(2, BATCHED_ROWS))
        answers = np.where(rng.random(BATCHED_ROWS) < 1 / 3, others, labels)
        in_torch = torch_peers.confusion(BATCH, classes)
        whole = {} if in_torch else {"scikit-learn confusion": confusion}
        ours = partial(MulticlassMetrics, range(classes))
        rates = race_in_batches(ours, whole, in_torch, 1e-9, y_true=labels, y_pred=answers)
        yield beside_the_fastest(f"update_many, labels of {classes:,} classes", target, rates)


def class_probabilities(classes, rows):
    """Labels, and float32 probabilities as a softmax gives them."""
    rng = np.random.default_rng(0)
    labels, logits = rng.integers(classes, size=rows), rng.standard_normal((rows, classes), "f4")
    logits[np.arange(rows), labels] += np.log(classes)
    odds = np.exp(logits)
    return labels, odds / odds.sum(axis=1, keepdims=True)


@benchmark
def multiclass_probabilities():
    def macro_auc(y_true, y_score):
        return {"auc_macro": sk.roc_auc_score(y_true, y_score, multi_class="ovr")}

    for classes, rows, batch in (10, ROWS, BATCH), (100, 100_000, 256), (1000, 50_000, 256):
        labels, scores = class_probabilities(classes, rows)
        in_torch = torch_peers.macro_auc(batch, classes)
        whole = {} if in_torch else {"scikit-learn macro AUC": macro_auc}
        ours = partial(MulticlassMetrics, range(classes))
        rates = race_in_batches(
            ours, whole, in_torch, 1e-4, batch, 3, y_true=labels, y_score=scores
        )
        work = f"update_many, {classes:,} probabilities, batches of {batch:,}"
        yield beside_the_fastest(work, 4, rates)
