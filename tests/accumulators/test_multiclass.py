import math

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import MulticlassMetrics
from tests.oracle import ORACLE, arrays_of, expected_summary
from tests.routes import ROUTES, Batch, Shards, Updates, read_through
from tests.rows import CLASSES, accumulate, close_to, random_rows, rows_of


def all_right(labels):
    return rows_of(y_true=labels, y_pred=labels)


def test_with_no_rows_nothing_is_defined():
    metrics = MulticlassMetrics()
    assert all(math.isnan(value) for value in metrics.summary().values())
    assert (metrics.classes, metrics.per_class()) == ([], {})
    assert metrics.confusion_matrix.shape == (0, 0)


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_the_matrix_and_each_class_equal_scikit_learns(weights):
    rows = random_rows("multiclass", 400, weights=weights)
    metrics, d = accumulate("multiclass", rows), arrays_of("multiclass", rows)
    decisions = {"y_true": d.y_true, "y_pred": d.y_pred, "sample_weight": d.weight}
    assert metrics.confusion_matrix == close_to(sk.confusion_matrix(**decisions))
    precision, recall, f1, support = sk.precision_recall_fscore_support(**decisions)
    assert list(metrics.per_class()) == CLASSES
    for c, reading in metrics.per_class().items():
        expected = {
            "support": support[c],
            "precision": precision[c],
            "recall": recall[c],
            "f1": f1[c],
            "auc": sk.roc_auc_score(d.y_true == c, d.y_score[:, c], sample_weight=d.weight),
            "auc_error": 0,
        }
        assert {name: reading[name] for name in expected} == close_to(expected)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_averages_when_one_class_is_never_true_and_another_never_predicted():
    rows = rows_of(y_true=[0, 0, 1, 1, 2, 2], y_pred=[0, 3, 1, 0, 1, 3], y_score=[{0: 1}] * 6)
    metrics, data = accumulate("multiclass", rows), arrays_of("multiclass", rows)
    for name, metric in ORACLE["multiclass"].items():
        if not name.startswith(("auc", "log_loss")):
            assert getattr(metrics, name) == close_to(metric(data)), name
    assert math.isnan(metrics.per_class()[2]["precision"])
    assert math.isnan(metrics.per_class()[3]["recall"])


def test_auc_averages_the_classes_where_it_is_defined():
    rows = [row for row in random_rows("multiclass", 200) if row["y_true"] != 3]
    metrics, d = accumulate("multiclass", rows), arrays_of("multiclass", rows)
    each = [sk.roc_auc_score(d.y_true == c, d.y_score[:, c]) for c in range(3)]
    assert math.isnan(metrics.per_class()[3]["auc"])
    assert metrics.auc_macro == close_to(np.mean(each))
    assert metrics.auc_weighted == close_to(np.average(each, weights=np.bincount(d.y_true)))


@pytest.mark.parametrize("route", ROUTES)
def test_an_absent_class_has_probability_zero_even_before_it_was_seen(route):
    rows = rows_of(
        y_true=[0, 1, 0, 1, 2, 2, 3, 0, 3],
        y_score=[
            {0: 1.0},
            {0: 1.0},
            {0: 0.6, 1: 0.4},
            {0: 0.3, 1: 0.7},
            {0: 0.55, 1: 0.45},
            {1: 0.2, 2: 0.8},
            {2: 0.9, 3: 0.1},
            {0: 0.1, 3: 0.9},
            {0: 0.0, 3: 1.0},
        ],
    )
    reading = read_through(route, "multiclass", rows)
    expected = expected_summary("multiclass", rows)
    assert {name: reading[name] for name in expected} == close_to(expected)


@pytest.mark.parametrize("route", ROUTES)
def test_score_metrics_use_only_the_rows_with_a_score(route):
    scored = random_rows("multiclass", 80)
    reading = read_through(route, "multiclass", [*all_right([0, 1, 1, "other"]), *scored])
    expected = expected_summary("multiclass", scored)
    for name in ("auc_macro", "auc_weighted", "log_loss"):
        assert reading[name] == close_to(expected[name])


def test_log_probabilities_are_logits():
    rows = random_rows("multiclass", 80)
    logs = [{**r, "y_score": {c: math.log(p) for c, p in r["y_score"].items()}} for r in rows]
    summary = accumulate("multiclass", logs, logits=True).summary()
    assert summary == close_to(expected_summary("multiclass", rows))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("classes", "winner"), [(None, "a"), (["c", "b", "a"], "b")])
def test_a_tie_goes_to_the_first_class_in_order(classes, winner, route):
    ties = [{"b": 0.4, "a": 0.4, "c": 0.2}, {"c": 0.2, "a": 0.4, "b": 0.4}]
    rows = rows_of(y_true=[winner, winner], y_score=ties)
    assert read_through(route, "multiclass", rows, classes=classes)["accuracy"] == 1


@pytest.mark.parametrize("route", ROUTES)
def test_a_row_of_probabilities_is_in_the_order_of_classes(route):
    order = [2, 0, 3, 1]
    rows = random_rows("multiclass", 40)
    listed = [{**row, "y_score": [row["y_score"][c] for c in order]} for row in rows]
    reading = read_through(route, "multiclass", listed, classes=order)
    assert reading == read_through(route, "multiclass", rows, classes=order)
    assert reading["classes"] == order


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("classes", "row", "named"),
    [
        (None, {"y_true": 0, "y_score": [0.5, 0.5]}, "classes"),
        ([0, 1, 2], {"y_true": 0, "y_score": [0.5, 0.5]}, "y_score"),
        ([0, 1, 2], {"y_true": 0, "y_score": [0.25] * 4}, "y_score"),
        ([0, 1, 2], {"y_true": 0, "y_score": {0: 0.5, 3: 0.5}}, "y_score"),
        ([0, 1, 2], {"y_true": 3, "y_pred": 0}, "y_true"),
        ([0, 1, 2], {"y_true": 0, "y_pred": 3}, "y_pred"),
        (None, {"y_true": 0, "y_score": {1: 0.3, "1": 0.7}}, "y_score"),
    ],
)
def test_a_row_that_does_not_fit_the_classes_is_refused(classes, row, named, route):
    with pytest.raises(ValueError, match=named):
        route("multiclass", classes=classes).add([row])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1, 1.0, "1", "1.0", True, "true", np.int8(1), np.float32(1), np.str_("1")], [1]),
        ([0, -0.0, "0", False, "false"], [0]),
        ([-3, "-3", -3.0], [-3]),
        ([1, "01", "1.50"], [1, "01", "1.50"]),
        (["b", 10, "a", "9", -1, "B"], [-1, 9, 10, "B", "a", "b"]),
        ([2**53, 2**53 + 1, str(2**53 + 1)], [2**53, 2**53 + 1]),
        (["é", "猫", "a\0b", "a"], ["a", "a\0b", "é", "猫"]),
    ],
)
def test_found_classes_are_unified_and_sorted(labels, classes, route):
    found = read_through(route, "multiclass", all_right(labels))["classes"]
    assert [(c, type(c)) for c in found] == [(c, type(c)) for c in classes]


def test_a_class_is_found_through_any_argument_of_a_row_that_weighs_something():
    metrics = MulticlassMetrics()
    metrics.update("label", "decision", y_score={"key": 0.0})
    metrics.update("x", "y", weight=0, y_score={"z": 1.0})
    assert metrics.classes == ["decision", "key", "label"]
    metrics.revert("label", "decision", y_score={"key": 0.0})
    assert metrics.classes == []


@pytest.mark.parametrize("route", [Updates, Batch, Shards])
def test_the_class_past_a_thousand_is_refused(route):
    target = route("multiclass")
    target.add(all_right(range(999)))
    with pytest.raises(ValueError, match=r"1,?000"):
        target.add([{"y_true": "one more", "y_pred": "and another"}])
    target.add(all_right(["the last"]))
    assert target.target.n == 1000
    assert target.target.classes == [*range(999), "the last"]


def test_a_class_that_left_frees_its_place():
    metrics = accumulate("multiclass", all_right(range(1000)))
    metrics.revert(5, 5)
    metrics.update("new", 6)
    rows = [*all_right([c for c in range(1000) if c != 5]), {"y_true": "new", "y_pred": 6}]
    assert metrics == accumulate("multiclass", rows)
