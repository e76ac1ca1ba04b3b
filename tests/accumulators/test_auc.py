"""The exact AUC lies within ``auc ± auc_error``, and the bound is tight enough to be of use."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from streameval import BinaryMetrics
from tests.oracle import arrays_of, assert_within_bound, pairwise_auc
from tests.rows import BINS, accumulate, awkward_rows, close_to, random_rows, rows_of
from tests.score_shapes import SHAPES, shaped_scores


def over(labels, scores, weight=1.0):
    metrics = BinaryMetrics()
    metrics.update_many(labels, y_score=scores, weight=weight)
    return metrics


@pytest.mark.parametrize("shape", SHAPES)
def test_auc_is_within_a_ten_thousandth_on_each_score_shape(shape):
    labels, scores = shaped_scores(shape, 200_000)
    metrics, exact = over(labels, scores), sk.roc_auc_score(labels, scores)
    assert abs(metrics.auc - exact) < 1e-4
    assert_within_bound(metrics, exact)
    assert_within_bound(metrics, sk.average_precision_score(labels, scores), "average_precision")
    assert metrics.auc_error < 2.5e-3


def test_average_precision_and_ks_stay_close_once_scores_share_bins():
    labels, scores = shaped_scores("balanced", 100_000)
    metrics = over(labels, scores)
    fpr, tpr, _ = sk.roc_curve(labels, scores)
    assert metrics.average_precision == close_to(sk.average_precision_score(labels, scores), 3e-3)
    assert metrics.ks == close_to((tpr - fpr).max(), 3e-3)


@pytest.mark.parametrize("positive_above", [True, False])
def test_the_bound_holds_when_every_shared_bin_errs_the_same_way(positive_above):
    lower = np.random.default_rng(0).random(2 * BINS)
    heavy = 0.123456789
    scores = np.concatenate([lower, [heavy], np.nextafter([*lower, heavy], 2)])
    labels = np.repeat([not positive_above, positive_above], len(lower) + 1)
    weights = np.where(np.isin(scores, [heavy, np.nextafter(heavy, 2)]), 1e6, 1)
    metrics = over(labels, scores, weights)
    assert_within_bound(metrics, sk.roc_auc_score(labels, scores, sample_weight=weights))
    exact = sk.average_precision_score(labels, scores, sample_weight=weights)
    assert_within_bound(metrics, exact, "average_precision")


@pytest.mark.parametrize(
    "first", [[], rows_of(y_true=[0, 1], y_score=[0.25, 0.5])], ids=["any", "with both classes"]
)
@given(rows=awkward_rows("binary"), data=st.data())
def test_the_bound_holds_for_any_rows_and_after_reverting_some(first, rows, data):
    rows = first + rows
    metrics = accumulate("binary", rows)
    assert_within_bound(metrics, pairwise_auc(rows))
    split = data.draw(st.integers(len(first), len(rows)))
    for row in rows[split:]:
        metrics.revert(**row)
    assert_within_bound(metrics, pairwise_auc(rows[:split]))


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_for_weighted_scores_of_every_magnitude(seed):
    rng = np.random.default_rng(seed)
    count = 5 * BINS
    scores = rng.choice([0, 0.5, 1], count) + rng.normal(size=count) * 10.0 ** rng.choice(
        [-320, -200, -30, -15, -8, -7, -2, 0, 5, 17, 99], count
    )
    labels = rng.random(count) < 0.2 + 0.6 * scores.argsort().argsort() / count
    weights = rng.exponential(size=count)
    exact = sk.roc_auc_score(labels, scores, sample_weight=weights)
    assert_within_bound(over(labels, scores, weights), exact)


@pytest.mark.parametrize("kept", [30, BINS])
@pytest.mark.parametrize("weights", [None, "fractional"])
def test_the_bound_holds_after_reverting_from_coarse_bins(kept, weights):
    rows = random_rows("binary", 4 * BINS, weights=weights)
    metrics = accumulate("binary", rows)
    for row in rows[kept:]:
        metrics.revert(**row)
    d = arrays_of("binary", rows[:kept])
    assert_within_bound(metrics, sk.roc_auc_score(d.y_true, d.y_score, sample_weight=d.weight))


def test_the_bound_holds_after_reverting_an_enormous_weight():
    rows = random_rows("binary", 20)
    metrics = accumulate("binary", rows)
    outlier = {**rows[0], "weight": 1e30}
    metrics.update(**outlier)
    metrics.revert(**outlier)
    assert_within_bound(metrics, pairwise_auc(rows))


def test_as_many_distinct_scores_as_bins_give_the_exact_auc():
    rng = np.random.default_rng(0)
    scores = np.tile(rng.random(BINS), 10)
    labels = rng.random(len(scores)) < scores
    metrics = over(labels, scores)
    assert metrics.auc_error == 0
    assert metrics.auc == close_to(sk.roc_auc_score(labels, scores))


@pytest.mark.parametrize("edge", [-1e99, -1, -(2**-24), 0, 2**-24, 0.25, 0.5, 1, 2, 2**53, 1e99])
def test_neighbouring_floats_never_rank_the_wrong_way(edge):
    below, above = math.nextafter(edge, -math.inf), math.nextafter(edge, math.inf)
    for scores in [(below, edge), (edge, above)]:
        assert_within_bound(over([0, 1], scores), 1)
        assert_within_bound(over([1, 0], scores), 0)


def test_negative_zero_ties_with_zero():
    metrics = over([0, 1], [-0.0, 0.0])
    assert (metrics.auc, metrics.auc_error) == (0.5, 0)
    assert metrics.to_bytes() == over([0, 1], [0.0, -0.0]).to_bytes()
    assert metrics == accumulate("binary", rows_of(y_true=[0, 1], y_score=[0.0, -0.0]))


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_multiclass_bound_covers_both_averages(average):
    rows = random_rows("multiclass", 4 * BINS)
    metrics, d = accumulate("multiclass", rows), arrays_of("multiclass", rows)
    exact = sk.roc_auc_score(d.y_true, d.y_score, multi_class="ovr", average=average)
    assert 0 < metrics.auc_error < 5e-3
    assert_within_bound(metrics, exact, f"auc_{average}")
