"""Scores on mixed scales, which crowd a few of the grid's bins, are still ranked rightly."""

from functools import cache

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.metrics import average_precision_score

from streameval import BinaryMetrics, Fading, MulticlassMetrics, from_bytes
from tests.marks import slow_except
from tests.oracle import assert_within_bound
from tests.rows import BINS, close_to
from tests.score_shapes import CROWDS, HARD_CROWDS, SHAPES, crowded_scores, shaped_scores

ROWS = 300_000
SEGMENT = 256


def over(labels, scores, weights=None, bins=BINS):
    metrics = BinaryMetrics()._spawn(bins)
    metrics.update_many(labels, y_score=scores, weight=weights)
    return metrics


def merged(labels, scores, bins):
    total = BinaryMetrics()._spawn(bins)
    for shard in zip(np.array_split(labels, 60), np.array_split(scores, 60), strict=True):
        total.merge(from_bytes(over(*shard, bins=bins).to_bytes()))
    return total


def assert_bounds_hold(metrics, labels, scores, weights=None):
    assert_within_bound(metrics, sk.roc_auc_score(labels, scores, sample_weight=weights))
    exact = sk.average_precision_score(labels, scores, sample_weight=weights)
    assert_within_bound(metrics, exact, "average_precision")


@cache
def exact(shape):
    labels, scores = crowded_scores(shape, ROWS)
    return sk.roc_auc_score(labels, scores), sk.average_precision_score(labels, scores)


@pytest.mark.parametrize("shape", slow_except(CROWDS | HARD_CROWDS, "a spike", "a late spike"))
def test_auc_is_close_whole_and_merged_and_in_a_segment(shape):
    (labels, scores), (auc, precision) = crowded_scores(shape, ROWS), exact(shape)
    limits = {BINS: 1e-4, SEGMENT: 2e-3} if shape in CROWDS else {BINS: 1e-3, SEGMENT: 2e-2}
    for bins, limit in limits.items():
        for metrics in (over(labels, scores, bins=bins), merged(labels, scores, bins)):
            assert abs(metrics.auc - auc) < limit
            assert_within_bound(metrics, auc)
            assert_within_bound(metrics, precision, "average_precision")
            assert metrics.auc_error < 2.5e-3 or bins == SEGMENT or shape in HARD_CROWDS
            assert metrics.__sizeof__() < 150 * bins + 20_000


def test_single_rows_are_as_close_and_so_are_ks_and_the_interval():
    labels, scores = crowded_scores("a spike", ROWS)
    metrics = BinaryMetrics()
    for label, score in zip(labels.tolist(), scores.tolist(), strict=True):
        metrics.update(label, y_score=score)
    fpr, tpr, _ = sk.roc_curve(labels, scores)
    assert abs(metrics.auc - exact("a spike")[0]) < 1e-4
    assert metrics.ks == close_to((tpr - fpr).max(), 1e-3)
    assert 0.002 < np.ptp(metrics.intervals()["auc"]) < 0.005


@pytest.mark.parametrize("shape", CROWDS | HARD_CROWDS)
def test_the_counts_at_every_threshold_are_exact(shape):
    labels, scores = crowded_scores(shape, 50_000)
    metrics = over(labels, scores, bins=SEGMENT)
    fpr, tpr, thresholds = metrics.roc_curve()
    for rates, side in ((fpr, 0), (tpr, 1)):
        own = np.sort(scores[labels == side])
        assert rates == close_to(1 - own.searchsorted(thresholds) / len(own))
    for point in (
        metrics.best_threshold(),
        *map(metrics.at_threshold, scores[:: len(scores) // 7]),
    ):
        decided = scores >= point.threshold
        assert (point.tp, point.fp) == (labels[decided].sum(), (1 - labels[decided]).sum())


@pytest.mark.parametrize("shape", slow_except(SHAPES, "balanced", "saturated", "0.7 ± 1e-5"))
@pytest.mark.parametrize("bins", [BINS, SEGMENT])
def test_scores_that_the_grid_serves_give_the_same_bytes_in_any_order(shape, bins):
    labels, scores = shaped_scores(shape, 100_000)
    first = over(labels, scores, bins=bins).to_bytes()
    for order in (scores.argsort(), (-scores).argsort(), labels.argsort(kind="stable")):
        assert over(labels[order], scores[order], bins=bins).to_bytes() == first
        assert merged(labels[order], scores[order], bins).to_bytes() == first


def test_reading_changes_nothing_that_comes_later():
    labels, scores = crowded_scores("a late spike", 60_000)
    read, unread = BinaryMetrics()._spawn(SEGMENT), BinaryMetrics()._spawn(SEGMENT)
    for batch in zip(np.split(labels, 200), np.split(scores, 200), strict=True):
        for metrics in (read, unread):
            metrics.update_many(batch[0], y_score=batch[1])
        assert read.copy().auc == from_bytes(read.to_bytes()).auc == read.auc
    assert read == unread


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_hold_through_any_updates_merges_and_reverts(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([*CROWDS, *HARD_CROWDS])
    labels, scores = crowded_scores(shape, 12_000, seed)
    weights = [np.ones, rng.standard_exponential, lambda n: 10.0 ** rng.integers(-9, 9, n)][
        seed % 3
    ](len(labels))
    metrics, held = BinaryMetrics()._spawn(int(rng.choice([64, SEGMENT]))), np.zeros(12_000, bool)
    for rows in np.split(np.arange(12_000), 8):
        batch = labels[rows], scores[rows], weights[rows]
        if rng.random() < 0.5:
            metrics.merge(over(*batch, bins=int(rng.choice([128, BINS]))))
        else:
            metrics.update_many(batch[0], y_score=batch[1], weight=batch[2])
        held[rows] = True
        for row in rng.choice(np.flatnonzero(held), 1000, replace=False):
            metrics.revert(labels[row], y_score=scores[row], weight=weights[row])
            held[row] = False
        if len(set(labels[held])) == 2:
            assert_bounds_hold(metrics, labels[held], scores[held], weights[held])
        metrics = from_bytes(metrics.to_bytes()) if rng.random() < 0.3 else metrics
    assert_bounds_hold(metrics + metrics, labels[held], scores[held], weights[held])


def test_corrected_labels_do_not_wear_the_resolution_away():
    labels, scores = crowded_scores("a spike", ROWS)
    metrics = over(labels, scores)
    for row in range(0, ROWS, 30):
        metrics.update(1 - labels[row], y_score=scores[row])
        metrics.revert(labels[row], y_score=scores[row])
        labels[row] ^= 1
    assert abs(metrics.auc - sk.roc_auc_score(labels, scores)) < 1e-4
    assert metrics.auc_error < 2.5e-3


def test_a_fading_window_and_each_of_several_classes_resolve_a_crowd():
    labels, scores = crowded_scores("a spike", ROWS)
    window, classes = Fading(BinaryMetrics(), 4000), MulticlassMetrics([0, 1])
    window.update_many(labels, y_score=scores)
    classes.update_many(labels, y_score=np.c_[1 - scores, scores])
    weights = 0.5 ** (np.arange(ROWS)[::-1] / 4000)
    assert abs(window.auc - sk.roc_auc_score(labels, scores, sample_weight=weights)) < 1e-4
    assert abs(classes.auc_macro - exact("a spike")[0]) < 1e-4


def test_stored_pieces_that_are_damaged_are_refused_or_usable():
    labels, scores = crowded_scores("a spike", 9000)
    metrics, rng = over(labels, scores, bins=64), np.random.default_rng(0)
    *rest, (*grid, pieces) = metrics._dump()
    refused = 0
    for _ in range(300):
        damaged = bytearray(pieces)
        damaged[rng.integers(len(pieces))] = rng.integers(256)
        loaded = metrics._spawn()
        try:
            loaded._load((*rest, (*grid, bytes(damaged))))
        except ValueError:
            refused += 1
            continue
        loaded.update_many(labels, y_score=scores)
        assert (loaded + loaded).n == 4 * len(labels)
    assert 0 < refused < 300


def test_average_precision_with_a_small_crowd_on_top():
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < 0.01
    signal = rng.normal(size=len(labels)) + 1.5 * labels
    on_top = np.arange(len(labels)) % 20 == 0
    scores = np.where(on_top, 0.9 + 1e-5 * signal, 0.8 / (1 + np.exp(4 - signal)))
    m = BinaryMetrics()
    m.update_many(labels, y_score=scores)
    exact = average_precision_score(labels, scores)
    assert abs(m.average_precision - exact) <= m.average_precision_error < 0.005
