import copy
import math
import pickle
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval import BinaryMetrics, Fading, MulticlassMetrics, RegressionMetrics, from_bytes
from tests.oracle import assert_within_bound, expected_summary
from tests.rows import ACCUMULATORS, assert_reads_as, close_to, columns_of, feed, random_rows


def faded(rows, half_life):
    return [
        row | {"weight": row.get("weight", 1) * 0.5 ** ((len(rows) - 1 - at) / half_life)}
        for at, row in enumerate(rows)
    ]


@pytest.mark.parametrize("weights", [None, "fractional"])
@pytest.mark.parametrize("half_life", [7.3, 400])
def test_it_reads_as_scikit_learn_does_with_the_faded_weights(task, half_life, weights):
    rows = random_rows(task, 1500, weights=weights)
    window = feed(Fading(ACCUMULATORS[task](), half_life), rows)
    expected = expected_summary(task, faded(rows, half_life))
    assert window.n == len(rows)
    assert window.summary() == close_to(expected, 1e-10)
    assert {name: getattr(window, name) for name in expected} == close_to(expected, 1e-10)
    assert from_bytes(window.current().to_bytes()).summary() == close_to(expected, 1e-10)


def test_batches_equal_single_rows_however_often_it_is_read(task):
    rows = random_rows(task, 900, weights="whole")
    single, batched = (Fading(ACCUMULATORS[task](), half_life=3) for _ in range(2))
    for start in range(0, len(rows), 64):
        for row in rows[start : start + 64]:
            single.update(**row)
            single.summary()
        batched.update_many(**columns_of(rows[start : start + 64]))
        assert_reads_as(batched, single, 1e-12)


def test_the_exact_auc_is_within_the_bound_once_bins_are_shared():
    rng = np.random.default_rng(0)
    scores = rng.random(60_000)
    labels = rng.random(60_000) < scores
    window = Fading(BinaryMetrics(), half_life=5000)
    window.update_many(labels, y_score=scores)
    weights = 0.5 ** (np.arange(60_000)[::-1] / 5000)
    assert 0 < window.auc_error < 1e-3
    assert_within_bound(window, roc_auc_score(labels, scores, sample_weight=weights))


def test_a_million_half_lives_leave_it_exact_and_no_larger():
    """As much decay as a billion rows bring at a half-life of a thousand."""
    window = Fading(RegressionMetrics(), half_life=0.5)
    targets = np.full(500_000, 1e9 + 0.5)
    window.update_many([1e50] * 1000, [0] * 1000)
    early = sys.getsizeof(window)
    window.update_many(targets, targets + 2)
    assert (window.mae, window.mse, window.bias) == (2, 4, 2)
    assert math.isnan(window.r2)
    assert sys.getsizeof(window) <= 2 * early


def test_the_weights_of_a_long_stream_add_up_to_the_geometric_series():
    window = Fading(BinaryMetrics(), half_life=10)
    window.update_many(np.ones(200_000), np.ones(200_000))
    assert window.tp == close_to(1 / (1 - 0.5**0.1))


def test_classes_that_have_faded_away_leave_no_trace():
    window = Fading(MulticlassMetrics(), half_life=1)
    for label in range(1500):
        window.update(label, y_score={label: 0.7})
    window.update_many(["a", "b"] * 64, y_score=[{"a": 1.0}, {"b": 1.0}] * 64)
    assert (window.classes, window.f1_macro) == (["a", "b"], 1)
    assert window.log_loss < 1e-15


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_carries_on_as_the_original_does(task, clone):
    rows = random_rows(task, 500)
    window = feed(Fading(ACCUMULATORS[task](), half_life=2), rows[:200])
    twin = feed(clone(window), rows[200:])
    assert (window.n, twin.n) == (200, 500)
    assert_reads_as(twin, feed(window, rows[200:]), 1e-12)


def test_a_refused_row_does_not_age_the_others():
    window = Fading(RegressionMetrics(), half_life=1)
    assert math.isnan(window.summary()["mae"])
    window.update(0, 4)
    with pytest.raises(ValueError, match="row 1: y_pred is nan"):
        window.update_many([0, 0], [1, math.nan])
    window.update(0, 1)
    assert window.mae == 2


@pytest.mark.parametrize("half_life", [0, -1, math.nan, math.inf, "1h", True, None])
def test_a_bad_half_life_is_refused(half_life):
    with pytest.raises(ValueError, match="half_life"):
        Fading(BinaryMetrics(), half_life)
