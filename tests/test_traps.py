"""Small inputs on which metric libraries are known to go wrong, by every route that they fit."""

import math
import pickle
from math import nan

import numpy as np
import pytest

import streameval
from streameval import BinaryMetrics, Monitor, RegressionMetrics, Rolling, TimeRolling
from tests.routes import NOW, ROUTES, WINDOWS, read_through
from tests.rows import close_to, rows_of


def scored(y_true, y_score):
    return rows_of(y_true=y_true, y_score=y_score)


def decided(y_true, y_pred, **more):
    return rows_of(y_true=y_true, y_pred=y_pred, **more)


def with_errors(*errors, **more):
    return decided([0] * len(errors), errors, **more)


def last_is_one_too_high(base):
    return decided([base + i for i in (1, 2, 3, 4)], [base + i for i in (1, 2, 3, 5)])


TWO_AND_TWO = [0, 0, 1, 1]
FRAUD = scored(["ok", "ok", "fraud", "fraud"], [0.1, 0.2, 0.8, 0.9])

# name: (task, settings, rows, expected)
TRAPS = {
    "scores close together still rank": (
        "binary", {}, scored(TWO_AND_TWO, [0.001, 0.002, 0.003, 0.004]), {"auc": 1},
    ),
    "logits rank but have no log loss": (
        "binary", {}, scored(TWO_AND_TWO, [-2, 0.9, 1.5, 2]), {"auc": 1, "log_loss": nan},
    ),
    "logits that a sigmoid would saturate still rank": (
        "binary", {}, scored(TWO_AND_TWO, [20, 21, 22, 23]), {"auc": 1},
    ),
    "a single class has no auc and a full matrix": (
        "binary", {}, scored([0, 0, 0], [0.2, 0.5, 0.7]), {"auc": nan, "counts": [[1, 2], [0, 0]]},
    ),
    "the second declared class is the positive one": (
        "binary", {"classes": ("ok", "fraud")}, FRAUD, {"auc": 1, "classes": ["ok", "fraud"]},
    ),
    "the order of arrival does not pick the positive class": (
        "binary", {}, decided([1, 1, 1, 0], [1, 0, 0, 0]), {"precision": 1, "recall": 1 / 3},
    ),
    "average precision is not interpolated": (
        "binary", {}, scored([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.6]), {"average_precision": 5 / 6},
    ),
    "large cells do not overflow mcc": (
        "binary", {}, decided([1, 0, 0, 1], [1, 0, 1, 0], weight=[9e4, 9e4, 1e4, 1e4]),
        {"mcc": 0.8},
    ),
    "a large total still moves by one": (
        "binary", {}, decided([1] * 1001, [1] + [0] * 1000, weight=[2**24] + [1] * 1000),
        {"accuracy": 2**24 / (2**24 + 1000)},
    ),
    "an unseen declared class is left out of macro averages": (
        "multiclass", {"classes": [0, 1, 2, 3]}, decided([0, 1, 1], [0, 1, 1]), {"f1_macro": 1},
    ),
    "a class that is never predicted counts as zero": (
        "multiclass", {}, decided([0, 1, 2], [0, 1, 1]), {"f1_macro": 5 / 9},
    ),
    "a text key names the numeric class": (
        "multiclass", {}, scored([1], [{"0": 0.1, "1": 0.9}]), {"accuracy": 1, "classes": [0, 1]},
    ),
    "r2 around ten thousand": ("regression", {}, last_is_one_too_high(1e4), {"r2": 0.8}),
    "r2 around a trillion": ("regression", {}, last_is_one_too_high(1e12 + 1e4), {"r2": 0.8}),
    "r2 of small targets": (
        "regression", {}, decided([0.001, 0.002, 0.003], [0.003, 0.002, 0.001]), {"r2": -3},
    ),
    "r2 when the weights add up to less than one": (
        "regression", {}, decided([1, 2, 3], [1, 2, 4], weight=[0.25] * 3), {"r2": 0.5},
    ),
    "errors are weighted": (
        "regression", {}, with_errors(1, 5, weight=[3, 1]), {"mae": 2, "mse": 7},
    ),
}  # fmt: skip

# name: (task, rows kept, rows, expected to the last bit)
WINDOW_TRAPS = {
    "classes leave with their rows": (
        "multiclass", 2, decided("ccab", "ddab", weight=[0.1, 0.2, 1, 1]),
        {"f1_macro": 1, "classes": ["a", "b"]},
    ),
    "a huge error leaves no trace": ("regression", 2, with_errors(1e9, 1, 1), {"mse": 1}),
    "small errors leave no trace": ("regression", 2, with_errors(0.3, 0.4, 0, 0), {"rmse": 0}),
    "targets that become constant have no r2": (
        "regression", 3, decided([0.1, 0.2, 1, 1, 1], [0.5] * 5), {"r2": nan},
    ),
}  # fmt: skip


def assert_has(reading, expected, tolerance=1e-12):
    for name, value in expected.items():
        assert reading[name] == (value if isinstance(value, list) else close_to(value, tolerance))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("trap", TRAPS)
def test_trap(trap, route):
    task, settings, rows, expected = TRAPS[trap]
    assert_has(read_through(route, task, rows, **settings), expected)


@pytest.mark.parametrize("route", WINDOWS)
@pytest.mark.parametrize("trap", WINDOW_TRAPS)
@pytest.mark.parametrize("read_between_rows", [False, True])
def test_window_trap(trap, route, read_between_rows):
    task, last, rows, expected = WINDOW_TRAPS[trap]
    window = route(task, last=last)
    for batch in [[row] for row in rows] if read_between_rows else [rows]:
        window.add(batch)
        reading = window.read()
    assert_has(reading, {"n": last, **expected}, tolerance=0)


@pytest.mark.parametrize("route", ROUTES)
def test_named_binary_labels_ask_for_classes(route):
    with pytest.raises(ValueError, match="classes"):
        route("binary").add(FRAUD)


@pytest.mark.parametrize("route", ROUTES)
def test_a_fractional_binary_label_is_refused(route):
    with pytest.raises(ValueError, match="y_true"):
        route("binary").add(scored([0.2], [0.5]))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("task", "labels", "y_pred", "expected"),
    [("multiclass", (0, 1), 1, {"classes": [0, 1]}), ("regression", (1, 3), 2, {"mse": 1})],
)
def test_a_nan_label_is_refused_and_spoils_nothing(task, labels, y_pred, expected, route):
    target = route(task)
    target.add(decided(labels[:1], [y_pred]))
    with pytest.raises(ValueError, match="y_true"):
        target.add(decided([nan], [y_pred]))
    target.add(decided(labels[1:], [y_pred]))
    assert_has(target.read(), {"n": 2, **expected})


def test_two_hundred_thousand_rows_do_not_overflow_mcc():
    cells = [90_000, 90_000, 10_000, 10_000]
    metrics = BinaryMetrics()
    metrics.update_many(np.repeat([1, 0, 0, 1], cells), np.repeat([1, 0, 1, 0], cells))
    assert metrics.mcc == close_to(0.8)


def test_single_rows_still_count_after_sixteen_million():
    hits = np.ones(2**20, dtype=bool)
    metrics = BinaryMetrics()
    for _ in range(16):
        metrics.update_many(hits, hits)
    for _ in range(1000):
        metrics.update(1, 0)
    assert metrics.n == 2**24 + 1000
    assert round(metrics.accuracy, 7) == 0.9999404


def test_a_timestamp_in_milliseconds_does_not_move_the_monitors_clock():
    monitor = Monitor(task="regression", windows=["10s"])
    with pytest.raises(ValueError, match="milliseconds"):
        monitor.observe({"y_true": 0, "y_pred": 9, "ts": NOW * 1000}, now=NOW)
    monitor.observe({"y_true": 0, "y_pred": 1, "ts": NOW + 1}, now=NOW + 1)
    assert monitor.snapshots(now=NOW + 2)[0]["windows"]["10s"]["metrics"]["mae"] == 1
    assert monitor.snapshots(now=NOW + 12)[0]["windows"]["10s"]["n"] == 0


def test_a_row_older_than_the_period_stays_out():
    window = TimeRolling(RegressionMetrics(), period=10)
    monitor = Monitor(task="regression", windows=["10s"])
    for row in with_errors(1, 9, ts=[100, 0]):
        window.update(**row)
        monitor.observe(row, now=100)
    assert window.mae == 1
    assert monitor.snapshots(now=100)[0]["windows"]["10s"]["metrics"]["mae"] == 1


def test_counting_goes_on_after_saving_and_loading():
    metrics = RegressionMetrics()
    metrics.update(0, 4)
    loaded = streameval.from_bytes(metrics.to_bytes())
    loaded.update(0, 2)
    assert loaded.mae == 3


def test_a_window_keeps_its_rows_and_size_after_saving_and_loading():
    window = Rolling(RegressionMetrics(), window_size=2)
    window.update(0, 4)
    loaded = pickle.loads(pickle.dumps(window))
    loaded.update(0, 2)
    assert loaded.mae == 3
    loaded.update(0, 0)
    assert loaded.mae == 1
    assert math.isnan(loaded.r2)
