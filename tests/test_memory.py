"""State stays small however many rows pass through it."""

import sys

import pytest

from streameval import BinaryMetrics, Monitor, Rolling, TimeRolling
from tests.footprint import held_by
from tests.routes import NOW
from tests.rows import accumulate, columns_of, feed, random_rows
from tests.score_shapes import SHAPES, shaped_scores


def test_a_binary_accumulator_of_ten_rows_is_under_4_kb():
    rows = random_rows("binary", 10, weights="fractional")

    def build():
        accumulators = [accumulate("binary", rows) for _ in range(200)]
        for metrics in accumulators:
            metrics.summary()
        return accumulators

    assert held_by(build) / 200 < 4000
    assert sys.getsizeof(build()[0]) < 4000


@pytest.mark.parametrize("shape", SHAPES)
def test_a_binary_accumulator_stays_under_1_mb(shape):
    labels, scores = shaped_scores(shape, 300_000)
    metrics = BinaryMetrics()

    def build():
        metrics.update_many(labels, y_score=scores)
        metrics.summary()

    held = held_by(build)
    assert held < 1_000_000
    assert sys.getsizeof(metrics) < 1_000_000
    assert len(metrics.to_bytes()) < 1_000_000


def test_getsizeof_and_tracemalloc_both_see_the_histogram():
    rows = random_rows("binary", 4000)
    held = held_by(lambda: accumulate("binary", rows))
    assert held > 4000 * 8
    assert sys.getsizeof(accumulate("binary", rows)) == pytest.approx(held, rel=0.25)


@pytest.mark.parametrize("batched", [False, True])
def test_a_window_that_is_never_read_holds_only_its_rows(task, batched):
    rows = random_rows(task, 5000)
    columns = columns_of(rows)
    window = Rolling(accumulate(task), window_size=10)

    def build():
        for _ in range(5):
            if batched:
                window.update_many(**columns)
            else:
                feed(window, rows)

    assert held_by(build) < 50_000
    assert window.n == 10


def test_a_large_window_takes_memory_only_as_it_fills(task):
    rows = random_rows(task, 10)
    assert held_by(lambda: feed(Rolling(accumulate(task), window_size=10**7), rows)) < 1_000_000


def test_a_time_window_holds_steps_and_not_rows():
    def held_after(seconds):
        window = TimeRolling(BinaryMetrics(), period=60)

        def build():
            for i in range(seconds * 50):
                window.update(i % 2, y_score=i % 10 / 10, ts=NOW + i / 50)

        return held_by(build)

    assert held_after(600) < 1.2 * held_after(60) < 60 * 8000


def test_a_monitor_that_is_never_read_levels_off():
    def held_after(count):
        monitor = Monitor(task="binary", windows=["10", "1m", "1m:settled", "all"])

        def build():
            for i in range(count):
                monitor.observe({"y_true": i % 2, "y_score": i % 10 / 10}, now=NOW + i / 20)

        return held_by(build)

    assert held_after(20_000) < 1.2 * held_after(4000)


def test_classes_that_left_a_window_are_forgotten():
    window = Rolling(accumulate("multiclass"), window_size=10)

    def build():
        for i in range(20_000):
            window.update(f"class {i}", f"class {i}")

    assert held_by(build) < 500_000
    assert len(window.classes) == 10


def test_nothing_is_left_once_state_is_dropped(task):
    rows = random_rows(task, 200, weights="fractional")
    columns = columns_of(rows)

    def churn(times):
        for _ in range(times):
            metrics = accumulate(task, rows)
            metrics.revert(**rows[0])
            (metrics + metrics).to_bytes()
            window = Rolling(accumulate(task), window_size=50)
            window.update_many(**columns)
            window.summary()
            with pytest.raises(ValueError, match="weight"):
                metrics.update_many(**{**columns, "weight": [1.0] * 199 + [-1.0]})

    churn(5)
    assert held_by(lambda: churn(100)) < 20_000
