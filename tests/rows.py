"""Rows to test with. A row is a dict: the arguments of ``update``, and also a complete event."""

import numpy as np
import pytest
from hypothesis import strategies as st

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics

ACCUMULATORS = {
    "binary": BinaryMetrics,
    "multiclass": MulticlassMetrics,
    "regression": RegressionMetrics,
}
CLASSES = [0, 1, 2, 3]
BINS = 4096
"""The distinct scores that a histogram holds before it coarsens."""


def rows_of(**fields):
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]


def columns_of(rows):
    """The rows as lists, with None where a row lacks a field."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {
        name: [row.get(name, 1.0 if name == "weight" else None) for row in rows] for name in names
    }


def random_rows(task, count, *, seed=0, weights=None):
    """The output of a fair model, with distinct scores. Weights are "whole" or "fractional"."""
    rng = np.random.default_rng(seed)
    if task == "binary":
        scores = rng.beta(2, 3, count)
        fields = {"y_true": (rng.random(count) < scores).astype(int), "y_score": scores}
    elif task == "multiclass":
        scores = rng.dirichlet([2.0, 1.5, 1.0, 0.7], count)
        fields = {
            "y_true": rng.multinomial(1, scores).argmax(axis=1),
            "y_score": np.array([dict(zip(CLASSES, row, strict=True)) for row in scores.tolist()]),
        }
    else:
        targets = rng.normal(3, 10, count)
        fields = {"y_true": targets, "y_pred": targets + rng.normal(0.5, 3, count)}
    if weights == "whole":
        fields["weight"] = rng.integers(0, 6, count).astype(float)
    elif weights == "fractional":
        fields["weight"] = rng.exponential(0.7, count)
    return rows_of(**{name: column.tolist() for name, column in fields.items()})


def awkward_rows(task, *, min_size=0, max_size=25):
    """A strategy for lists of valid rows with ties, extremes, absent fields and whole weights."""
    real = st.floats(-1e100, 1e100) | st.sampled_from([0.0, -0.0, 0.1, 1.0, 1e9, 5e-324])
    probability = st.floats(0, 1) | st.sampled_from([0.0, 0.25, 0.5, 1.0])
    weight = st.sampled_from([1.0, 1.0, 0.0, 2.0, 7.0, 1e6])
    if task == "regression":
        row = st.fixed_dictionaries({"y_true": real, "y_pred": real}, optional={"weight": weight})
    else:
        if task == "binary":
            label = st.sampled_from([0, 1])
            score = probability | real
        else:
            label = st.sampled_from([0, 1, 7, "cat", "dog"])
            score = st.dictionaries(label, probability, min_size=1).map(
                lambda row: {name: p / max(sum(row.values()), 1) for name, p in row.items()}
            )
        row = st.fixed_dictionaries(
            {"y_true": label, "y_score": score}, optional={"y_pred": label, "weight": weight}
        ) | st.fixed_dictionaries({"y_true": label, "y_pred": label}, optional={"weight": weight})
    return st.lists(row, min_size=min_size, max_size=max_size)


def feed(target, rows):
    for row in rows:
        target.update(**row)
    return target


def accumulate(task, rows=(), **settings):
    """A fresh accumulator that took the rows one at a time."""
    return feed(ACCUMULATORS[task](**settings), rows)


def close_to(expected, tolerance=1e-12):
    """Like ``pytest.approx``, but tight, and an undefined value equals an undefined one."""
    return pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)


def assert_reads_as(actual, expected, tolerance=0):
    """Two accumulators or windows report the same; by default, to the last bit."""
    assert actual.n == expected.n
    assert actual.summary() == close_to(expected.summary(), tolerance)
    if hasattr(expected, "classes"):
        assert actual.classes == expected.classes
        assert actual.confusion_matrix == close_to(expected.confusion_matrix, tolerance)
