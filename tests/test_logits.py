"""Class scores are probabilities, unless ``logits`` says that they are logits."""

import math
import pickle
from functools import cache

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

from streameval import BinaryMetrics, Comparison, Fading, Monitor, MulticlassMetrics, from_bytes
from streameval.monitor import SettingsConflict
from tests.oracle import expected_summary
from tests.routes import NOW, ROUTES, read_through
from tests.rows import CLASSES, close_to, rows_of

RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 4, 300)
LOGITS = RNG.normal(size=(300, 4)) * 2 + 2 * np.eye(4)[LABELS] + RNG.normal(size=(300, 1)) * 30
POSITIVE = (LABELS == 1).astype(int)

every_route = pytest.mark.parametrize("route", ROUTES)


def by_class(matrix):
    return [dict(enumerate(row)) for row in matrix.tolist()]


@cache
def expected_of_probabilities(task):
    if task == "binary":
        rows = rows_of(y_true=POSITIVE, y_score=expit(LOGITS[:, 1] - LOGITS[:, 0]))
    else:
        rows = rows_of(y_true=LABELS.tolist(), y_score=by_class(softmax(LOGITS, axis=1)))
    return expected_summary(task, rows)


def assert_reads(reading, expected):
    assert {name: reading[name] for name in expected} == close_to(expected, 1e-11)


@every_route
@pytest.mark.parametrize(
    ("task", "scores"),
    [
        ("binary", [5, 3]),
        ("binary", {0: -0.1, 1: 0.5}),
        ("binary", [0.6, 0.6]),
        ("multiclass", {"a": 2, "b": 1}),
        ("multiclass", {"a": 0.9, "b": 0.9, "c": 0.9}),
        ("multiclass", {"a": math.log(0.4), "b": math.log(0.6)}),
    ],
)
def test_class_scores_that_are_no_probabilities_are_refused(task, scores, route):
    with pytest.raises(ValueError, match=r"y_score .* `logits=True`"):
        route(task).add([{"y_true": 1, "y_score": scores}])


def test_one_such_row_of_a_matrix_is_named_and_refuses_the_batch():
    scores, metrics = softmax(LOGITS, axis=1), MulticlassMetrics(CLASSES)
    scores[77] *= 1.06
    with pytest.raises(ValueError, match=r"row 77: y_score adds up to 1\.06"):
        metrics.update_many(LABELS, y_score=scores)
    assert metrics.n == 0


@every_route
def test_rounded_probabilities_and_the_top_few_are_taken(route):
    scores = [{0: 0.35, 1: 0.35, 2: 0.35}, {1: 0.4}, {0: -1e-7, 2: 1 + 1e-7}]
    reading = read_through(route, "multiclass", rows_of(y_true=[0, 1, 2], y_score=scores))
    assert reading["log_loss"] == close_to(-(math.log(0.35) + math.log(0.4)) / 3)


@every_route
def test_multiclass_logits_read_as_their_softmax(route):
    rows = rows_of(y_true=LABELS.tolist(), y_score=by_class(LOGITS))
    reading = read_through(route, "multiclass", rows, logits=True)
    assert_reads(reading, expected_of_probabilities("multiclass"))


@every_route
@pytest.mark.parametrize("columns", [1, 2])
def test_binary_logits_read_as_their_sigmoid(columns, route):
    margin = LOGITS[:, 1] - LOGITS[:, 0]
    given = (margin if columns == 1 else LOGITS[:, :2]).tolist()
    reading = read_through(route, "binary", rows_of(y_true=POSITIVE, y_score=given), logits=True)
    assert_reads(reading, expected_of_probabilities("binary"))


def test_arrays_give_the_same_bits_as_rows_in_any_order_of_classes():
    whole, singly = (MulticlassMetrics(CLASSES, logits=True) for _ in range(2))
    whole.update_many(LABELS, y_score=LOGITS)
    for label, row in zip(LABELS, by_class(LOGITS), strict=True):
        singly.update(label, y_score=dict(reversed(row.items())))
    assert whole == singly
    whole, singly = (BinaryMetrics(0.8, logits=True) for _ in range(2))
    whole.update_many(POSITIVE, y_score=LOGITS[:, 1] / 9)
    for label, score in zip(POSITIVE, LOGITS[:, 1] / 9, strict=True):
        singly.update(label, y_score=score)
    assert whole == singly
    assert whole.tp + whole.fp == (expit(LOGITS[:, 1] / 9) >= 0.8).sum()


@every_route
@pytest.mark.parametrize("size", [50, 1000, 1e99])
def test_large_logits_are_still_ranked_apart(size, route):
    rows = rows_of(y_true=[0, 1, 0, 1], y_score=[-2 * size, -size, size, 2 * size])
    assert read_through(route, "binary", rows, logits=True)["auc"] == 0.75
    rows = [{**row, "y_score": {0: 0, 1: row["y_score"]}} for row in rows]
    assert read_through(route, "multiclass", rows, logits=True)["auc_macro"] == 0.75


def test_a_class_left_out_has_no_chance_and_a_tie_goes_to_the_first():
    metrics = MulticlassMetrics(logits=True)
    metrics.update_many(["a", "b", "c"], y_score=[{"b": 3, "a": 3}, {"b": -9}, {"c": -50, "a": 0}])
    assert metrics.confusion_matrix.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert metrics.per_class()["c"]["auc"] == 1
    metrics.revert("c", y_score={"c": -50, "a": 0})
    assert metrics.log_loss == close_to(math.log(2) / 2)


def test_thresholds_and_calibration_are_of_probabilities():
    margin = LOGITS[:, 1] - LOGITS[:, 0]
    metrics, plain = BinaryMetrics(logits=True), BinaryMetrics()
    metrics.update_many(POSITIVE, y_score=margin)
    plain.update_many(POSITIVE, y_score=expit(margin))
    assert metrics.ece == close_to(plain.ece, 1e-11)
    assert metrics.intervals()["brier"] == close_to(plain.intervals()["brier"], 1e-9)
    for point in (metrics.best_threshold(), metrics.at_threshold(0.9)):
        exact = sk.confusion_matrix(POSITIVE, expit(margin) >= point.threshold)
        again = BinaryMetrics(point.threshold, logits=True)
        again.update_many(POSITIVE, y_score=margin)
        assert point.confusion_matrix.tolist() == exact.tolist() == again.confusion_matrix.tolist()


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_comparison_takes_logits(task):
    given = [LOGITS[:, :2] * scale for scale in (1, 0.1)]
    logits, plain = Comparison(task, classes=[0, 1], logits=True), Comparison(task, classes=[0, 1])
    logits.update_many(POSITIVE, *given)
    plain.update_many(POSITIVE, *(softmax(each, axis=1) for each in given))
    assert (logits.loss, logits.difference) == ("brier", close_to(plain.difference))


def test_the_setting_is_stored_and_cannot_be_mixed():
    assert from_bytes(BinaryMetrics(logits=True).to_bytes()).logits
    assert pickle.loads(pickle.dumps(Fading(MulticlassMetrics(logits=True), 9))).logits
    with pytest.raises(ValueError, match="logits is False here and True there"):
        BinaryMetrics().merge(BinaryMetrics(logits=True))
    monitor = Monitor("binary", logits=True)
    monitor.observe({"y_true": 1, "y_score": 3}, NOW)
    with pytest.raises(SettingsConflict, match="logits"):
        Monitor("binary").load({key: bytes(part) for key, part in monitor.checkpoint().items()})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: BinaryMetrics(threshold=0, logits=True), "still a probability"),
        (lambda: BinaryMetrics(logits="false"), "True or False"),
        (lambda: Monitor("regression", logits=True), "for classification"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
