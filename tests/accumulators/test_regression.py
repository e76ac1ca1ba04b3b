"""Regression metrics come from exact sums, so they are checked against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import median_absolute_error

from streameval import Fading, RegressionMetrics
from tests.oracle import exact_quantile, expected_summary
from tests.routes import ROUTES, Batch, Updates, read_through
from tests.rows import accumulate, close_to, random_rows, rows_of

both_paths = pytest.mark.parametrize("route", [Updates, Batch])


def exact_metrics(rows):
    weights = [Fraction(row.get("weight", 1)) for row in rows]
    targets = [Fraction(row["y_true"]) for row in rows]
    errors = [Fraction(row["y_pred"]) - Fraction(row["y_true"]) for row in rows]

    def mean(values):
        return sum(w * v for w, v in zip(weights, values, strict=True)) / sum(weights)

    def variance(values):
        return mean([v * v for v in values]) - mean(values) ** 2

    exact = {
        "mae": mean(map(abs, errors)),
        "mse": mean(e * e for e in errors),
        "bias": mean(errors),
    }
    if spread := variance(targets):
        exact["r2"] = 1 - exact["mse"] / spread
        exact["explained_variance"] = 1 - variance(errors) / spread
    return {name: float(value) for name, value in exact.items()}


def assert_exact(route, rows, rel):
    reading, expected = read_through(route, "regression", rows), exact_metrics(rows)
    assert {name: reading[name] for name in expected} == pytest.approx(expected, rel=rel, abs=0)


def against_zero(predictions):
    return rows_of(y_true=[0.0] * len(predictions), y_pred=predictions)


@both_paths
@given(errors=st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=30))
def test_sums_of_any_magnitudes_are_rounded_only_when_read(errors, route):
    reading = read_through(route, "regression", against_zero(errors))
    for name, exact in exact_metrics(against_zero(errors)).items():
        assert abs(reading[name] - exact) <= 2 * math.ulp(exact), name


@both_paths
@pytest.mark.parametrize("exponents", [(-300, 99), (-20, 20), (0, 1)])
def test_thousands_of_large_terms_cancel_and_leave_a_tiny_one(exponents, route):
    rng = np.random.default_rng(0)
    terms = rng.uniform(-10, 10, 4096) * 10.0 ** rng.integers(*exponents, 4096)
    errors = rng.permutation([*terms, *-terms[:-1]]).tolist()
    errors += [-terms[-1], *[0.0] * 8191, 2.0**-1000]
    assert read_through(route, "regression", against_zero(errors))["bias"] == 2.0**-1014


@both_paths
@pytest.mark.parametrize("error", [1e100, -1e100, 2 - 2**-52, -(2 - 2**-52)])
def test_a_long_run_of_full_mantissas_carries_correctly(error, route):
    reading = read_through(route, "regression", against_zero([error]) * 2**15)
    assert (reading["bias"], reading["mae"]) == (error, abs(error))
    assert reading["mse"] == error * error


@both_paths
@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
@pytest.mark.parametrize(
    ("centre", "spread"), [(1e9, 1), (-1e15, 1), (1, 1e-12), (0, 1e-100), (9e99, 1e88)]
)
def test_targets_with_a_small_spread_around_any_centre(centre, spread, weights, route):
    rows = [
        {**row, **{name: centre + spread * row[name] for name in ("y_true", "y_pred")}}
        for row in random_rows("regression", 300, weights=weights)
    ]
    assert_exact(route, rows, rel=1e-12)


@both_paths
@pytest.mark.parametrize("weights", [None, "fractional"])
def test_explained_variance_ignores_a_large_constant_error(weights, route):
    rows = random_rows("regression", 300, weights=weights)
    shifted = [
        {**row, "y_true": round(row["y_true"]), "y_pred": round(row["y_pred"]) + 1e12}
        for row in rows
    ]
    assert_exact(route, shifted, rel=1e-12)


def test_the_largest_values_and_weights_do_not_overflow():
    rows = rows_of(y_true=[1e100, -1e100], y_pred=[-1e100, 1e100], weight=[1e100, 1e100])
    assert_exact(Updates, rows, rel=1e-15)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("target", [0.0, 0.1, 1e9 + 0.1])
def test_a_constant_target_has_no_r2_whatever_the_weights(target, route):
    rows = [{**r, "y_true": target} for r in random_rows("regression", 99, weights="fractional")]
    reading = read_through(route, "regression", rows)
    assert math.isnan(reading["r2"])
    assert math.isnan(reading["explained_variance"])


def test_with_no_rows_nothing_is_defined():
    assert all(math.isnan(value) for value in RegressionMetrics().summary().values())


@pytest.mark.parametrize("route", ROUTES)
def test_mape_skips_targets_of_zero(route):
    zeros = rows_of(y_true=[0, -0.0], y_pred=[1, 2], weight=[3, 1])
    assert math.isnan(read_through(route, "regression", zeros)["mape"])
    rows = zeros + random_rows("regression", 20, weights="fractional")
    expected = expected_summary("regression", rows)["mape"]
    assert read_through(route, "regression", rows)["mape"] == close_to(expected)


def test_a_ratio_too_large_for_a_float_shows_and_can_be_reverted():
    rows = random_rows("regression", 20)
    metrics = accumulate("regression", rows)
    metrics.update(5e-324, 1e100)
    assert not metrics.mape < 1e100
    metrics.revert(5e-324, 1e100)
    assert metrics == accumulate("regression", rows)


def at_the_edge_of_a_block(rng, kind):
    """512 values whose sizes, signs and last bits leave the vector sums the least room."""
    span, top = rng.integers(1, 110), 2.0 ** rng.choice([0, 7, -199, -201, 198, 201])
    near_half_a_unit = 1 - 2.0**-24 + rng.uniform(-1, 1, 512) * 2.0**-46
    values = {
        "full": 1 - rng.integers(0, 4, 512) * 2.0**-53,
        "large parts": near_half_a_unit,
        "one large": rng.uniform(1, 2, 512) * 2.0**-span,
        "spread": rng.uniform(0.5, 1, 512) * 2.0 ** -rng.integers(0, span, 512),
        "powers of two": 2.0 ** -rng.integers(0, span, 512),
        "zeros": np.zeros(512),
    }[kind]
    values[:2] = (1 - 2.0**-53, (1 + 2.0**-52) * 2.0**-span) if rng.random() < 0.8 else values[:2]
    values[rng.integers(512)] *= rng.choice([1, 1, 1, 0, -0.0, 5e-324])
    return top * values * rng.choice([[1], [-1], [1, -1]][rng.integers(3)], 512)


@pytest.mark.parametrize(
    "kind", ["full", "large parts", "one large", "spread", "powers of two", "zeros"]
)
def test_a_block_has_the_bits_of_its_rows_at_every_edge_of_the_vector_sums(kind):
    rng = np.random.default_rng(0)
    for turn in range(150):
        weights = abs(at_the_edge_of_a_block(rng, kind)) if turn % 3 == 0 else np.ones(512)
        values, other = (at_the_edge_of_a_block(rng, each) for each in (kind, "spread"))
        pairs = (values, values), (0 * values, values), (values, -values), (values, values + other)
        for y_true, y_pred in pairs:
            together, singly = RegressionMetrics(), RegressionMetrics()
            together.update_many(y_true, y_pred, weights)
            for row in zip(y_true.tolist(), y_pred.tolist(), weights.tolist(), strict=True):
                singly.update(*row)
                assert singly.mae != -1  # Reading keeps single rows from being gathered in blocks.
            assert together == singly


@pytest.mark.parametrize("field", ["y_true", "y_pred"])
@pytest.mark.parametrize("value", [math.nan, -math.nan, math.inf, -1.1e100])
@pytest.mark.parametrize("row", [0, 4095, 4100])
def test_one_bad_value_in_a_long_array_refuses_it_all(field, value, row):
    metrics, columns = RegressionMetrics(), {"y_true": np.ones(4101), "y_pred": np.ones(4101)}
    columns[field][row] = value
    with pytest.raises(ValueError, match=f"row {row}: {field}"):
        metrics.update_many(**columns)
    assert metrics == RegressionMetrics()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_long_arrays_with_blocks_of_every_kind_have_the_bits_of_their_rows(dtype):
    rng = np.random.default_rng(0)
    y_true, y_pred = rng.normal(0, 1000, (2, 5003))
    y_true[600], y_pred[2000], y_true[3000:3600] = 1e15, 1e-30, 0
    y_true, y_pred = y_true.astype(dtype), y_pred.astype(dtype)
    metrics = RegressionMetrics()
    metrics.update_many(y_true, y_pred)
    assert metrics == accumulate("regression", rows_of(y_true=y_true, y_pred=y_pred))


ERRORS = {
    "normal": lambda rng: rng.normal(0, 5, 3000),
    "Cauchy": lambda rng: rng.standard_cauchy(3000),
    "any magnitude": lambda rng: 10 ** rng.uniform(-323, 100, 3000),
    "mostly exact": lambda rng: (rng.random(3000) < 0.3) * rng.normal(size=3000),
    "two far apart": lambda rng: np.repeat([1e-3, 1e6], 1500),
}


@pytest.mark.parametrize("shape", ERRORS)
@pytest.mark.parametrize("weights", ["none", "equal", "whole", "random", "far apart"])
def test_quantiles_are_within_one_percent(shape, weights):
    rng = np.random.default_rng(0)
    errors = ERRORS[shape](rng)
    weight = {
        "none": np.ones(3000),
        "equal": np.full(3000, 0.1),
        "whole": rng.integers(0, 100_000, 3000),
        "random": rng.exponential(size=3000),
        "far apart": 10 ** rng.uniform(-300, 100, 3000),
    }[weights]
    metrics = RegressionMetrics()
    metrics.update_many(0 * errors, errors, weight)
    for share in (0, 0.01, 0.5, 0.9, 0.99, 1):
        exact = exact_quantile(abs(errors), weight, share)
        assert metrics.error_quantile(share) == pytest.approx(exact, rel=0.01, abs=0)
    if weights in ("none", "random"):
        median = median_absolute_error(0 * errors, errors, sample_weight=weight)
        assert metrics.median_ae == pytest.approx(median, rel=0.01, abs=0)


@pytest.mark.parametrize("share", [-0.1, 95, math.nan, "0.5", None])
def test_a_quantile_takes_a_share(share):
    with pytest.raises(ValueError, match="from 0 to 1"):
        RegressionMetrics().error_quantile(share)


def test_a_bin_counts_past_its_first_digit_and_back():
    metrics = RegressionMetrics()
    metrics.update_many(np.zeros(2**17 + 1), np.repeat([3, 7], [2**16, 2**16 + 1]))
    medians = []
    for _ in range(3):
        medians.append(metrics.median_ae)
        metrics.revert(0, 7)
    assert medians == [7, 5, 3]


def test_an_error_of_a_size_that_was_never_seen_cannot_be_reverted():
    metrics = accumulate("regression", against_zero([1.0, 5.0, 9.0]))
    with pytest.raises(ValueError, match="revert"):
        metrics.revert(0, 2)


def test_a_fading_window_weighs_its_quantiles_across_generations():
    errors = np.random.default_rng(0).lognormal(size=1290)
    window = Fading(RegressionMetrics(), 10)
    window.update_many(0 * errors, errors)
    weights = 0.5 ** (np.arange(1290)[::-1] / 10)
    kept = window.current()
    kept.update(0, 0.01, 5)
    for share in (0.1, 0.5, 0.9):
        exact = exact_quantile(errors, weights, share)
        assert window.error_quantile(share) == pytest.approx(exact, rel=0.01)
        exact = exact_quantile([*errors, 0.01], [*weights, 5], share)
        assert kept.error_quantile(share) == pytest.approx(exact, rel=0.01)
