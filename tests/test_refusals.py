"""Bad input raises ValueError that names the cause, and changes nothing."""

from functools import cache
from math import inf, nan

import numpy as np
import pytest

from streameval import BinaryMetrics, MulticlassMetrics, Rolling, TimeRolling
from tests.routes import (
    NOW,
    ROUTES,
    Batch,
    ObserveColumns,
    ObserveMany,
    RollingBatch,
    TimedBatch,
    read_through,
)
from tests.rows import ACCUMULATORS, BINS, accumulate, columns_of, random_rows

NOT_NUMBERS = [nan, inf, -inf, 1.1e100, -1.1e100, 10**400, "0.5", b"1", 1j, [1.0, 2.0, 3.0]]

# (task, argument, value): a good row with this one value put in is refused.
BAD_VALUES = [
    *((task, "weight", value) for task in ACCUMULATORS for value in [-1, -1e-300, *NOT_NUMBERS]),
    *(("binary", "y_true", value) for value in [-1, 2, 0.2, nan, inf, "yes", "", [1], 2**64 + 1]),
    *(("binary", "y_pred", value) for value in [-1, 2, 0.7, nan, "yes"]),
    *(("binary", "y_score", value) for value in [*NOT_NUMBERS, {1: nan}, {"cat": 0.5}]),
    *(("multiclass", name, v) for name in ("y_true", "y_pred") for v in [nan, inf, [1], {1: 1}]),
    *(("multiclass", "y_score", {"new": 0.5, 1: value}) for value in NOT_NUMBERS),
    *(("multiclass", "y_score", value) for value in [0.5, "0.5", {nan: 0.5}]),
    *(("regression", name, value) for name in ("y_true", "y_pred") for value in NOT_NUMBERS),
    ("regression", "y_score", 0.5),
]
bad_values = pytest.mark.parametrize(
    ("kind", "argument", "value"), BAD_VALUES, ids=lambda value: str(value)[:20]
)


def frozen(reading):
    """A reading in a form in which NaN equals NaN."""
    return repr(reading)


@bad_values
def test_a_bad_value_is_refused_by_every_route_and_changes_nothing(kind, argument, value):
    *rows, good = random_rows(kind, 6)
    for route in ROUTES:
        target = route(kind)
        target.add(rows)
        before = frozen(target.read())
        with pytest.raises(ValueError, match=argument):
            target.add([{**good, argument: value}])
        assert frozen(target.read()) == before, route.__name__


@bad_values
def test_a_bad_value_refuses_its_whole_batch_and_names_its_row(kind, argument, value):
    rows = random_rows(kind, 50)
    rows[37] = {**rows[37], argument: value}
    for route in (Batch, RollingBatch, TimedBatch):
        target = route(kind)
        empty = frozen(target.read())
        with pytest.raises(ValueError, match=argument) as refusal:
            target.add(rows)
        # Regression takes no y_score column at all, so no one row is at fault.
        if (kind, argument) != ("regression", "y_score"):
            refusal.match(r"\b37\b")
        assert frozen(target.read()) == empty, route.__name__


@cache
def good_rows_and_their_reading(kind, route):
    rows = random_rows(kind, 20)
    return rows, frozen(read_through(route, kind, rows))


@bad_values
@pytest.mark.parametrize("route", [ObserveMany, ObserveColumns])
def test_a_monitor_refuses_a_bad_event_alone(kind, argument, value, route):
    rows, clean = good_rows_and_their_reading(kind, route)
    target = route(kind)
    (refusal,) = target.send([*rows[:7], {**rows[0], argument: value}, *rows[7:]])
    assert refusal.row == 7
    assert argument in refusal.text
    assert refusal.reason.isidentifier()
    assert frozen(target.read()) == clean


@bad_values
def test_reverting_a_bad_value_changes_nothing(kind, argument, value):
    rows = random_rows(kind, 5)
    metrics = accumulate(kind, rows)
    with pytest.raises(ValueError, match=argument):
        metrics.revert(**{**rows[0], argument: value})
    assert metrics.to_bytes() == accumulate(kind, rows).to_bytes()


@pytest.mark.parametrize(
    ("kind", "argument", "value"),
    [
        ("binary", "y_true", "maybe"),
        ("binary", "y_true", -1),
        ("binary", "y_score", inf),
        ("multiclass", "weight", -2.5),
        ("regression", "y_pred", 3e100),
    ],
)
@pytest.mark.parametrize("route", ROUTES)
def test_the_error_shows_the_value(kind, argument, value, route):
    (row,) = random_rows(kind, 1)
    with pytest.raises(ValueError, match=argument) as refusal:
        route(kind).add([{**row, argument: value}])
    assert str(value) in str(refusal.value)


def test_the_error_does_not_repeat_a_huge_value_whole():
    with pytest.raises(ValueError, match="y_true") as refusal:
        BinaryMetrics().update("x" * 100_000, 1)
    assert len(str(refusal.value)) < 1000


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("kind", "score"), [("binary", 0.7), ("binary", {0: 0.3, 1: 0.7}), ("multiclass", {1: 0.7})]
)
def test_a_score_given_as_y_pred_gets_a_hint(kind, score, route):
    with pytest.raises(ValueError, match="did you mean `y_score=`"):
        route(kind).add([{"y_true": 1, "y_pred": score}])


def test_a_row_needs_a_label_and_a_prediction(task):
    metrics = accumulate(task)
    with pytest.raises(ValueError, match="y_pred"):
        metrics.update(1)
    with pytest.raises(ValueError, match="y_pred"):
        metrics.update_many([1, 0], [1, None])
    with pytest.raises(ValueError, match="y_true"):
        metrics.update(None, 1)
    with pytest.raises(ValueError, match="y_true"):
        metrics.update_many([1, None], [1, 1])
    assert metrics == accumulate(task)


@pytest.mark.parametrize("change", [-1, 1, -9], ids=["shorter", "longer", "one value"])
@pytest.mark.parametrize("column_kind", [list, np.array])
def test_columns_of_unequal_length_are_refused(task, change, column_kind):
    columns = columns_of(random_rows(task, 11, weights="whole"))
    for odd in list(columns)[1:]:
        uneven = {
            name: column_kind(column[: 10 + change * (name == odd)])
            for name, column in columns.items()
        }
        metrics = accumulate(task)
        with pytest.raises(ValueError, match=odd):
            metrics.update_many(**uneven)
        assert metrics.n == 0


def test_a_fault_at_the_end_of_a_long_batch_undoes_nothing_and_leaves_nothing(task):
    earlier = random_rows(task, 10, seed=1)
    count = 3 * BINS
    columns = {
        name: np.array(column)
        for name, column in columns_of(random_rows(task, count, weights="whole")).items()
    }
    columns["weight"][-1] = nan
    metrics = accumulate(task, earlier)
    rolling = Rolling(accumulate(task), window_size=10)
    rolling.update_many(**columns_of(earlier))
    timed = TimeRolling(accumulate(task), period=60)
    timed.update_many(**columns_of(earlier), ts=NOW)
    for target, more in [(metrics, {}), (rolling, {}), (timed, {"ts": NOW + 3600})]:
        with pytest.raises(ValueError, match=rf"\b{count - 1}\b"):
            target.update_many(**columns, **more)
    expected = accumulate(task, earlier).to_bytes()
    assert metrics.to_bytes() == expected
    assert rolling.current().to_bytes() == expected
    assert timed.current().to_bytes() == expected


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (BinaryMetrics, {"threshold": nan}),
        (BinaryMetrics, {"threshold": inf}),
        (BinaryMetrics, {"classes": ["a"]}),
        (BinaryMetrics, {"classes": ["a", "b", "c"]}),
        (BinaryMetrics, {"classes": [1, "1"]}),
        (BinaryMetrics, {"classes": "ab"}),
        (MulticlassMetrics, {"classes": []}),
        (MulticlassMetrics, {"classes": [0, 1, 1.0]}),
        (MulticlassMetrics, {"classes": [0, 1, nan]}),
        (MulticlassMetrics, {"classes": [0, 1, None]}),
    ],
)
def test_bad_settings_are_refused_by_name(make, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make(**settings)
