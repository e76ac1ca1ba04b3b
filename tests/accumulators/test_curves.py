import math

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from streameval import BinaryMetrics, MulticlassMetrics, Rolling
from tests.oracle import arrays_of, expected_summary
from tests.rows import CLASSES, accumulate, close_to, random_rows, rows_of
from tests.score_shapes import SHAPES, shaped_scores


def scored(count, decimals=None, weighted=False, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.beta(2, 3, count)
    scores = scores if decimals is None else scores.round(decimals)
    labels = (rng.random(count) < scores**1.5).astype(int)
    weights = rng.integers(1, 5, count).astype(float) if weighted else np.ones(count)
    metrics = BinaryMetrics()
    metrics.update_many(labels, y_score=scores, weight=weights)
    return metrics, labels, scores, weights


def confusion_at(threshold, labels, scores, weights=None):
    return sk.confusion_matrix(labels, scores >= threshold, sample_weight=weights, labels=[0, 1])


@pytest.mark.parametrize("weighted", [False, True])
def test_with_few_distinct_scores_the_curves_are_scikit_learn_s(weighted):
    metrics, labels, scores, weights = scored(3000, decimals=2, weighted=weighted)
    roc = sk.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    pr = sk.precision_recall_curve(labels, scores, sample_weight=weights)
    for ours, theirs in zip((*metrics.roc_curve(), *metrics.pr_curve()), (*roc, *pr), strict=True):
        assert ours == close_to(theirs)


@pytest.mark.parametrize("n_bins", [1, 5, 10, 200])
def test_with_few_distinct_scores_calibration_is_scikit_learn_s(n_bins):
    metrics, labels, scores, _ = scored(3000, decimals=2)
    curve = metrics.calibration_curve(n_bins=n_bins)
    true, predicted = calibration_curve(labels, scores, n_bins=n_bins)
    assert np.array(list(curve)) == close_to(np.array([true, predicted]))
    assert curve.weights.sum() == 3000
    assert curve.ece == close_to(np.average(abs(true - predicted), weights=curve.weights))
    assert curve.ece_error == 0


def test_the_exact_ece_is_within_its_bound_once_bins_are_shared():
    metrics, labels, scores, _ = scored(200_000)
    ranges = np.linspace(0, 1, 11)[1:-1].searchsorted(scores)
    exact = abs(np.bincount(ranges, labels - scores)).sum() / len(scores)
    assert abs(metrics.ece - exact) <= metrics.calibration_curve().ece_error < 0.02
    assert metrics.ece == pytest.approx(exact, abs=1e-4)


def test_logits_and_no_rows_have_no_calibration():
    metrics = BinaryMetrics()
    assert math.isnan(metrics.ece)
    metrics.update_many([0, 1], y_score=[-2, 0.7])
    assert math.isnan(metrics.ece)
    assert len(metrics.calibration_curve().prob_true) == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_a_result_s_threshold_gives_exactly_its_counts_on_the_raw_rows(shape):
    labels, scores = shaped_scores(shape, 30_000)
    metrics = BinaryMetrics()
    metrics.update_many(labels, y_score=scores)
    asked = [-math.inf, *np.quantile(scores, [0, 0.13, 0.5, 0.9, 1]), scores.mean(), math.inf]
    for point in [metrics.best_threshold(), *map(metrics.at_threshold, asked)]:
        assert (point.confusion_matrix == confusion_at(point.threshold, labels, scores)).all()


def test_a_threshold_moves_only_if_it_falls_inside_a_bin():
    assert scored(3000)[0].at_threshold(0.4321).threshold == 0.4321
    assert 0 < abs(scored(200_000)[0].at_threshold(0.4321).threshold - 0.4321) < 1e-3


def test_the_metrics_at_a_threshold_are_those_of_deciding_there():
    metrics, labels, scores, weights = scored(2000, weighted=True)
    rows = rows_of(y_true=labels, y_pred=(scores >= 0.3) * 1, y_score=scores, weight=weights)
    expected, summary = expected_summary("binary", rows), metrics.at_threshold(0.3).summary()
    assert {"tp", "f1", "mcc"} < summary.keys()
    assert summary == close_to({name: expected[name] for name in summary})


AIMS = [
    ({}, lambda tn, fp, fn, tp: tp / (tp + fn) - fp / (tn + fp)),
    ({"beta": 1}, lambda tn, fp, fn, tp: 2 * tp / (2 * tp + fn + fp)),
    ({"beta": 2}, lambda tn, fp, fn, tp: 5 * tp / (5 * tp + 4 * fn + fp)),
    ({"cost_fp": 1, "cost_fn": 7}, lambda tn, fp, fn, tp: -fp - 7 * fn),
    ({"cost_fp": 1e6, "cost_fn": 1}, lambda tn, fp, fn, tp: -1e6 * fp - fn),
    ({"min_recall": 0.9}, lambda tn, fp, fn, tp: (tp >= 0.9 * (tp + fn)) * tp / max(tp + fp, 1)),
    ({"min_precision": 0.5}, lambda tn, fp, fn, tp: (tp >= fp) * tp / (tp + fn)),
    (
        {"cost_fp": 5, "cost_fn": 1, "min_recall": 0.5},
        lambda tn, fp, fn, tp: -5 * fp - fn if tp >= fn else -math.inf,
    ),
]


@pytest.fixture(scope="module")
def every_cut():
    """Some rows, and their confusion at each threshold that they allow."""
    metrics, labels, scores, weights = scored(1000, decimals=2, weighted=True)
    cells = [confusion_at(t, labels, scores, weights).ravel() for t in {*scores, 2}]
    return metrics, labels, scores, weights, cells


@pytest.mark.parametrize(("aim", "merit"), AIMS, ids=[str(aim) for aim, _ in AIMS])
def test_the_best_threshold_is_as_good_as_any_other(every_cut, aim, merit):
    metrics, labels, scores, weights, cells = every_cut
    merits = [merit(*each) for each in cells]
    best = metrics.best_threshold(**aim)
    assert merit(*confusion_at(best.threshold, labels, scores, weights).ravel()) == max(merits)


@pytest.mark.parametrize(
    ("aim", "words"),
    [
        ({"min_precision": 0.9}, "the most is 0.5"),
        ({"cost_fp": 1}, "together"),
        ({"cost_fp": 0, "cost_fn": 0}, "both 0"),
        ({"beta": 1, "cost_fp": 1, "cost_fn": 1}, "not both"),
        ({"min_recall": 90}, "min_recall is 90"),
        ({"beta": -1}, "beta is -1"),
        ({"label": 1}, "take no label"),
    ],
)
def test_an_aim_that_cannot_be_met_says_why(aim, words):
    metrics = accumulate("binary", rows_of(y_true=[1, 0], y_score=[0.2, 0.8]))
    with pytest.raises(ValueError, match=words):
        metrics.best_threshold(**aim)


def test_one_class_has_no_best_threshold_and_an_undefined_rate():
    metrics = accumulate("binary", rows_of(y_true=[0, 0], y_score=[0.2, 0.8]))
    assert np.isnan(metrics.roc_curve().tpr).all()
    with pytest.raises(ValueError, match="both classes"):
        metrics.best_threshold()


@pytest.mark.parametrize("label", CLASSES)
def test_a_class_against_the_rest_has_the_curves_of_a_binary_task(label):
    rows = random_rows("multiclass", 500)
    for row in rows:
        row["y_score"] = {name: p for name, p in row["y_score"].items() if p > 0.1}
    data, metrics, binary = (
        arrays_of("multiclass", rows),
        accumulate("multiclass", rows),
        BinaryMetrics(),
    )
    binary.update_many(data.y_true == label, y_score=data.y_score[:, label])
    assert np.array(metrics.roc_curve(str(label))) == close_to(np.array(binary.roc_curve()))
    assert metrics.best_threshold(label).summary() == binary.best_threshold().summary()
    assert metrics.at_threshold(0.3, label).summary() == binary.at_threshold(0.3).summary()
    assert metrics.calibration_curve(label).ece == close_to(binary.ece)


def test_a_multiclass_curve_needs_one_of_its_classes():
    metrics = MulticlassMetrics()
    metrics.update("a", y_score={"a": 1})
    for label in (None, "b"):
        with pytest.raises(ValueError, match="give one of `classes`"):
            metrics.roc_curve(label)


def test_a_window_answers_for_its_own_rows():
    window = Rolling(BinaryMetrics(), window_size=2)
    window.update_many([1, 0, 0, 1], y_score=[0.1, 0.9, 0.3, 0.6])
    assert window.best_threshold().threshold == 0.6
    assert window.ece == close_to(0.35)
