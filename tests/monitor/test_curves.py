"""The curves, thresholds, calibration and intervals in snapshots."""

import json

import numpy as np
import pytest
from sklearn import calibration
from sklearn import metrics as sk

from streameval import Monitor
from streameval.monitor import Event
from tests.routes import NOW
from tests.rows import accumulate, close_to, columns_of, random_rows


def window_of(task="binary", **columns):
    """As a client would decode it."""
    monitor = Monitor(task, windows=["all"], champion="default")
    count = len(columns["y_true"])
    for model in ("default", "copy"):
        events = Event(id=np.arange(count), model=model, **columns)
        assert not monitor.observe_columns(events, count, NOW)
    snapshots = monitor.snapshots(NOW)
    assert json.loads(json.dumps(snapshots, allow_nan=False)) == snapshots
    return snapshots[0]["windows"]["all"]


def calibrated(rows, digits=None):
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 4, rows)
    return rng.random(rows) < scores, scores if digits is None else scores.round(digits)


def counts_at(threshold, labels, scores):
    return int((scores[~labels] >= threshold).sum()), int((scores[labels] >= threshold).sum())


def assert_true_to(entry, labels, scores):
    """Every threshold in it gives its counts, when applied to the rows."""
    curve, best = entry["curve"], entry["best_threshold"]
    points = list(zip(curve["fp"], curve["tp"], strict=True))
    assert points == [counts_at(threshold, labels, scores) for threshold in curve["thresholds"]]
    assert (points[0], points[-1]) == ((0, 0), ((~labels).sum(), labels.sum()))
    counts = best["metrics"]["fp"], best["metrics"]["tp"]
    assert counts == counts_at(best["threshold"], labels, scores)


def test_with_few_distinct_scores_they_are_scikit_learn_s():
    labels, scores = calibrated(2000, digits=2)
    window = window_of(y_true=labels, y_score=scores)
    assert_true_to(window, labels, scores)
    fpr, tpr, thresholds = sk.roc_curve(labels, scores, drop_intermediate=False)
    assert window["curve"]["thresholds"][1:] == thresholds[1:].tolist()
    assert window["best_threshold"]["threshold"] == thresholds[np.argmax(tpr - fpr)]
    true, predicted = calibration.calibration_curve(labels, scores, n_bins=10)
    got = window["calibration"]
    assert (got["prob_true"], got["prob_pred"]) == (pytest.approx(true), pytest.approx(predicted))
    assert got["ece"] == close_to(np.average(abs(true - predicted), weights=got["weights"]))


def test_many_scores_give_a_hundred_points_that_keep_the_curve_s_shape():
    labels, scores = calibrated(50_000)
    window = window_of(y_true=labels, y_score=scores)
    assert_true_to(window, labels, scores)
    fp, tp = (np.array(window["curve"][side]) for side in ("fp", "tp"))
    assert len(fp) == 100
    assert sk.auc(fp / fp[-1], tp / tp[-1]) == pytest.approx(window["metrics"]["auc"], abs=1e-3)


def test_each_class_is_set_against_the_rest():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([1, 1, 1], 500)
    labels = (scores.cumsum(axis=1) < rng.random((500, 1))).sum(axis=1)
    window = window_of("multiclass", y_true=labels, y_score=dict(enumerate(scores.T)))
    assert [entry["class"] for entry in window["per_class"]] == [0, 1, 2]
    for at, entry in enumerate(window["per_class"]):
        assert_true_to(entry, labels == at, scores[:, at])
        assert entry["auc"] == close_to(sk.roc_auc_score(labels == at, scores[:, at]))
        assert entry["f1"] == close_to(sk.f1_score(labels == at, scores.argmax(axis=1) == at))


def test_only_the_twenty_commonest_classes_have_curves():
    labels = [label for label in range(30) for _ in range(label + 1)]
    window = window_of("multiclass", y_true=labels, y_score=[{label: 1.0} for label in labels])
    assert [each["class"] for each in window["per_class"] if "curve" in each] == [*range(10, 30)]


@pytest.mark.parametrize(
    ("columns", "present"),
    [
        ({"y_pred": [0, 1]}, []),
        ({"y_score": [0.2, 0.7], "weight": 0}, []),
        ({"y_score": [0.2, 0.7], "y_true": [1, 1]}, ["curve", "calibration"]),
        ({"y_score": [-1e100, 1e100]}, ["curve", "best_threshold"]),
        ({"y_score": [0.0, 1.0], "weight": [1e100, 1e-300]}, None),
        ({"y_score": [1.0, 0.0], "weight": [1e-300, 5e-324]}, None),
    ],
)
def test_what_cannot_be_read_is_null(columns, present):
    window = window_of(**{"y_true": [0, 1], **columns})
    names = ["curve", "calibration", "best_threshold"]
    assert [name for name in names if window[name]] == (names if present is None else present)


@pytest.mark.parametrize("weight", [1, 0, 1e100, 1e-300, [1e100, 1e-300, 1]])
def test_extreme_rows_are_strict_json(task, weight):
    columns = {
        "binary": {"y_score": [0, 1, 5e-324]},
        "multiclass": {"y_score": [{0: 1, "never": 0}, {1: 5e-324}, {0: 0}]},
        "regression": {"y_pred": [1e100, -1e100, 1e-300]},
    }[task]
    assert window_of(task, y_true=[0, 1, 1], weight=weight, **columns)["n"] == 3


def test_the_intervals_are_the_accumulator_s(task):
    rows = random_rows(task, 200, seed=0)
    expected = {name: list(ends) for name, ends in accumulate(task, rows).intervals().items()}
    assert window_of(task, **columns_of(rows))["intervals"] == expected


def test_an_undefined_interval_is_null():
    intervals = window_of(y_true=[0], y_score=[0.1])["intervals"]
    assert (intervals["auc"], intervals["recall"], intervals["accuracy"][1]) == (None, None, 1)
