"""The forms that input takes, each beside our own time on its plainest form.

A ratio here is of rates, so 0.5× means twice as long.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from river import metrics as theirs
from river import utils

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics, Rolling, TimeRolling
from tests.benchmarks.accumulators import predicted_singly, regression_values, scored_singly
from tests.benchmarks.harness import Comparison, benchmark, race, timed
from tests.score_shapes import shaped_scores

ROWS = 1_000_000
SINGLE_ROWS = 100_000
ANIMALS = [
    "cat",
    "dog",
    "horse",
    "owl",
    "salamander",
    "eel",
    "hippopotamus",
    "ant",
    "butterfly",
    "yak",
]


def rates(ours, plain, rows, tolerance=1e-9):
    laps = partial(timed, ours, rows), partial(timed, plain, rows)
    return race(*laps, rounds=7, tolerance=tolerance)


def in_batches(make, size, **columns):
    """A lap that counts the columns, which are cut up beforehand, and gives their summary."""
    rows = len(columns["y_true"])
    batches = [
        {name: column[start : start + size] for name, column in columns.items()}
        for start in range(0, rows, size)
    ]

    def work():
        metrics = make()
        for batch in batches:
            metrics.update_many(**batch)
        return {name: value for name, value in metrics.summary().items() if value == value}

    return work


@benchmark
def labels():
    rng = np.random.default_rng(0)
    y_true = rng.integers(len(ANIMALS), size=ROWS)
    y_pred = np.where(rng.random(ROWS) < 0.7, y_true, rng.integers(len(ANIMALS), size=ROWS))
    names = np.array(ANIMALS)
    forms = {
        "pandas categories": (lambda x: pd.Series(names[x], dtype="category"), pd.Series, 2),
        "pandas text": (lambda x: pd.Series(names[x]), pd.Series, 3),
        "Arrow dictionaries": (lambda x: pa.array(names[x]).dictionary_encode(), pa.array, 2),
        "Arrow text": (lambda x: pa.array(names[x]), pa.array, 3),
    }
    for form, (named, numbered, longer) in forms.items():
        sides = [
            in_batches(MulticlassMetrics, 50_000, y_true=make(y_true), y_pred=make(y_pred))
            for make in (named, numbered)
        ]
        yield Comparison(f"labels as {form}", "as numbers", 1 / longer, *rates(*sides, ROWS))


@benchmark
def two_columns():
    labels, scores = shaped_scores("balanced", ROWS)
    sides = [
        in_batches(BinaryMetrics, 10_000, y_true=labels, y_score=each)
        for each in (np.column_stack([1 - scores, scores]), scores)
    ]
    yield Comparison("an (n, 2) matrix", "one column", 1 / 1.5, *rates(*sides, ROWS))


@benchmark
def times():
    """All the rows lie within the window, so that both sides count them."""
    labels, scores = shaped_scores("balanced", ROWS)
    y_true, y_pred = regression_values(ROWS)
    in_order = 1.8e9 + np.linspace(0, 3500, ROWS)
    orders = {"in order": in_order, "shuffled": np.random.default_rng(0).permutation(in_order)}
    for kind, columns in {
        BinaryMetrics: {"y_true": labels, "y_score": scores},
        RegressionMetrics: {"y_true": y_true, "y_pred": y_pred},
    }.items():
        for order, ts in orders.items():
            window = in_batches(
                lambda kind=kind: TimeRolling(kind(), "1h"), 10_000, **columns, ts=ts
            )
            both = rates(window, in_batches(kind, 10_000, **columns), ROWS, 1e-5)
            work = f"TimeRolling.update_many, {kind.task}, times {order}"
            yield Comparison(work, "an accumulator", 1 / 3, *both)


def each_task(rows):
    """A kind of accumulator, its loop of single rows, its columns and the second one's name."""
    labels, scores = shaped_scores("balanced", rows)
    classes = np.random.default_rng(0).integers(10, size=(2, rows))
    yield BinaryMetrics, scored_singly, (labels.astype(int), scores), "y_score"
    yield RegressionMetrics, predicted_singly, regression_values(rows), "y_pred"
    yield MulticlassMetrics, predicted_singly, tuple(classes), "y_pred"


def singly(loop, kind, pairs):
    return lambda: {name: value for name, value in loop(kind, pairs).items() if value == value}


@benchmark
def numpy_scalars():
    for kind, loop, columns, _ in each_task(SINGLE_ROWS):
        narrow = [
            each.astype(np.float32 if each.dtype.kind == "f" else np.int32) for each in columns
        ]
        for bits, given in {64: columns, 32: narrow}.items():
            sides = [
                singly(loop, kind, list(zip(*map(items, given), strict=True)))
                for items in (list, np.ndarray.tolist)
            ]
            work = f"{kind.task} update, numpy's {bits}-bit scalars"
            yield Comparison(work, "Python's", 1 / 1.5, *rates(*sides, SINGLE_ROWS))


@benchmark
def small_batches():
    def in_32s(kind, batches, name):
        metrics = kind()
        if name == "y_score":
            for y_true, y_score in batches:
                metrics.update_many(y_true, y_score=y_score)
        else:
            for y_true, y_pred in batches:
                metrics.update_many(y_true, y_pred)
        return metrics.summary()

    rows = 32 * 10_000
    for kind, loop, columns, name in each_task(rows):
        batches = list(zip(*(each.reshape(-1, 32) for each in columns), strict=True))
        pairs = list(zip(*(each.tolist() for each in columns), strict=True))
        both = rates(partial(in_32s, kind, batches, name), singly(loop, kind, pairs), rows)
        yield Comparison(f"{kind.task} update_many of 32 rows", "32 calls of update", 2, *both)


@benchmark
def rolling_auc():
    """river's AUC over a window is `utils.Rolling` of its `ROCAUC`."""

    def ours(size):
        window = Rolling(BinaryMetrics(), size)
        for y_true, y_score in pairs:
            window.update(y_true, y_score=y_score)
            auc = window.auc
        return {"auc": auc}

    def peer(size):
        window = utils.Rolling(theirs.ROCAUC, window_size=size)
        for y_true, y_score in pairs:
            window.update(y_true, y_score)
            auc = window.get()
        return {"auc": auc}

    rows = 3 * SINGLE_ROWS
    pairs = list(zip(*(each.tolist() for each in shaped_scores("balanced", rows)), strict=True))
    for size in (1000, 10_000, 100_000):
        both = rates(partial(ours, size), partial(peer, size), rows)
        yield Comparison(f"Rolling of {size:,} rows, a row and then auc", "river's", 5, *both)
