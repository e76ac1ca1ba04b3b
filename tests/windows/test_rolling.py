"""A count window reads as a fresh accumulator over its last rows would."""

import copy
import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from streameval import BinaryMetrics, MulticlassMetrics, Rolling
from tests.rows import (
    BINS,
    accumulate,
    assert_reads_as,
    awkward_rows,
    close_to,
    columns_of,
    feed,
    random_rows,
)


def assert_holds(window, task, rows):
    expected = accumulate(task, rows)
    assert_reads_as(window, expected)
    assert window.current().to_bytes() == expected.to_bytes()


@given(data=st.data(), size=st.integers(1, 8))
def test_read_after_every_row(task, data, size):
    rows = data.draw(awkward_rows(task))
    window = Rolling(accumulate(task), window_size=size)
    assert_holds(window, task, [])
    for end, row in enumerate(rows, 1):
        window.update(**row)
        assert_holds(window, task, rows[:end][-size:])


@pytest.mark.parametrize("size", [1, 7, 64, 300])
def test_any_mix_of_rows_batches_and_reads(task, size):
    rng = random.Random(size)
    rows = random_rows(task, 4000, weights="whole")
    window = Rolling(accumulate(task), window_size=size)
    end = 0
    for _ in range(40):
        batch = rows[end : end + rng.choice([1, 1, 2, 5, size // 2 + 1, size, size + 1])]
        if not batch:
            break
        end += len(batch)
        if rng.random() < 0.5:
            window.update_many(**columns_of(batch))
        else:
            feed(window, batch)
        if rng.random() < 0.5:
            assert_holds(window, task, rows[:end][-size:])
    assert_holds(window, task, rows[:end][-size:])


@pytest.mark.parametrize("size", [BINS, BINS + 1, 6000])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_a_window_with_more_distinct_scores_than_bins(kind, size):
    rows = random_rows(kind, 2 * size)
    window = Rolling(accumulate(kind), window_size=size)
    start = 0
    for end in [size, size + 1, size + 2, size + 300, 2 * size]:
        feed(window, rows[start:end])
        assert_holds(window, kind, rows[end - size : end])
        start = end


def test_the_resolution_comes_back_once_spread_scores_have_left():
    size = 2 * BINS
    spread = random_rows("binary", size)
    bunched = [{**row, "y_score": 0.7 + round(row["y_score"], 2) * 1e-9} for row in spread]
    window = feed(Rolling(BinaryMetrics(), window_size=size), spread)
    assert window.auc_error > 0
    for start in range(0, size, 256):
        feed(window, bunched[start : start + 256])
        window.summary()
    assert window.auc_error == 0
    assert_holds(window, "binary", bunched)


def test_fractional_and_enormous_weights_leave_no_residue(task):
    rng = random.Random(0)
    pool = random_rows(task, 6)
    rows = [
        {**rng.choice(pool), "weight": rng.choice([0.1, 0.3, 1.0, 1e-9, 1e20])} for _ in range(300)
    ]
    window = Rolling(accumulate(task), window_size=8)
    for end, row in enumerate(rows, 1):
        window.update(**row)
        assert_reads_as(window, accumulate(task, rows[:end][-8:]), tolerance=1e-12)


def test_a_refused_row_pushes_nothing_out(task):
    rows = random_rows(task, 3)
    window = feed(Rolling(accumulate(task), window_size=3), rows)
    with pytest.raises(ValueError, match="weight"):
        window.update(**rows[0], weight=-1)
    assert_holds(window, task, rows)


def test_a_bad_row_is_refused_even_if_its_own_batch_would_push_it_out(task):
    window = Rolling(accumulate(task), window_size=2)
    with pytest.raises(ValueError, match="weight"):
        window.update_many(**columns_of(random_rows(task, 10)), weight=[-1] + [1] * 9)
    assert window.n == 0


@pytest.mark.parametrize("batch", [1, 100])
def test_any_number_of_classes_may_pass_through(batch):
    rows = [{"y_true": i, "y_pred": f"class {i}"} for i in range(3000)]
    window = Rolling(MulticlassMetrics(), window_size=5)
    for start in range(0, len(rows), batch):
        window.update_many(**columns_of(rows[start : start + batch]))
    assert_holds(window, "multiclass", rows[-5:])


def test_the_class_past_a_thousand_is_refused_when_it_comes_and_not_when_read():
    window = Rolling(MulticlassMetrics(), window_size=2000)
    window.update_many(range(1000), range(1000))
    with pytest.raises(ValueError, match=r"1,?000"):
        window.update(1000, 1000)
    assert (window.n, window.accuracy) == (1000, 1)


def test_a_window_keeps_its_own_copy_of_a_row():
    scores = {"a": 0.9, "b": 0.1}
    window = Rolling(MulticlassMetrics(), window_size=2)
    window.update("a", y_score=scores)
    scores.update(a=0.2, b=0.8)
    window.update("b", y_score=scores)
    assert (window.accuracy, window.auc_macro) == (1, 1)


def test_the_pattern_gives_its_settings_and_is_left_alone():
    pattern = BinaryMetrics(threshold=0.9, classes=("ok", "fraud"))
    window = Rolling(pattern, window_size=5)
    window.update("fraud", y_score=0.8)
    assert (window.fn, window.fbeta(2), pattern.n) == (1, 0, 0)


def test_a_pattern_that_holds_rows_is_refused(task):
    with pytest.raises(ValueError, match="empty"):
        Rolling(accumulate(task, random_rows(task, 1)), window_size=5)


def test_current_is_independent_of_the_window(task):
    rows = random_rows(task, 6)
    window = feed(Rolling(accumulate(task), window_size=3), rows[:3])
    current = window.current()
    current.update(**rows[3])
    assert_holds(window, task, rows[:3])
    feed(window, rows[3:])
    assert current == accumulate(task, rows[:4])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda w: pickle.loads(pickle.dumps(w))])
@pytest.mark.parametrize("seen", [0, 4, 25])
def test_a_copy_carries_on_by_itself(task, seen, duplicate):
    rows = random_rows(task, seen + 8, weights="whole")
    window = feed(Rolling(accumulate(task), window_size=10), rows[:seen])
    assert_holds(feed(duplicate(window), rows[seen:]), task, rows[-10:])
    assert_holds(window, task, rows[:seen][-10:])


@pytest.mark.parametrize("size", [0, -1, 2.5, "10", None])
def test_a_bad_size_is_refused(size):
    with pytest.raises((ValueError, TypeError), match="window_size"):
        Rolling(BinaryMetrics(), window_size=size)


@pytest.mark.parametrize("size", [300, 3 * BINS])
@pytest.mark.parametrize("shape", ["distinct", "three values", "drifting", "crowded"])
def test_its_auc_is_exact_at_any_size(size, shape):
    rng, rows = np.random.default_rng(0), 4 * size
    labels = rng.random(rows) < 0.3
    scores = rng.normal(size=rows) + labels
    scores = {
        "distinct": scores,
        "three values": np.sign(scores.round()),
        "drifting": scores + np.arange(rows) / 20,
        "crowded": np.where(rng.random(rows) < 0.9, scores * 1e-9 + 0.5, scores),
    }[shape]
    window, end = Rolling(BinaryMetrics(), size), 0
    for step in [size // 2, *rng.integers(1, size // 4, 10), size, 1, 1]:
        window.update_many(labels[end : end + step], y_score=scores[end : end + step])
        end += step
        held = slice(max(end - size, 0), end)
        assert window.auc == close_to(roc_auc_score(labels[held], scores[held]))
    assert abs(window.auc - window.current().auc) <= window.auc_error


def test_its_auc_follows_weights_and_rows_without_scores_in_and_out():
    rows = random_rows("binary", 60)
    rows[20]["weight"], rows[22]["weight"], rows[25] = 3.5, 0, {"y_true": 1, "y_pred": 0}
    window = Rolling(BinaryMetrics(), 12)
    for end, row in enumerate(rows, 1):
        window.update(**row)
        assert window.auc == close_to(accumulate("binary", rows[:end][-12:]).auc, 0)
    window.reset()
    assert math.isnan(window.auc)
    assert not hasattr(Rolling(MulticlassMetrics(), 5), "auc")
