"""The laws that every accumulator obeys: its state depends on which rows it holds, and no more."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics
from tests.oracle import RANKING
from tests.rows import (
    BINS,
    accumulate,
    assert_reads_as,
    awkward_rows,
    close_to,
    columns_of,
    random_rows,
)


def cut(rows, places):
    edges = [0, *sorted(places), len(rows)]
    return [rows[start:end] for start, end in itertools.pairwise(edges) if rows[start:end]]


def in_batches(task, batches):
    metrics = accumulate(task)
    for batch in batches:
        metrics.update_many(**columns_of(batch))
    return metrics


def merged(task, shards, rng):
    """Merges the shards in a random tree."""
    parts = [accumulate(task), *(accumulate(task, shard) for shard in shards)]
    while len(parts) > 1:
        part = parts.pop(rng.randrange(len(parts)))
        rng.choice(parts).merge(part)
    return parts[0]


def rearrangements(task, rows, rng):
    shuffled = rng.sample(rows, len(rows))
    pieces = cut(shuffled, [rng.randint(0, len(rows)) for _ in range(6)])
    yield accumulate(task, shuffled)
    yield in_batches(task, cut(rows, []))
    yield in_batches(task, pieces)
    yield merged(task, pieces, rng)


def counts_and_sums(metrics):
    return {name: value for name, value in metrics.summary().items() if name not in RANKING}


@given(data=st.data(), seed=st.integers(0, 1000))
def test_order_batching_and_sharding_give_the_same_bytes(task, data, seed):
    rows = data.draw(awkward_rows(task))
    expected = accumulate(task, rows)
    for metrics in rearrangements(task, rows, random.Random(seed)):
        assert metrics.to_bytes() == expected.to_bytes()
        assert metrics == expected
        assert_reads_as(metrics, expected)


@pytest.mark.parametrize("count", [BINS, BINS + 1, 3 * BINS])
@pytest.mark.parametrize("weights", [None, "whole"])
def test_the_bytes_are_the_same_once_histograms_coarsen(task, count, weights):
    rows = random_rows(task, count, weights=weights)
    expected = accumulate(task, rows).to_bytes()
    for metrics in rearrangements(task, rows, random.Random(0)):
        assert metrics.to_bytes() == expected


def test_with_fractional_weights_the_metrics_agree_to_twelve_digits(task):
    rows = random_rows(task, 2 * BINS, weights="fractional")
    expected = accumulate(task, rows)
    for metrics in rearrangements(task, rows, random.Random(0)):
        assert_reads_as(metrics, expected, tolerance=1e-12)


@given(data=st.data())
def test_addition_is_commutative_and_associative_with_empty_as_zero(task, data):
    a, b, c = (accumulate(task, data.draw(awkward_rows(task, max_size=8))) for _ in range(3))
    before = [part.to_bytes() for part in (a, b, c)]
    assert a + b == b + a
    assert (a + b) + c == a + (b + c)
    assert a + accumulate(task) == a == accumulate(task) + a
    assert [part.to_bytes() for part in (a, b, c)] == before


@pytest.mark.parametrize("count", [30, 2 * BINS])
def test_merging_with_itself_counts_every_row_twice(task, count):
    rows = random_rows(task, count)
    metrics = accumulate(task, rows)
    metrics.merge(metrics)
    assert metrics == accumulate(task, rows * 2)


def test_a_merge_shares_no_state(task):
    *rows, last = random_rows(task, 20)
    source, target = accumulate(task, rows), accumulate(task)
    target.merge(source)
    total = accumulate(task) + source
    source.update(**last)
    assert target == total == accumulate(task, rows) != source


def test_counts_go_past_32_bits(task):
    rows = random_rows(task, 20)
    metrics = accumulate(task, rows)
    expected = metrics.summary()
    for _ in range(40):
        metrics = metrics + metrics
    for cell in expected.keys() & {"tp", "fp", "tn", "fn"}:
        expected[cell] *= 2**40
    assert metrics.n == 20 * 2**40
    assert metrics.summary() == close_to(expected)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (BinaryMetrics(), BinaryMetrics(threshold=0.6)),
        (BinaryMetrics(), BinaryMetrics(classes=(1, 0))),
        (BinaryMetrics(), BinaryMetrics(classes=("ok", "fraud"))),
        (BinaryMetrics(), MulticlassMetrics(classes=[0, 1])),
        (BinaryMetrics(), RegressionMetrics()),
        (MulticlassMetrics(), MulticlassMetrics(classes=[0, 1])),
        (MulticlassMetrics(classes=[1, 0]), MulticlassMetrics(classes=[0, 1])),
    ],
)
def test_different_settings_do_not_merge(a, b):
    assert a != b
    for target, other in [(a, b), (b, a)]:
        with pytest.raises(ValueError, match="merge"):
            target.merge(other)


@given(data=st.data())
def test_revert_restores_counts_and_sums_exactly(task, data):
    kept = data.draw(awkward_rows(task, max_size=12))
    taken = data.draw(awkward_rows(task, min_size=1, max_size=12))
    metrics = accumulate(task, data.draw(st.permutations(kept + taken)))
    for row in taken:
        metrics.revert(**row)
    expected = accumulate(task, kept)
    assert metrics.n == len(kept)
    assert counts_and_sums(metrics) == close_to(counts_and_sums(expected), 0)
    assert getattr(metrics, "classes", None) == getattr(expected, "classes", None)


@pytest.mark.parametrize("count", [200, 2 * BINS])
def test_reverting_every_row_leaves_nothing(task, count):
    rows = random_rows(task, count, weights="fractional")
    metrics = in_batches(task, [rows])
    for row in random.Random(0).sample(rows, count):
        metrics.revert(**row)
    assert_reads_as(metrics, accumulate(task))


def test_reverting_an_enormous_weight_restores_counts_and_sums(task):
    rows = random_rows(task, 50, weights="fractional")
    metrics = accumulate(task, rows)
    before = counts_and_sums(metrics)
    outlier = {**rows[0], "weight": 1e100}
    metrics.update(**outlier)
    metrics.revert(**outlier)
    assert counts_and_sums(metrics) == before


def test_reverting_from_an_empty_accumulator_is_refused(task):
    metrics = accumulate(task)
    with pytest.raises(ValueError, match="revert"):
        metrics.revert(1, 1)
    assert metrics == accumulate(task)


@pytest.mark.parametrize(
    ("kind", "held", "absent"),
    [
        ("binary", {"y_pred": 1}, {"y_pred": 0}),
        ("binary", {"y_pred": 1}, {"y_pred": 1, "weight": 3}),
        ("binary", {"y_pred": 1}, {"y_score": 0.9}),
        ("binary", {"y_score": 0.9}, {"y_score": 0.8}),
        ("multiclass", {"y_pred": 1}, {"y_pred": "never seen"}),
        ("multiclass", {"y_pred": 1}, {"y_score": {1: 1.0}}),
        ("multiclass", {"y_score": {0: 0.1, 1: 0.9}}, {"y_score": {0: 0.05, 1: 0.9}}),
        ("regression", {"y_pred": 1}, {"y_pred": 5}),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_reverting_a_row_that_cannot_be_there_is_refused(kind, held, absent, copies):
    metrics = accumulate(kind, [{"y_true": 1, **held}] * copies)
    before = metrics.to_bytes()
    with pytest.raises(ValueError, match="revert"):
        metrics.revert(1, **absent)
    assert metrics.to_bytes() == before


def test_a_whole_weight_repeats_its_row(task):
    rows = random_rows(task, 100, weights="whole")
    repeated = [{**row, "weight": 1} for row in rows for _ in range(int(row["weight"]))]
    assert accumulate(task, rows).summary() == close_to(accumulate(task, repeated).summary())


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_scale_of_the_weights_does_not_matter(task, scale):
    rows = random_rows(task, 100, weights="fractional")
    scaled = accumulate(task, [{**row, "weight": row["weight"] * scale} for row in rows]).summary()
    for cell in scaled.keys() & {"tp", "fp", "tn", "fn"}:
        scaled[cell] /= scale
    assert scaled == close_to(accumulate(task, rows).summary())


@given(data=st.data())
def test_a_row_of_weight_zero_counts_in_n_only(task, data):
    rows = random_rows(task, 10)
    weightless = [{**row, "weight": 0} for row in data.draw(awkward_rows(task))]
    metrics = accumulate(task, weightless + rows)
    assert metrics.n == len(weightless) + 10
    assert metrics.summary() == close_to(accumulate(task, rows).summary(), 0)


def test_reading_changes_nothing(task):
    rows = random_rows(task, BINS + 500)
    metrics = accumulate(task)
    for batch in cut(rows, range(0, len(rows), 700)):
        metrics.update_many(**columns_of(batch))
        metrics.summary()
    assert metrics == accumulate(task, rows)
    assert_reads_as(metrics, accumulate(task, rows))
