"""Scores and values that are missing, partial or wild, and windows of scores."""

import math
import pickle
import random

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval.river import metrics
from tests.river.cases import CASES, fed

NUMERIC = pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.kind in {"score", "scores", "value"}],
    ids=lambda case: case.name,
)


@NUMERIC
def test_a_row_without_a_prediction_is_skipped_and_counted(case):
    rows = case.rows()
    y_true = rows[0][0]
    metric = fed(case.make(), [(y_true, None), *rows, (y_true, {})])
    assert (metric.get(), metric.skipped) == (fed(case.make(), rows).get(), 2)
    metric.revert(y_true, None)
    assert metric.skipped == 1


@NUMERIC
def test_a_nan_prediction_makes_a_metric_the_worst_until_it_is_taken_back(case):
    rows = case.rows()
    y_true = rows[0][0]
    wild = {y_true: math.nan} if case.kind == "scores" else math.nan
    sound, metric = fed(case.make(), rows), fed(case.make(), rows)
    with pytest.warns(RuntimeWarning, match=f"{case.name} cannot score"):
        metric.update(y_true, wild)
    for twin in (metric, pickle.loads(pickle.dumps(metric))):
        assert math.isfinite(twin.get())
        assert sound.is_better_than(twin)
        assert not twin > sound
        assert repr(twin) == f"{case.name}: diverged (1 of its predictions cannot be scored)"
    metric.revert(y_true, wild)
    assert (metric.get(), metric.diverged) == (sound.get(), 0)


@pytest.mark.parametrize("wild", [math.inf, -math.inf, 1e101, 10**400, np.float32("nan")])
def test_a_window_recovers_from_a_wild_prediction(wild):
    with pytest.warns(RuntimeWarning):
        window = fed(metrics.Rolling(metrics.MSE(), 2), [(0, wild), (0, 1)])
    assert window.get() > fed(metrics.MSE(), [(-1e100, 1e100)]).get()
    assert fed(window, [(0, 3)]).get() == 5


def test_values_past_every_double_stay_finite():
    assert 1e200 < fed(metrics.MAPE(), [(1e-300, 1e100)]).get() < math.inf
    assert -math.inf < fed(metrics.R2(), [(0, 1e100), (1e-300, 0)]).get() < -1e200


@pytest.mark.parametrize("kind", [metrics.ROCAUC, metrics.RollingROCAUC])
def test_an_infinite_score_ranks_at_the_end(kind):
    assert fed(kind(), [(0, -math.inf), (0, 5), (1, 3), (1, math.inf)]).get() == 0.75


def test_log_loss_forgives_rounding_but_not_logits():
    assert fed(metrics.LogLoss(), [(1, 1 + 1e-12)]).get() < 1e-15
    with pytest.warns(RuntimeWarning):
        assert fed(metrics.LogLoss(), [(1, 2.5)]).diverged == 1


def test_log_loss_reads_partial_dicts_and_named_classes():
    rows = [(False, {True: 0.2}), (False, {False: 0.8}), ("ok", {"ok": 0.8, "fraud": 0.2})]
    assert fed(metrics.LogLoss(), rows).get() == pytest.approx(-math.log(0.8))


@pytest.mark.parametrize(
    ("kind", "row", "cause"),
    [
        (metrics.LogLoss, ("ok", 0.2), "y_true is 'ok'"),
        (metrics.CrossEntropy, ("a", "a"), "class: probability"),
        (metrics.RMSLE, (1, -1), "y_pred is -1"),
        (metrics.MAE, (1, "2"), "expected a number"),
        (metrics.RollingROCAUC, (1, 0.5, 2), "no weights"),
    ],
)
def test_a_row_that_has_no_meaning_is_refused(kind, row, cause):
    with pytest.raises(ValueError, match=cause):
        kind().update(*row)


def pairwise_auc(rows):
    positives, negatives = ([s for y, s in rows if y == side] for side in (1, 0))
    wins = [(p > n) + (p == n) / 2 for p in positives for n in negatives]
    return sum(wins) / len(wins) if wins else 0


def stepwise_precision(rows):
    steps = [np.mean([y for y, s in rows if s >= score]) for label, score in rows if label]
    return np.mean(steps) if steps else 0


@pytest.mark.parametrize("size", [1, 2, 9, 40])
@pytest.mark.parametrize("read_share", [1, 0.2, 0.03])
def test_a_rolling_auc_is_exact_however_often_it_is_read(size, read_share):
    rng = random.Random(size)
    rows = [(rng.random() < 0.4, rng.choice([rng.random(), 0.5, 0.0, -0.0])) for _ in range(250)]
    both = metrics.RollingROCAUC(size) + metrics.RollingPRAUC(size)
    for end, row in enumerate(rows, 1):
        both.update(*row)
        if rng.random() < read_share:
            recent = rows[:end][-size:]
            assert both.get() == pytest.approx([pairwise_auc(recent), stepwise_precision(recent)])


def test_a_nan_score_leaves_a_rolling_auc():
    with pytest.warns(RuntimeWarning):
        auc = fed(metrics.RollingROCAUC(3), [(1, math.nan), (0, 0.1), (1, 0.9)])
    assert auc.get() == 0
    assert fed(auc, [(0, 0.2)]).get() == 1


def test_auc_bounds_its_error_and_a_window_s_bins_follow_the_scores():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=12_000)
    scores = rng.normal(labels, 1)
    scores[6000:] = 0.7 + 1e-9 * scores[6000:]
    rows = list(zip(labels.tolist(), scores.tolist(), strict=True))
    auc = fed(metrics.ROCAUC(), rows[:6000])
    assert abs(auc.get() - sk.roc_auc_score(labels[:6000], scores[:6000])) <= auc.error < 1e-3
    window = fed(metrics.Rolling(metrics.ROCAUC(), 6000), rows)
    assert window.get() == pytest.approx(sk.roc_auc_score(labels[6000:], scores[6000:]), abs=1e-4)


def test_a_window_s_average_precision_is_not_read_off_bins_that_rows_long_gone_made():
    rng = np.random.default_rng(0)
    gone = [(False, score) for score in rng.random(5000).tolist()]
    # Rare positives among the highest scores, which the AUC hardly notices.
    recent = [(False, 0.1)] * 4980 + [(at >= 10, 0.9 + at * 1e-9) for at in range(20)]
    window = metrics.Rolling(metrics.AveragePrecision(), 5000)
    inner = window.metric
    assert fed(window, gone + recent).get() == inner.get() == 1


PROBABILISTIC = [case for case in CASES if case.kind in {"score", "scores"}]
RANKINGS = [metrics.ROCAUC, metrics.AveragePrecision, metrics.RollingROCAUC, metrics.RollingPRAUC]


@pytest.mark.parametrize("case", PROBABILISTIC, ids=lambda case: case.name)
def test_class_scores_may_add_up_to_a_little_over_1_and_no_more(case):
    metric = fed(case.make(), [(1, {0: -1e-7, 1: 1.0000001}), (0, {0: 0.67, 1: 0.34})])
    expected = 1 if metric.bigger_is_better else -math.log(0.67) / 2
    with pytest.raises(ValueError, match=r"add up to 2\.7"):
        metric.update(1, {0: 0.9, 1: 0.9, 2: 0.9})
    assert metric.get() == pytest.approx(expected)


@pytest.mark.parametrize("kind", RANKINGS)
def test_a_ranking_refuses_a_logit_for_each_class_and_takes_a_lone_one(kind):
    with pytest.raises(ValueError, match="softmax"):
        kind().update(0, {0: 5, 1: 3})
    assert fed(kind(), [(0, {1: -2.0}), (1, {1: 3.0})]).get() == 1


@pytest.mark.parametrize(
    ("kind", "other"),
    [(metrics.LogLoss, -3.0), (metrics.CrossEntropy, 2.0), (metrics.ROCAUC, math.nan)],
)
def test_a_wild_score_of_another_class_diverges_too(kind, other):
    with pytest.warns(RuntimeWarning, match="cannot score"):
        assert fed(kind(), [(1, {0: other, 1: 0.9})]).diverged == 1


def test_class_scores_that_are_nan_decide_nothing():
    rows = [(False, {False: math.nan, True: math.nan}), (True, {False: -4, True: -1})]
    assert fed(metrics.Accuracy(), rows).get() == 0.5
