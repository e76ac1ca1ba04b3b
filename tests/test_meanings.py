"""Input that means something other than it seems to is read as it was meant, or refused."""

import math
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk

from streameval import (
    BinaryMetrics,
    Comparison,
    Monitor,
    MulticlassMetrics,
    RegressionMetrics,
    Rolling,
    TimeRolling,
)
from streameval.monitor import Event
from tests.routes import NOW, ROUTES, read_through
from tests.rows import BINS, close_to, rows_of

every_route = pytest.mark.parametrize("route", ROUTES)

TEXT_WITH_A_GAP = {
    "a list": ["a", None, "b"],
    "a list from pandas": ["a", math.nan, "b"],
    "a list with NA": ["a", pd.NA, "b"],
    "objects": np.array(["a", math.nan, "b"], object),
    "masked": np.ma.array(["a", "x", "b"], mask=[0, 1, 0]),
    "pandas str": pd.Series(["a", None, "b"]),
    "pandas string": pd.Series(["a", None, "b"], dtype="string[python]"),
    "pandas objects": pd.Series(["a", math.nan, "b"], dtype=object),
    "pandas category": pd.Series(["a", None, "b"], dtype="category"),
    "pandas category, sliced": pd.Series([*"wxyza", None, "b"], dtype="category")[4:],
    "polars": pl.Series(["a", None, "b"]),
    "polars category": pl.Series(["a", None, "b"], dtype=pl.Categorical),
    "polars enum": pl.Series(["a", None, "b"], dtype=pl.Enum([*"wxyzab"])),
    "polars objects": pl.Series(["a", None, "b"], dtype=pl.Object),
    "Arrow": pa.array(["x", "a", None, "b"])[1:],
    "Arrow dictionary": pa.array(pd.Categorical(["a", None, "b"])),
    "Arrow null in a dictionary": pa.array(["a", None, "b"]).dictionary_encode("encode"),
    "Arrow chunks": pa.chunked_array(
        [pa.array(x).dictionary_encode() for x in (["a", None], ["b"])]
    ),
}
NUMBERS_WITH_A_GAP = {
    "a list with NA": [0, pd.NA, 1],
    "masked": np.ma.array([0, 1, 1], mask=[0, 1, 0]),
    "pandas Int64": pd.Series([0, None, 1], dtype="Int64"),
    "pandas boolean": pd.Series([False, None, True], dtype="boolean"),
    "pandas Arrow": pd.Series([0, None, 1], dtype="int8[pyarrow]"),
    "pandas category": pd.Categorical([0, None, 1]),
    "polars": pl.Series([0, None, 1], dtype=pl.UInt8),
    "polars Int128": pl.Series([0, None, 1], dtype=pl.Int128),
    "Arrow bits": pa.array([True] * 11 + [False, None, True])[11:],
    "Arrow float16": pa.array(np.float16([0, 1, 1]), mask=np.array([False, True, False])),
    "Arrow dictionary": pa.array(pd.Categorical([0, None, 1])),
    "Arrow chunks": pa.chunked_array([pa.array(x).dictionary_encode() for x in ([0, None], [1])]),
}
DURATIONS = {
    "numpy": np.array([5, 6], "m8[ns]"),
    "a list": list(np.array([5, 6], "m8[ns]")),
    "pandas": pd.Series(np.array([5, 6], "m8[us]")),
    "polars": pl.Series(np.array([5, 6], "m8[ns]")),
    "Arrow": pa.array([5, None], pa.duration("ns")),
    "times": pa.array([5, 6], pa.timestamp("ns", "UTC")),
}


def each(columns):
    return pytest.mark.parametrize("column", columns.values(), ids=columns)


def observed(monitor, count, **columns):
    refusals = monitor.observe_columns(Event(**columns), count, NOW)
    return [(row, reason) for row, reason, _ in refusals]


@every_route
def test_a_score_that_rounding_took_past_an_edge_is_on_it_but_ranks_as_sent(route):
    labels, scores = [1, 0, 0, 1] * 5, [1.0000001, 1.0, -1e-7, 0.25] * 5
    reading = read_through(route, "binary", rows_of(y_true=labels, y_score=scores))
    assert reading["log_loss"] == close_to(sk.log_loss(labels, np.clip(scores, 0, 1)))
    assert reading["brier"] == sk.brier_score_loss(labels, np.clip(scores, 0, 1))
    assert reading["auc"] == sk.roc_auc_score(labels, scores)


def test_calibration_and_a_comparison_take_such_a_score_too():
    metrics, comparison = BinaryMetrics(), Comparison("binary")
    metrics.update_many([1, 0], y_score=[1.0000001, -1e-7])
    comparison.update(1, 1.0000001, 0.5)
    assert (metrics.ece, comparison.loss, comparison.difference) == (0, "brier", 0.25)


@every_route
@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.9, 1 / 7, -0.3])
def test_a_float32_score_is_held_against_the_threshold_as_numpy_does(threshold, route):
    at = np.float32(threshold)
    scores = np.float32([np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf)] * 6)
    assert (scores >= threshold).sum() == 12
    for given in (scores, scores.tolist()):
        rows = rows_of(y_true=[1] * 18, y_score=given)
        assert read_through(route, "binary", rows, threshold=threshold)["tp"] == 12


@pytest.mark.parametrize(("score", "threshold"), [(0.5, 0.5000000001), (0, 1e-50), (1, 1 + 1e-9)])
def test_a_threshold_just_over_a_round_score_still_leaves_it_out(score, threshold):
    metrics = BinaryMetrics(threshold)
    metrics.update(1, y_score=score)
    assert metrics.fn == 1


def test_another_threshold_gives_the_counts_that_numpy_does_on_float32_rows():
    scores = np.random.default_rng(0).random(9 * BINS, np.float32)
    scores[:100] = 0.7
    labels = np.arange(len(scores)) % 2
    for rows in (slice(1000), slice(None)):
        metrics = BinaryMetrics()
        metrics.update_many(labels[rows], y_score=scores[rows])
        for asked in (0.7, *np.linspace(0.01, 0.99, 50), metrics.pr_curve().thresholds[-1]):
            point = metrics.at_threshold(asked)
            assert point.tp + point.fp == (scores[rows] >= point.threshold).sum()
    metrics = BinaryMetrics()
    metrics.update(1, y_score=np.float32(0.7))
    assert metrics.at_threshold(0.7).tp == 1


@each(TEXT_WITH_A_GAP)
def test_a_missing_text_is_absent_however_it_is_marked(column):
    monitor = Monitor("multiclass", windows=["all"], segments=["tag"])
    assert not observed(monitor, 3, id=[1, 2, 3], y_true=column, y_pred=[*"aab"])
    [snapshot] = monitor.snapshots(NOW)
    assert snapshot["windows"]["all"]["confusion"] == {
        "classes": [*"ab"],
        "counts": [[1, 0], [0, 1]],
    }
    assert snapshot["counters"]["pending"] == 1
    assert not observed(
        monitor, 3, id=column, model=column, tags={"tag": column}, y_true=[*"aab"], y_pred=[*"aab"]
    )
    assert monitor.models == ["default", "a", "b"]
    assert monitor.snapshot("default", NOW)["segments"] == {"tag": {}}
    with pytest.raises(ValueError, match="row 1: y_true is missing"):
        MulticlassMetrics().update_many(column, [*"aab"])


@each(NUMBERS_WITH_A_GAP)
def test_a_missing_number_is_absent_however_it_is_marked(column):
    with pytest.raises(ValueError, match="row 1: y_true is missing"):
        BinaryMetrics().update_many(column, y_score=[0.1, 0.2, 0.9])
    metrics = BinaryMetrics()
    metrics.update_many([0, 1, 1], column, y_score=[0.9, 0.9, 0.1])
    assert metrics.accuracy == 1


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT])
def test_pandas_missing_values_are_absent_in_an_event(missing):
    monitor = Monitor("binary", windows=["1h"])
    gaps = dict.fromkeys(("stream", "model", "id", "ts", "y_pred", "weight", "tags"), missing)
    monitor.observe({"y_true": 1, "y_score": 0.9, **gaps}, NOW)
    assert monitor.snapshot("default", NOW)["windows"]["1h"]["metrics"]["tp"] == 1


@pytest.mark.parametrize("make", [pl.Series, pd.Series, pa.array])
@pytest.mark.parametrize("zone", [None, UTC])
def test_a_missing_time_is_now(make, zone):
    long_ago = datetime(2020, 1, 1, tzinfo=zone)
    monitor = Monitor("binary", windows=["1h", "all"])
    assert not observed(monitor, 2, ts=make([long_ago, None]), y_true=[1, 1], y_pred=[1, 1])
    assert [window["n"] for window in monitor.snapshots(NOW)[0]["windows"].values()] == [1, 2]


@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, pl.Series, pa.array])
def test_float32_ids_and_classes_that_may_have_been_rounded_are_refused(wrap):
    column = wrap(np.float32([2**24 - 2, 2**24 - 1, 2**24 + 1, 1e8]))
    refusals = observed(Monitor("binary"), 4, id=column, y_score=[0.5] * 4)
    assert refusals == [(2, "bad_id"), (3, "bad_id")]
    with pytest.raises(ValueError, match=r"row 2: y_true .* a float32 rounds whole numbers over"):
        MulticlassMetrics().update_many(column, [1] * 4)
    metrics = RegressionMetrics()
    metrics.update_many(column, column)
    assert metrics.n == 4


@each(DURATIONS)
def test_durations_and_times_are_no_numbers(task, column):
    monitor = Monitor(task)
    for field in ("y_true", "y_pred", "weight", "id"):
        given = {"y_true": [1, 1], "y_pred": [1, 1], field: column}
        try:
            assert observed(monitor, 2, **given) == [(0, f"bad_{field}"), (1, f"bad_{field}")]
        except ValueError as error:
            assert str(error).startswith(f"{field} is a column of")  # noqa: PT017
    assert not monitor.models


def test_one_index_in_two_orders_is_refused_through_every_call():
    ours = pd.Series([0.0, 1.0, 1.0], index=[*"abc"])
    other = ours[::-1]
    calls = [
        lambda: RegressionMetrics().update_many(ours, other),
        lambda: RegressionMetrics().update_many(ours.to_numpy(), ours, weight=other),
        lambda: BinaryMetrics().update_many(ours, y_score=other.to_frame()),
        lambda: MulticlassMetrics().update_many([0, 1, 1], y_score={0: 1 - ours, 1: other}),
        lambda: Rolling(RegressionMetrics(), 9).update_many(ours, other),
        lambda: TimeRolling(RegressionMetrics(), 9).update_many(ours, ours, ts=other),
        lambda: Comparison("regression").update_many(ours, ours, other),
        lambda: observed(Monitor("regression"), 3, y_true=ours, y_pred=ours, tags={"t": other}),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="same index in different orders"):
            call()


@pytest.mark.parametrize("index", [[*"abc"], [*"bcd"], [0, 1, 2], [("a", 1), ("b", 1), ("c", 1)]])
def test_equal_or_unrelated_indexes_pair_by_position(index):
    metrics = RegressionMetrics()
    metrics.update_many(pd.Series([1, 2, 3], [*"abc"]), pd.Series([1, 2, 3], pd.Index(index)))
    assert metrics.mae == 0


@every_route
def test_a_signed_whole_number_is_that_number(route):
    rows = rows_of(y_true=["+1", "-1", "+1.0", "-0"], y_pred=[1, -1, "1", "+0"])
    reading = read_through(route, "multiclass", rows)
    assert (reading["classes"], reading["accuracy"]) == ([-1, 0, 1], 1)


@every_route
@pytest.mark.parametrize("wrap", [list, np.array])
def test_an_array_of_one_binary_score_is_that_score(wrap, route):
    rows = rows_of(y_true=[0, 1], y_score=[wrap([0.2]), wrap([0.9])])
    assert read_through(route, "binary", rows)["brier"] == close_to(0.025)


def test_a_window_s_calibration_is_never_read_off_bins_that_old_rows_made_coarse():
    rng, window = np.random.default_rng(0), Rolling(BinaryMetrics(), 2 * BINS)
    for scores in (rng.random(2 * BINS), rng.integers(0, 999, 2 * BINS) / 7777):
        for batch in np.split(scores, 64):
            window.update_many(rng.random(len(batch)) < batch, y_score=batch)
            assert window.n
    assert window.ece == window.current().ece


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_tensor_is_a_column_as_it_comes_out_of_a_model(dtype):
    torch = pytest.importorskip("torch")
    scores = torch.tensor([[0.25], [0.75], [0.5]], requires_grad=True).to(getattr(torch, dtype))
    metrics = BinaryMetrics()
    metrics.update_many(torch.tensor([0, 1, 0]), y_score=scores)
    assert (metrics.auc, metrics.brier) == (1, 0.125)
