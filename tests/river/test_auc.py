"""ROCAUC when it is read after every row, and when it rounds its scores."""

import pickle
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval import BinaryMetrics
from streameval.river import metrics
from tests.river.cases import fed
from tests.score_shapes import CROWDS, HARD_CROWDS, SHAPES, crowded_scores, shaped_scores


def exact(rows):
    labels, scores, *weights = zip(*rows, strict=True)
    return roc_auc_score(labels, scores, sample_weight=weights[0] if weights else None)


def watched(metric, rows):
    for row in rows:
        metric.update(*row)
        metric.get()
    return metric


def paired(labels, scores):
    return list(zip(labels.tolist(), scores.tolist(), strict=True))


@pytest.mark.parametrize("weights", [[1], [0, 0.1, 0.7, 3], [1e-200, 3e-200], [0.1] * 30 + [1e12]])
def test_it_is_exact_as_rows_come_and_go(weights):
    rng, auc, rows = random.Random(0), metrics.ROCAUC(), []
    for step in range(900):
        if rows and rng.random() < (0.3 if step < 500 else 0.7):
            auc.revert(*rows.pop(rng.randrange(len(rows))))
        else:
            score = rng.choice([rng.random(), rng.gauss(0, 9), rng.random(), 0.5, 0.0, -0.0])
            rows.append((rng.random() < 0.4, score, rng.choice(weights)))
            auc.update(*rows[-1])
        assert auc.get() == pytest.approx(fed(metrics.ROCAUC(), rows).get(), abs=1e-12)
        if step == 500:
            assert auc.get() == pytest.approx(exact(rows))


@pytest.mark.parametrize("order", [list, lambda rows: sorted(rows, key=lambda row: -row[1])])
def test_reading_often_gives_the_bits_of_reading_once(order):
    rows = order(paired(*shaped_scores("balanced", 20_000)))
    auc, whole = metrics.ROCAUC(), BinaryMetrics()
    for at, (label, score) in enumerate(rows):
        auc.update(label, score)
        whole.update(label, y_score=score)
        value = auc.get()
        if at % 97 == 96:
            assert value == np.nan_to_num(whole.auc)


@pytest.mark.parametrize("shape", [*SHAPES, *CROWDS, *HARD_CROWDS])
def test_reading_often_keeps_within_the_error(shape):
    rows = paired(*(shaped_scores if shape in SHAPES else crowded_scores)(shape, 15_000))
    auc = watched(metrics.ROCAUC(), rows)
    assert abs(auc.get() - exact(rows)) <= auc.error + 1e-15
    assert auc.get() == pytest.approx(fed(metrics.ROCAUC(), rows).get(), abs=3e-4)
    for row in rows[:6000:2]:
        auc.revert(*row)
        auc.get()
    assert abs(auc.get() - exact(rows[1:6000:2] + rows[6000:])) <= auc.error + 1e-15 < 5e-3


def test_a_crowd_that_comes_late_is_ranked_however_often_it_is_read():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=9000)
    scores = rng.normal(labels, 1)
    scores[6000:] = 0.7 + 1e-9 * scores[6000:]
    rows = paired(labels, scores)
    assert watched(metrics.ROCAUC(), rows).get() == pytest.approx(exact(rows), abs=1e-3)


def test_a_merge_between_reads_is_seen():
    rows = paired(*shaped_scores("balanced", 90))
    auc = watched(metrics.ROCAUC(), rows[:30])
    auc.merge(fed(metrics.ROCAUC(), rows[30:60]))
    assert watched(auc, rows[60:]).get() == pytest.approx(exact(rows))


@pytest.mark.parametrize("decimals", [-1, 0, 1, 2, 3, 15, 30, np.int64(2)])
def test_decimals_round_as_python_does(decimals):
    for score in [*(at / 200 for at in range(-400, 400)), 2.675, 15.0, 25.0, 1e-40, 1e15 + 0.5]:
        rounded = round(score, decimals)
        if round(rounded, decimals) == rounded:
            assert fed(metrics.ROCAUC(decimals=decimals), [(1, score), (0, rounded)]).get() == 0.5


def test_decimals_hold_through_windows_and_pickles():
    rows = paired(*shaped_scores("balanced", 90))
    window = fed(metrics.Rolling(metrics.ROCAUC(decimals=1), 50), rows[:60])
    expected = exact([(label, round(score, 1)) for label, score in rows[-50:]])
    assert fed(pickle.loads(pickle.dumps(window)), rows[60:]).get() == pytest.approx(expected)


def test_other_decimals_do_not_merge_unless_they_only_print():
    with pytest.raises(ValueError, match="decimals is 2 here and None there"):
        metrics.ROCAUC(decimals=2).merge(metrics.ROCAUC())
    metrics.ClassificationReport(2).merge(metrics.ClassificationReport(3))


def test_decimals_are_a_whole_number():
    with pytest.raises(TypeError, match=r"decimals is 1\.5"):
        metrics.ROCAUC(decimals=1.5)
