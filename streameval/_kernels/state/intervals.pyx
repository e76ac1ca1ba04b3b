# cython: cpow=True
"""95% intervals, from an estimate and how many rows' worth of evidence is behind it.

Most are Wilson's interval for some number of rows: 8 hits in 10 give 0.49 to 0.94. A snapshot
takes a dozen for each window of each segment, which is why they are compiled.
"""

from libc.math cimport NAN, exp, isnan, sqrt

import numpy as np

Interval = tuple[float, float]
UNDEFINED = (NAN, NAN)

cdef double Z = 1.959963984540054
# Student's t for 1 to 4 degrees of freedom, where the series below is too short.
cdef double[4] FEW = [12.706204736, 4.302652730, 3.182446305, 2.776445105]


cpdef double effective_rows(double weight, double squared_weight, part=None) except? -1:
    """Kish's effective sample size, which is the number of rows when their weights are equal.
    With ``part``, that of so much of their weight."""
    return weight / squared_weight * (weight if part is None else <double>part) if squared_weight else 0.0


cpdef tuple wilson(double rate, double rows):
    if not rows > 0:
        return UNDEFINED
    cdef double pull = Z * Z / rows
    cdef double half = sqrt(pull * (rate * (1 - rate) + pull / 4))
    low, high = (rate + pull / 2 - half) / (1 + pull), (rate + pull / 2 + half) / (1 + pull)
    return (low if rate > 0 else 0.0), (high if rate < 1 else 1.0)


def rate(double yes, double no, double yes_squared, double no_squared):
    """For ``yes / (yes + no)``, from those weights and the sums of their squares."""
    if not yes + no:
        return UNDEFINED
    cdef double share = yes / (yes + no)
    cdef double rows = effective_rows(yes + no, yes_squared + no_squared)
    # Kish's size flatters a rate whose rarer outcome has the heavier rows, as after downsampling.
    cdef double scatter = (1 - share) ** 2 * yes_squared + share**2 * no_squared
    if scatter and yes and no:
        rows = min(rows, yes / scatter * no)
    return wilson(share, rows)


def complement(interval):
    return 1 - interval[1], 1 - interval[0]


def f1_from_jaccard(jaccard):
    """F1 rises with Jaccard, which is a plain rate, so the ends of one give those of the other."""
    low, high = jaccard
    return 2 * low / (1 + low), 2 * high / (1 + high)


cdef tuple bounded(double value, double variance, double rows, double usual_rows):
    """For an estimate in [0, 1] that is not a plain rate: Wilson's interval for the number of rows
    that would give a rate this variance.

    A variance is itself a poor estimate when few of the ``rows`` went wrong, and is 0 when none
    did, so it is blended with what is usual, ``usual_rows``, which then takes over.
    """
    cdef double spread = value * (1 - value)
    if not (rows > 0 and usual_rows > 0 and spread >= 0):
        return UNDEFINED
    cdef double evidence = 4 * spread * rows
    return wilson(value, (evidence + 2) / (4 * rows * variance + 2 / usual_rows))


def mean_of_rates(double value, rates):
    """For the mean of independent rates, each given as to `rate`. Undefined ones are left out."""
    parts = [
        (yes / (yes + no), effective_rows(yes + no, yes_squared + no_squared))
        for yes, no, yes_squared, no_squared in rates
        if yes_squared + no_squared
    ]
    if not parts:
        return UNDEFINED
    # A hit and a miss are added to each, or a class of few rows that all went one way would
    # seem certain.
    smoothed = [((share * rows + 1) / (rows + 2), rows) for share, rows in parts]
    variance = sum(share * (1 - share) / rows for share, rows in smoothed)
    usual_rows = len(parts) ** 2 / sum(1 / rows for _, rows in parts)
    return bounded(value, variance / len(parts) ** 2, usual_rows, usual_rows)


def auc(ranking, double negative_rows, double positive_rows):
    """DeLong's variance, with Hanley and McNeil's as the usual one, widened by ``auc_error``."""
    cdef double value = ranking.auc, fewer = min(negative_rows, positive_rows)
    if isnan(value) or not fewer:
        return UNDEFINED
    variance = ranking.negative_variance / max(negative_rows - 1, 1)
    variance += ranking.positive_variance / max(positive_rows - 1, 1)
    cdef double shape = (1 - value) / (2 - value) + value / (1 + value)
    cdef double others = max((negative_rows + positive_rows) / 2 - 1, 0)
    usual_rows = negative_rows * positive_rows / (1 + others * shape)
    low, high = bounded(value, variance, fewer, usual_rows)
    return max(low - ranking.auc_error, 0.0), min(high + ranking.auc_error, 1.0)


def auc_macro(rankings, cells, squares):
    """The mean of the ends of each class's interval. That allows for any correlation between
    the classes, which the histograms cannot show, and so is wider than it need be."""
    weights, squared = cells.sum(axis=1).tolist(), squares.sum(axis=1).tolist()
    total, total_squared = sum(weights), sum(squared)
    ends = [
        auc(
            ranking,
            effective_rows(total - weight, total_squared - square, ranking.negatives),
            effective_rows(weight, square, ranking.positives),
        )
        for ranking, weight, square in zip(rankings, weights, squared, strict=True)
        if not isnan(ranking.auc)
    ]
    if not ends:
        return UNDEFINED
    lows, highs = zip(*ends, strict=True)
    return sum(lows) / len(ends), sum(highs) / len(ends)


def f1_macro(double value, cells, squares):
    """From the delta method's variance: each cell's squared weight, times its squared slope."""
    if not squares.any():
        return UNDEFINED
    cells, squares = cells / cells.max(), squares / cells.max() / cells.max()
    sizes = cells.sum(axis=0) + cells.sum(axis=1)
    present = sizes > 1e-100
    per_weight = np.divide(1, sizes, out=np.zeros_like(sizes), where=present) / present.sum()
    pull = 2 * cells.diagonal() * per_weight * present.sum() * per_weight
    slopes = np.diag(2 * per_weight) - pull[:, None] - pull
    variance = float((squares * slopes * slopes).sum())
    # An average of rates is as sure as the harmonic mean of their rows, times their number.
    square_sizes = squares.sum(axis=0) + squares.sum(axis=1)
    usual_rows = 1 / float((2 * square_sizes * per_weight * per_weight).sum())
    return bounded(value, variance, usual_rows, usual_rows)


cdef double student(double rows) noexcept:
    """The 97.5% point of t, over the root of its ``rows - 1`` degrees of freedom."""
    cdef double freedom = rows - 1
    if not freedom >= 1 - 1e-9:
        return NAN
    if freedom < 5 - 1e-9:
        return FEW[<int>(freedom + 1e-9) - 1] / sqrt(freedom)
    cdef double point = Z + (2.3722712 + (2.8224986 + (2.5558497 + 1.59 / freedom) / freedom) / freedom) / freedom
    return point / sqrt(freedom)


def mean(double value, double variance, double rows):
    """Student's interval. ``variance`` is that of the rows, about their own mean."""
    cdef double half = student(rows) * sqrt(variance)
    return value - half, value + half


def positive_mean(double value, double variation, double rows):
    """For a mean of losses, which lean to the right: Student's interval for its logarithm.
    ``variation`` is the rows' variance over their squared mean."""
    cdef double factor = exp(min(student(rows) * sqrt(max(variation, 0.0)), 700))
    return value / factor, value * factor
