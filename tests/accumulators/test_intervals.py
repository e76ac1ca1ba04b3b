import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from streameval import BinaryMetrics, RegressionMetrics
from streameval.accumulators import METRICS
from tests.coverage_study import CASES, coverage
from tests.marks import slow_except
from tests.rows import accumulate, awkward_rows, close_to, random_rows, rows_of
from tests.score_shapes import shaped_scores


def wilson(hits, rows):
    return tuple(stats.binomtest(hits, rows).proportion_ci(method="wilson"))


@pytest.mark.parametrize("cells", [(40, 0, 40, 20), (75, 5, 19, 1), (3, 2, 0, 1)])
def test_the_rates_have_wilson_s_interval(cells):
    tn, fp, fn, tp = cells
    metrics = BinaryMetrics()
    metrics.update_many(np.repeat([0, 0, 1, 1], cells), np.repeat([0, 1, 0, 1], cells))
    expected = {
        "accuracy": wilson(tp + tn, sum(cells)),
        "precision": wilson(tp, tp + fp),
        "recall": wilson(tp, tp + fn),
        "specificity": wilson(tn, tn + fp),
        "npv": wilson(tn, tn + fn),
        "fpr": wilson(fp, tn + fp),
        "fnr": wilson(fn, tp + fn),
        "jaccard": wilson(tp, tp + fp + fn),
        "prevalence": wilson(tp + fn, sum(cells)),
    }
    for name, interval in expected.items():
        assert metrics.intervals()[name] == close_to(interval), name


def test_auc_has_delong_s_width_on_a_large_sample():
    rng = np.random.default_rng(0)
    negatives, positives = rng.normal(0, 1, 2400), rng.normal(1, 3, 600)
    wins = positives[:, None] > negatives
    variance = wins.mean(axis=1).var(ddof=1) / 600 + wins.mean(axis=0).var(ddof=1) / 2400
    metrics = BinaryMetrics()
    metrics.update_many([0] * 2400 + [1] * 600, y_score=np.concatenate([negatives, positives]))
    low, high = metrics.intervals()["auc"]
    assert high - low == pytest.approx(2 * stats.norm.ppf(0.975) * variance**0.5, rel=0.005)


def test_a_few_rows_that_separate_perfectly_leave_auc_in_doubt():
    rows = rows_of(y_true=[0, 0, 0, 1, 1, 1], y_score=[0.1, 0.2, 0.3, 0.7, 0.8, 0.9])
    few, many = (accumulate("binary", rows * k).intervals()["auc"] for k in (1, 100))
    assert few[0] < 0.7 < 0.95 < many[0] < few[1] == many[1] == 1


def test_the_interval_of_auc_covers_the_histogram_s_doubt_too():
    metrics = BinaryMetrics()._spawn(16)
    labels, scores = shaped_scores("logit", 100_000)
    metrics.update_many(labels, y_score=scores)
    low, high = metrics.intervals()["auc"]
    assert metrics.auc_error > 0.05
    assert low < metrics.auc - metrics.auc_error < metrics.auc + metrics.auc_error < high


@pytest.mark.parametrize("rows", [2, 4, 6, 50])
def test_bias_has_student_s_interval(rows):
    errors = np.random.default_rng(0).normal(1, 2, rows)
    metrics = RegressionMetrics()
    metrics.update_many(np.zeros(rows), errors)
    expected = stats.ttest_1samp(errors, 0).confidence_interval()
    assert metrics.intervals()["bias"] == pytest.approx(tuple(expected), abs=1e-3)


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_every_metric_has_an_interval_from_thirty_rows(task, weights):
    metrics = accumulate(task, random_rows(task, 30, weights=weights))
    intervals = metrics.intervals()
    assert intervals.keys() == metrics.summary().keys()
    for metric in METRICS[task]:
        low, high = intervals[metric.name]
        assert math.isfinite(high - low), metric.name
        assert metric.lowest <= low <= high <= metric.highest, metric.name
        assert (low == high) == metric.is_fact, metric.name


def test_the_unit_of_the_weights_makes_no_difference(task):
    rows = random_rows(task, 200, weights="fractional")
    scaled = accumulate(task, [row | {"weight": row["weight"] * 1e6} for row in rows]).intervals()
    for name, interval in accumulate(task, rows).intervals().items():
        unit = 1e6 if name in ("tp", "fp", "tn", "fn") else 1
        assert scaled[name] == close_to((interval[0] * unit, interval[1] * unit), 1e-9), name


def test_rows_of_next_to_no_weight_add_no_certainty(task):
    rows = random_rows(task, 2100)
    padded = accumulate(task, rows[:100] + [row | {"weight": 1e-9} for row in rows[100:]])
    for name, interval in accumulate(task, rows[:100]).intervals().items():
        assert padded.intervals()[name] == pytest.approx(interval, abs=1e-4), name


@given(data=st.data())
def test_an_interval_holds_its_own_estimate_or_is_undefined(task, data):
    metrics = accumulate(task, data.draw(awkward_rows(task)))
    for name, (low, high) in metrics.intervals().items():
        value = getattr(metrics, name)
        assert math.isnan(low) == math.isnan(high)
        assert math.isnan(low) or low - 1e-12 <= value <= high + 1e-12, name


@pytest.mark.parametrize(
    "case", slow_except(CASES, "30 rows, balanced", "100 rows, 5 classes", "30 rows, normal errors")
)
def test_about_95_in_100_intervals_hold_the_truth(case):
    # 400 samples put a share within 0.04 of its own expectation, and few rows cost up to 0.03.
    assert min(coverage(case, samples=400, population=300_000).values()) >= 0.88
