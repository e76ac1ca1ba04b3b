"""How often the 95% intervals hold the truth. ``python -m tests.coverage_study`` prints a table."""

from collections import defaultdict

import numpy as np

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics
from streameval.accumulators import TRAITS


def binary(prevalence, separation, weighting=None):
    def sample(rng, rows):
        labels = rng.random(rows) < prevalence
        scores = 1 / (1 + np.exp(-rng.normal(size=rows) - separation * (labels - 0.5)))
        weights = rng.exponential(size=rows) if weighting == "random" else np.ones(rows)
        if weighting == "downsampled":
            weights[~labels] = 10
        metrics = BinaryMetrics()
        metrics.update_many(labels, y_score=scores, weight=weights)
        return metrics

    return sample


def multiclass(separation):
    def sample(rng, rows):
        labels = rng.choice(5, rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
        odds = np.exp(rng.normal(size=(rows, 5)) + separation * np.eye(5)[labels])
        metrics = MulticlassMetrics(classes=range(5))
        metrics.update_many(labels, y_score=odds / odds.sum(axis=1, keepdims=True))
        return metrics

    return sample


def regression(targets, errors, weighting=None):
    def sample(rng, rows):
        y_true = targets(rng, rows)
        metrics = RegressionMetrics()
        weights = rng.exponential(size=rows) if weighting == "random" else 1.0
        weights = y_true if weighting == "target" else weights
        metrics.update_many(y_true, y_true + errors(rng, y_true), weights)
        return metrics

    return sample


def normal(rng, rows):
    return rng.normal(100, 15, rows)


def heavy(rng, rows):
    return 200 + 10 * rng.standard_t(5, rows)


def lognormal(rng, rows):
    return rng.lognormal(3, 1, rows)


def mostly_zero(rng, rows):
    return (rng.random(rows) < 0.1) * rng.lognormal(3, 0.7, rows)


def even(rng, y_true):
    return rng.normal(1.5, 5, len(y_true))


def wild(rng, y_true):
    return 1.5 + 5 * rng.standard_t(5, len(y_true))


def growing(rng, y_true):
    return y_true * rng.normal(0.05, 0.3, len(y_true))


CASES = {
    "30 rows, balanced": (30, binary(0.5, 1.5)),
    "1,000 rows, 4% positive": (1000, binary(0.04, 1.5)),
    "300 rows, scores that say nothing": (300, binary(0.2, 0)),
    "60 rows, AUC 0.99": (60, binary(0.3, 3.3)),
    "500 rows, random weights": (500, binary(0.3, 1.5, "random")),
    "500 rows, negatives weighted 10": (500, binary(0.5, 1.5, "downsampled")),
    "100 rows, 5 classes": (100, multiclass(2)),
    "1,000 rows, 5 classes": (1000, multiclass(2)),
    "30 rows, normal errors": (30, regression(normal, even)),
    "200 rows, normal errors": (200, regression(normal, even)),
    "200 rows, heavy tails (t, 5 degrees)": (200, regression(heavy, wild)),
    "500 rows, lognormal targets": (500, regression(lognormal, even)),
    "500 rows, errors that grow with those": (500, regression(lognormal, growing)),
    "500 rows, the same, weighted by the target": (500, regression(lognormal, growing, "target")),
    "200 rows, targets of 1e9 ± 1": (
        200,
        regression(lambda rng, rows: rng.normal(1e9, 1, rows), even),
    ),
    "500 rows, normal errors, random weights": (500, regression(normal, even, "random")),
    "1,000 rows, 90% of targets 0": (1000, regression(mostly_zero, lambda _, y_true: 5 - y_true)),
    "500 rows, errors with a large bias": (
        500,
        regression(normal, lambda rng, y_true: 30 + wild(rng, y_true)),
    ),
}


def coverage(case, samples, population=2_000_000):
    """Each metric's share of samples whose interval holds its value on a far larger one."""
    rows, sample = CASES[case]
    rng = np.random.default_rng(0)
    truth, held = sample(rng, population).summary(), defaultdict(list)
    for _ in range(samples):
        for name, (low, high) in sample(rng, rows).intervals().items():
            if low <= high and not TRAITS[name].is_fact:
                held[name].append(low <= truth[name] <= high)
    return {name: float(np.mean(hits)) for name, hits in held.items()}


if __name__ == "__main__":
    print("| Sample | Lowest | Highest | Of note |\n|---|---|---|---|")
    for case in CASES:
        shares = coverage(case, 4000)
        ends = [
            f"{shares[name]:.1%} `{name}`"
            for name in (f(shares, key=shares.get) for f in (min, max))
        ]
        noted = [
            f"{shares[name]:.1%} `{name}`"
            for name in ("auc", "f1", "f1_macro", "mae", "r2", "mape")
            if name in shares
        ]
        print(f"| {case} | {' | '.join(ends)} | {', '.join(noted)} |")
