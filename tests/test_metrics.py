"""Every metric has the value that scikit-learn gives, by every route."""

from functools import cache

import pytest

from streameval.accumulators.catalogue import METRICS
from tests.oracle import ORACLE, expected_summary
from tests.routes import ROUTES, read_through
from tests.rows import accumulate, close_to, random_rows, rows_of


@cache
def sample(task, weights):
    rows = random_rows(task, 700, weights=weights)
    return rows, expected_summary(task, rows)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
def test_every_metric_equals_scikit_learns(task, weights, route):
    rows, expected = sample(task, weights)
    reading = read_through(route, task, rows)
    assert reading["n"] == len(rows)
    assert {name: reading[name] for name in expected} == close_to(expected)


def test_the_catalogue_the_summary_and_the_properties_name_the_same_metrics(task):
    metrics = accumulate(task, random_rows(task, 50))
    summary = metrics.summary()
    assert list(summary) == [metric.name for metric in METRICS[task]]
    assert summary.keys() == ORACLE[task].keys()
    assert {name: getattr(metrics, name) for name in summary} == summary
    assert {type(value) for value in summary.values()} == {float}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("tp", "fn", "tn", "fp", "expected"),
    [
        (20, 40, 40, 0, {"accuracy": 0.6, "recall": 1 / 3, "precision": 1}),
        (1, 19, 75, 5, {"accuracy": 0.76, "precision": 1 / 6, "recall": 0.05}),
        (1, 19, 75, 5, {"specificity": 0.9375}),
    ],
)
def test_worked_examples(tp, fn, tn, fp, expected, route):
    rows = rows_of(
        y_true=[1] * (tp + fn) + [0] * (tn + fp), y_pred=[1] * tp + [0] * (fn + tn) + [1] * fp
    )
    reading = read_through(route, "binary", rows)
    assert reading["counts"] == [[tn, fp], [fn, tp]]
    assert {name: reading[name] for name in expected} == close_to(expected)
