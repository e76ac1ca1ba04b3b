"""Metrics as functions of counts and sums.

The arguments are exact integers in any one unit, so nothing overflows or cancels, and a result
is rounded only by its last division. 0/0 is NaN.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from streameval._kernels.state.sums import dot


def ratio(above: float, below: float) -> float:
    if not below:
        return math.nan
    try:
        return above / below
    except OverflowError:
        return math.inf if (above > 0) == (below > 0) else -math.inf


class Counts(NamedTuple):
    """The confusion of one class against the rest."""

    tn: int
    fp: int
    fn: int
    tp: int


def precision(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tp, tp + fp)


def recall(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tp, tp + fn)


def specificity(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tn, tn + fp)


def npv(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tn, tn + fn)


def fpr(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(fp, tn + fp)


def fnr(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(fn, tp + fn)


def prevalence(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tp + fn, tn + fp + fn + tp)


def jaccard(tn: int, fp: int, fn: int, tp: int) -> float:
    return ratio(tp, tp + fp + fn)


def f1(tn: int, fp: int, fn: int, tp: int) -> float:
    return fbeta(tn, fp, fn, tp, 1, 1)


def fbeta(tn: int, fp: int, fn: int, tp: int, on_recall: int, on_precision: int) -> float:
    """The last two arguments are in the ratio β² to 1; see `beta_weights`."""
    hits = (on_recall + on_precision) * tp
    return ratio(hits, hits + on_recall * fn + on_precision * fp)


def beta_weights(beta: float) -> tuple[int, int]:
    if not 0 <= beta < math.inf:
        raise ValueError(f"beta is {beta!r}: expected a finite number, 0 or more")
    return (Fraction(float(beta)) ** 2).as_integer_ratio()


# The rest take a confusion matrix of any size by its diagonal, row sums and column sums.
Margin = Sequence[int]


def binary_margins(tn: int, fp: int, fn: int, tp: int) -> tuple[Margin, Margin, Margin]:
    return (tn, tp), (tn + fp, fn + tp), (tn + fn, fp + tp)


def one_vs_rest(hits: Margin, actual: Margin, predicted: Margin) -> list[Counts]:
    total = sum(actual)
    return [
        Counts(total - rows - decided + tp, decided - tp, rows - tp, tp)
        for tp, rows, decided in zip(hits, actual, predicted, strict=True)
    ]


def accuracy(hits: Margin, actual: Margin, predicted: Margin) -> float:
    return ratio(sum(hits), sum(actual))


def balanced_accuracy(hits: Margin, actual: Margin, predicted: Margin) -> float:
    return mean([tp / rows for tp, rows in zip(hits, actual, strict=True) if rows])


def baseline_accuracy(hits: Margin, actual: Margin, predicted: Margin) -> float:
    return ratio(max(actual, default=0), sum(actual))


def kappa(hits: Margin, actual: Margin, predicted: Margin) -> float:
    total, chance = sum(actual), dot(actual, predicted)
    return ratio(total * sum(hits) - chance, total * total - chance)


def mcc(hits: Margin, actual: Margin, predicted: Margin) -> float:
    total = sum(actual)
    covariance = total * sum(hits) - dot(actual, predicted)
    pairs = total * total
    variances = (pairs - dot(actual, actual)) * (pairs - dot(predicted, predicted))
    size = math.sqrt(ratio(covariance * covariance, variances))
    return -size if covariance < 0 else size


def mean(values: Sequence[float]) -> float:
    return ratio(math.fsum(values), len(values))


def shares_of(weights: Sequence[float]) -> list[float]:
    """Of the largest, so that no product with one overflows."""
    largest = max(weights, default=0) or 1
    return [weight / largest for weight in weights]


def weighted_mean(values: Iterable[float], weights: Sequence[float]) -> float:
    shares = shares_of(weights)
    return ratio(math.fsum(map(float.__mul__, values, shares)), math.fsum(shares))


def spread(weight: int, total: int, squares: int) -> int:
    """The weighted variance, times the total weight squared."""
    return weight * squares - total * total
