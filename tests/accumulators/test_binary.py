import math

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import BinaryMetrics
from tests.oracle import arrays_of, expected_summary
from tests.routes import ROUTES, read_through
from tests.rows import accumulate, close_to, random_rows, rows_of

SCORE_METRICS = {
    *("auc", "auc_error", "average_precision", "average_precision_error"),
    *("ks", "log_loss", "brier"),
}


def undefined(metrics):
    return {name for name, value in metrics.summary().items() if math.isnan(value)}


def test_with_no_rows_only_the_cells_are_defined():
    metrics = BinaryMetrics()
    assert metrics.summary().keys() - undefined(metrics) == {"tp", "fp", "tn", "fn"}
    assert (metrics.n, metrics.classes) == (0, [0, 1])
    assert metrics.confusion_matrix.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "expected"),
    [
        ([0, 1], [0, 1], set()),
        ([0, 1], [0, 0], {"precision", "mcc"}),
        ([0, 1], [1, 1], {"npv", "mcc"}),
        ([0, 0], [0, 1], {"recall", "fnr", "mcc"}),
        ([1, 1], [0, 1], {"specificity", "fpr", "mcc"}),
        ([0, 0], [0, 0], {"precision", "recall", "fnr", "f1", "jaccard", "mcc", "kappa"}),
    ],
)
def test_zero_over_zero_is_undefined(y_true, y_pred, expected):
    metrics = accumulate("binary", rows_of(y_true=y_true, y_pred=y_pred))
    assert undefined(metrics) == expected | SCORE_METRICS


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("threshold", [0.5, 0.0, -3.0, 0.1])
def test_a_score_at_the_threshold_is_positive(threshold, route):
    scores = [math.nextafter(threshold, -math.inf), threshold, threshold + 1]
    rows = rows_of(y_true=[1, 1, 1], y_score=scores)
    assert read_through(route, "binary", rows, threshold=threshold)["counts"] == [[0, 0], [1, 2]]


@pytest.mark.parametrize("route", ROUTES)
def test_y_pred_decides_and_y_score_ranks(route):
    rows = [{**row, "y_pred": i % 2} for i, row in enumerate(random_rows("binary", 60))]
    reading, expected = read_through(route, "binary", rows), expected_summary("binary", rows)
    assert {name: reading[name] for name in expected} == close_to(expected)


@pytest.mark.parametrize("route", ROUTES)
def test_score_metrics_use_only_the_rows_with_a_score(route):
    scored = random_rows("binary", 60)
    reading = read_through(route, "binary", [{"y_true": 1, "y_pred": 0}, *scored])
    expected = expected_summary("binary", scored)
    assert reading["fn"] == expected["fn"] + 1
    for name in SCORE_METRICS:
        assert reading[name] == close_to(expected[name])


def test_a_model_that_ranks_backwards():
    rows = [{**row, "y_score": 1 - row["y_score"]} for row in random_rows("binary", 200)]
    assert accumulate("binary", rows).summary() == close_to(expected_summary("binary", rows))


def test_tied_scores():
    rows = [{**row, "y_score": round(row["y_score"], 1)} for row in random_rows("binary", 200)]
    assert accumulate("binary", rows).summary() == close_to(expected_summary("binary", rows))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("score", [0.0, 5e-324, 1e-20, 1e-9, 1 - 1e-12, 1.0])
def test_log_loss_of_a_certain_answer(score, route):
    reading = read_through(route, "binary", rows_of(y_true=[0, 1], y_score=[score, score]))
    assert reading["log_loss"] == close_to(sk.log_loss([0, 1], [score, score]))


@pytest.mark.parametrize("score", [-2e-6, 1 + 2e-6, 7])
def test_log_loss_and_brier_are_undefined_only_while_a_score_is_no_probability(score):
    metrics = accumulate("binary", random_rows("binary", 30))
    before = metrics.summary()
    metrics.update(1, y_score=score)
    assert undefined(metrics) == {"log_loss", "brier"}
    metrics.revert(1, y_score=score)
    assert metrics.summary() == before


@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_fbeta(beta):
    rows = random_rows("binary", 200, weights="fractional")
    data = arrays_of("binary", rows)
    expected = sk.fbeta_score(data.y_true, data.y_pred, beta=beta, sample_weight=data.weight)
    assert accumulate("binary", rows).fbeta(beta) == close_to(expected)


@pytest.mark.parametrize("route", ROUTES)
def test_every_spelling_of_a_label(route):
    negatives = [0, False, 0.0, -0.0, "0", "0.0", "false", "False", "FALSE", np.False_, np.int8(0)]
    positives = [1, True, 1.0, "1", "1.0", "true", "tRuE", np.True_, np.float32(1), np.str_("1")]
    labels = negatives + positives
    reading = read_through(route, "binary", rows_of(y_true=labels, y_pred=labels))
    assert reading["counts"] == [[len(negatives), 0], [0, len(positives)]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("classes", [("ok", "fraud"), (-1, 1), (1, 0), (2, "two")])
def test_declared_classes_stand_for_negative_and_positive(classes, route):
    rows = random_rows("binary", 40)
    renamed = [{**row, "y_true": str(classes[row["y_true"]])} for row in rows]
    expected = {**read_through(route, "binary", rows), "classes": list(classes)}
    assert read_through(route, "binary", renamed, classes=classes) == expected


def test_declared_classes_are_the_only_labels():
    with pytest.raises(ValueError, match="y_true"):
        BinaryMetrics(classes=("ok", "fraud")).update(1, "ok")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "spell",
    [
        lambda p: {0: 1 - p, 1: p},
        lambda p: {True: p, False: 1 - p},
        lambda p: {"false": 1 - p, "true": p},
        lambda p: {1: p},
        lambda p: [1 - p, p],
    ],
)
def test_class_probabilities_give_the_positive_classes_score(spell, route):
    rows = random_rows("binary", 40)
    spelled = [{**row, "y_score": spell(row["y_score"])} for row in rows]
    assert read_through(route, "binary", spelled) == read_through(route, "binary", rows)


def test_a_positive_class_absent_from_the_probabilities_scores_zero():
    absent = accumulate("binary", [{"y_true": 0, "y_score": {False: 1.0}}])
    assert absent == accumulate("binary", [{"y_true": 0, "y_score": 0.0}])


def test_arguments_by_position_are_label_decision_and_weight():
    metrics = BinaryMetrics()
    metrics.update(1, 0, 2.5)
    metrics.update_many([0], [1], [4])
    assert metrics.confusion_matrix.tolist() == [[0, 4], [2.5, 0]]
    metrics.revert(1, 0, 2.5)
    assert (metrics.n, metrics.fn, metrics.fp) == (1, 0, 4)


def test_changing_what_was_read_does_not_change_the_accumulator():
    rows = random_rows("binary", 20)
    metrics = accumulate("binary", rows)
    metrics.classes.reverse()
    metrics.confusion_matrix.fill(0)
    metrics.summary().clear()
    assert metrics.classes == [0, 1]
    assert metrics.confusion_matrix.sum() == 20
    assert metrics.summary() == accumulate("binary", rows).summary()
