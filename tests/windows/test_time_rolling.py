"""A time window reads as a fresh accumulator over its last sixty steps would."""

import copy
import math
import pickle
import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics, TimeRolling
from tests.routes import NOW
from tests.rows import BINS, accumulate, assert_reads_as, awkward_rows, columns_of, random_rows

AWARE = datetime.fromtimestamp(NOW, UTC)
NAIVE = AWARE.replace(tzinfo=None)
IN_TOKYO = AWARE.astimezone(timezone(timedelta(hours=9)))


class Checked:
    """A time window beside a plain list of everything that it was given."""

    def __init__(self, task, period):
        self.task, self.period = task, period
        self.window = TimeRolling(accumulate(task), period=period)
        self.given = []
        self.now = 0

    def add(self, rows, times, batched=False):
        if batched:
            self.window.update_many(**columns_of(rows), ts=times)
        else:
            for row, ts in zip(rows, times, strict=True):
                self.window.update(**row, ts=ts)
        self.given += zip(rows, times, strict=True)
        self.now = max(self.now, *times)

    def advance(self, now):
        self.window.advance(now)
        self.now = max(self.now, now)

    def step(self, ts):
        return math.floor(ts * 60 / self.period)

    def check(self):
        rows = [row for row, ts in self.given if self.step(ts) > self.step(self.now) - 60]
        expected = accumulate(self.task, rows)
        assert_reads_as(self.window, expected)
        assert self.window.current().to_bytes() == expected.to_bytes()


@given(data=st.data())
def test_read_after_every_row_whatever_its_time(task, data):
    checked = Checked(task, period=60)
    for row in data.draw(awkward_rows(task, max_size=15)):
        checked.add([row], [NOW + data.draw(st.integers(0, 300)) / 2])
        checked.check()


@pytest.mark.parametrize("period", [0.5, 7, 300, 7 * 86400])
def test_any_mix_of_late_rows_batches_pauses_and_reads(task, period):
    rng = random.Random(0)
    checked = Checked(task, period)
    now = NOW
    for seed in range(80):
        now += period * rng.choice([0, 0.004, 0.02, 0.02, 0.1, 0.1, 0.3, 0.99] * 3 + [1, 2.5])
        if rng.random() < 0.2:
            checked.advance(now - rng.choice([0, period]))
        else:
            rows = random_rows(task, rng.randint(1, 12), seed=seed, weights="whole")
            times = [now - period * rng.choice([0, 0.1, 1.3]) * rng.random() for _ in rows]
            checked.add(rows, times, batched=rng.random() < 0.5)
        if rng.random() < 0.6:
            checked.check()


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_the_resolution_follows_the_rows_that_are_left(kind):
    rows = random_rows(kind, 3 * BINS)
    checked = Checked(kind, period=60)
    checked.add(rows[: 2 * BINS], [NOW] * 2 * BINS, batched=True)
    checked.add(rows[2 * BINS :], [NOW + 1 + i % 50 for i in range(BINS)], batched=True)
    checked.check()
    assert checked.window.auc_error > 0
    checked.advance(NOW + 61)
    checked.check()
    assert checked.window.auc_error == 0


@pytest.mark.parametrize("into_step", [0, 2.5, 4.999])
def test_a_row_leaves_sixty_steps_after_its_step_began(into_step):
    window = TimeRolling(RegressionMetrics(), period=timedelta(minutes=5))
    window.update(0, 1, ts=NOW + into_step)
    window.advance(NOW + 299.999)
    assert window.n == 1
    window.advance(NOW + 300)
    assert window.n == 0
    assert math.isnan(window.mae)


def test_time_never_goes_back():
    window = TimeRolling(RegressionMetrics(), period=60)
    window.advance(NOW + 100)
    window.advance(NOW)
    window.update(0, 1, ts=NOW)
    assert window.n == 0


def test_a_leap_of_years_empties_the_window_at_once():
    window = TimeRolling(RegressionMetrics(), period=0.001)
    window.update(0, 9, ts=0)
    window.update(0, 1, ts=NOW)
    assert (window.n, window.mae) == (1, 1)


def assert_stamped_now(window):
    window.advance(NOW + 59.5)
    assert window.n == 1
    window.advance(NOW + 60)
    assert window.n == 0


@pytest.mark.usefixtures("far_from_utc")
@pytest.mark.parametrize(
    "ts",
    [int(NOW), np.float64(NOW), np.int64(NOW), AWARE, NAIVE, IN_TOKYO, pd.Timestamp(NAIVE)],
    ids=repr,
)
@pytest.mark.parametrize("batched", [False, True])
def test_every_spelling_of_a_time(ts, batched):
    window = TimeRolling(BinaryMetrics(), period=60)
    if batched:
        window.update_many([1], [1], ts=ts)
    else:
        window.update(1, 1, ts=ts)
    window.advance(ts)
    assert_stamped_now(window)


TIME_COLUMNS = {
    "floats": [NOW],
    "integers": np.array([NOW], np.uint32),
    "datetimes": [IN_TOKYO],
    "naive datetimes": [NAIVE],
    **{f"datetime64[{u}]": np.array([NAIVE], f"M8[{u}]") for u in ("h", "s", "ms", "us", "ns")},
    "pandas": pd.Series([NAIVE]),
    "pandas with a zone": pd.Series([IN_TOKYO]),
    "polars": pl.Series([NAIVE]),
    "polars with a zone": pl.Series([AWARE]).dt.convert_time_zone("Asia/Tokyo"),
    "arrow": pa.array([IN_TOKYO]),
}


@pytest.mark.usefixtures("far_from_utc")
@pytest.mark.parametrize("kind", TIME_COLUMNS)
def test_every_kind_of_time_column(kind):
    window = TimeRolling(BinaryMetrics(), period=60)
    window.update_many([1], [1], ts=TIME_COLUMNS[kind])
    assert_stamped_now(window)


@pytest.mark.parametrize(
    ("ts", "named"),
    [
        (NOW * 1000, "milliseconds"),
        *((ts, r"\bts is") for ts in (math.nan, -math.inf, None, "x", pd.NaT)),
    ],
)
def test_a_bad_time_is_refused_and_moves_nothing(ts, named):
    window = TimeRolling(BinaryMetrics(), period=60)
    window.update(1, 1, ts=NOW)
    with pytest.raises(ValueError, match=named):
        window.update(1, 1, ts=ts)
    with pytest.raises(ValueError, match=named):
        window.update_many([1, 1], [1, 1], ts=[NOW + 3600, ts])
    with pytest.raises(ValueError, match=rf"{named}|\bnow is"):
        window.advance(ts)
    assert_stamped_now(window)


@pytest.mark.parametrize("ts", [np.array([NAIVE, "NaT"], "M8[s]"), [NOW], [NOW] * 3])
def test_a_time_column_with_a_gap_or_of_another_length_is_refused(ts):
    with pytest.raises(ValueError, match=r"\bts\b"):
        TimeRolling(BinaryMetrics(), period=60).update_many([1, 1], [1, 1], ts=ts)


def test_ts_is_required():
    with pytest.raises((TypeError, ValueError), match=r"\bts\b"):
        TimeRolling(BinaryMetrics(), period=60).update(1, 1)


@pytest.mark.parametrize("ts", [NOW + 3600, NOW - 3600], ids=["later", "too old to count"])
def test_a_bad_row_is_refused_and_does_not_move_the_time(ts):
    window = TimeRolling(BinaryMetrics(), period=60)
    window.update(1, 1, ts=NOW)
    with pytest.raises(ValueError, match="y_true"):
        window.update(5, 1, ts=ts)
    with pytest.raises(ValueError, match="y_true"):
        window.update_many([1, 5], [1, 1], ts=[NOW + 1, ts])
    assert_stamped_now(window)


def test_the_limit_on_classes_is_for_the_window_and_not_for_each_step():
    window = TimeRolling(MulticlassMetrics(), period=60)
    window.update_many(range(600), range(600), ts=NOW)
    with pytest.raises(ValueError, match=r"1,?000"):
        window.update_many(range(600, 1200), range(600, 1200), ts=NOW + 1)
    assert window.n == 600
    window.advance(NOW + 60)
    window.update_many(range(600, 1200), range(600, 1200), ts=NOW + 60)
    assert window.classes == list(range(600, 1200))


def test_the_pattern_and_what_current_returned_are_left_alone():
    pattern = BinaryMetrics(threshold=0.9)
    window = TimeRolling(pattern, period=60)
    window.update(1, y_score=0.8, ts=NOW)
    current = window.current()
    current.update(1, 1)
    window.update(1, y_score=0.8, ts=NOW)
    assert (pattern.n, current.fn, current.tp, window.fn, window.tp) == (0, 1, 1, 2, 0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
def test_a_copy_carries_on_by_itself(task, duplicate):
    rows = random_rows(task, 60)
    checked = Checked(task, period=60)
    checked.add(rows[:40], [NOW + 2 * i for i in range(40)])
    original, before = checked.window, checked.window.current()
    checked.window = duplicate(original)
    checked.add(rows[40:], [NOW + 5 * i for i in range(20)])
    checked.check()
    assert original.current() == before


@pytest.mark.parametrize("period", [0, -1, math.nan, math.inf, timedelta(0), None])
def test_a_bad_period_is_refused(period):
    with pytest.raises((ValueError, TypeError), match="period"):
        TimeRolling(BinaryMetrics(), period=period)


def test_rows_that_come_too_late_are_counted_alike_singly_and_in_a_batch():
    times = [0, 100, 40, 41, 1e6, 99, 1e6 - 59]
    singly, together = (TimeRolling(RegressionMetrics(), period=60) for _ in range(2))
    for ts in times:
        singly.update(0, 1, ts=ts)
    together.update_many([0] * 7, [1] * 7, ts=times)
    for window in singly, together, pickle.loads(pickle.dumps(singly)):
        assert (window.n, window.too_old) == (2, 2)


def test_a_long_batch_in_no_order_of_time_counts_as_its_rows_do(task):
    rows = random_rows(task, 2000, weights="fractional")
    times = NOW + np.random.default_rng(0).uniform(-200, 0, len(rows))
    together, singly = (TimeRolling(accumulate(task), 60) for _ in range(2))
    together.update_many(**columns_of(rows), ts=times)
    for row, ts in zip(rows, times, strict=True):
        singly.update(**row, ts=ts)
    assert 0 < together.too_old == singly.too_old
    assert_reads_as(together, singly, 1e-12)
