"""Seeded pairs of models whose difference is known.

``python -m tests.accumulators.pairs`` reads each every 100 rows, and prints how many get a verdict.
"""

from functools import partial
from statistics import median

import numpy as np

from streameval import Comparison


def bursts(rng, rows, size):
    """For each row, the number of its burst. A ``size`` of None is any from 1 to 20."""
    sizes = rng.integers(1, 21, rows) if size is None else np.full(rows, size)
    return np.repeat(np.arange(rows), sizes)[rng.integers(20) :][:rows]


def biased(rng, rows, size=1, prevalence=0.3, edge=0.0):
    """One model is as much too bold as the other is too cautious, less its ``edge``."""
    chances = rng.uniform(1, 5, rows) * prevalence / 3
    labels, bias = rng.random(rows) < chances, prevalence / 3
    columns = labels, chances + bias, chances - bias + edge
    at = bursts(rng, rows, size)
    return "binary", [column[at] for column in columns]


def noisy(rng, rows, size=1):
    labels, at = rng.random(rows) < 0.2, bursts(rng, rows, size)
    logits = rng.normal(size=(2, rows)) + 1.5 * (labels - 0.5)
    return "binary", [column[at] for column in (labels, *1 / (1 + np.exp(-logits)))]


def errors(rng, rows, size=1, freedom=3):
    targets, at = rng.normal(size=rows), bursts(rng, rows, size)
    columns = targets, *targets + rng.standard_t(freedom, (2, rows))
    return "regression", [column[at] for column in columns]


def lopsided(rng, rows):
    """Equal mean errors, of which one model's are steady and the other's mostly small."""
    steady = abs(rng.normal(size=rows)) / np.sqrt(2 / np.pi)
    return "regression", [np.zeros(rows), steady, rng.lognormal(-0.5, 1, rows)]


EQUAL = {
    "independent rows": (noisy, None),
    "bursts of 5": (partial(noisy, size=5), None),
    "bursts of 20": (partial(noisy, size=20), None),
    "bursts of 20, by log loss": (partial(noisy, size=20), "log_loss"),
    "bursts of 20, by errors": (partial(noisy, size=20), "zero_one"),
    "bold and cautious": (biased, None),
    "the same, in bursts of 1 to 20": (partial(biased, size=None), None),
    "the same, in bursts of 20": (partial(biased, size=20), None),
    "the same, with 3% positives": (partial(biased, size=20, prevalence=0.03), None),
    "0.3% positives": (partial(biased, prevalence=0.003), None),
    "heavy tails (t, 3 degrees)": (errors, None),
    "the same, by MSE": (errors, "mse"),
    "heavy tails, in bursts of 20": (partial(errors, size=20), None),
    "very heavy tails (t, 1.5 degrees)": (partial(errors, freedom=1.5), None),
    "steady against skewed errors": (lopsided, None),
}


def first_verdict(task, columns, loss=None):
    """Any that is not ``undecided``, with the rows that it took."""
    comparison = Comparison(task, loss=loss)
    for start in range(0, len(columns[0]), 100):
        comparison.update_many(*(column[start : start + 100] for column in columns))
        if (verdict := comparison.verdict) != "undecided":
            return verdict, comparison.n
    return None


def verdicts(make, loss, runs, rows=20_000):
    found = (first_verdict(*make(np.random.default_rng(seed), rows), loss) for seed in range(runs))
    return list(filter(None, found))


def main():
    for name, (make, loss) in EQUAL.items():
        print(f"Equal, {name}: {len(verdicts(make, loss, 200))} of 200 got a verdict", flush=True)
    found = verdicts(partial(biased, edge=0.1), None, 200)
    rows = [rows for verdict, rows in found if verdict == "better"]
    print(f"Brier lower by 0.01: {len(rows)} of 200 found, after {median(rows):,.0f} rows (median)")


if __name__ == "__main__":
    main()
