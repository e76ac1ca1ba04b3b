# cython: cpow=True
"""How well scores rank the rows, read off a histogram's bins.

A positive and a negative count as a tie if they are in one bin, or in two that overlap. That is
exact if the bin holds one score. Otherwise the pair is really won or lost, and either way the tie
is off by a half: if 1% of all pairs are of that kind, the exact AUC is within 0.005.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp

from .losses cimport SLIP, binary_brier, binary_log_loss, sigmoid

import numpy as np

PROBABILITY_SLIP = SLIP


@cython.final
cdef class Ranking:
    pass


cdef inline double unit_for(double total) noexcept:
    """A power of two that brings a total weight near 1, so that products of two stay in range."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1, min(-exponent, 1000))


cdef double[:, ::1] overlaps(const double[:, ::1] bins):
    """For each bin, the negative and positive weight of the earlier bins that overlap it, and then
    of the later ones. None if no two overlap. Only nested cells do, so there are few such pairs."""
    cdef double[:, ::1] out = None
    cdef Py_ssize_t i, later, side, count = bins.shape[1]
    for i in range(count):
        later = i + 1
        while later < count and bins[0, later] <= bins[1, i]:
            if out is None:
                out = np.zeros((count, 4))
            for side in range(2):
                out[later, side] += bins[2 + side, i]
                out[i, 2 + side] += bins[2 + side, later]
            later += 1
    return out


cdef inline double precision_of(double true, double false) noexcept:
    return true / (true + false) if true > 0 else 0


cpdef Ranking rank(const double[:, ::1] bins):
    """`bins` has a column a bin: lowest and highest score, negative and positive weight. They are
    in order of the first."""
    cdef Ranking out = Ranking.__new__(Ranking)
    cdef Py_ssize_t i, count = bins.shape[1]
    if bins.shape[0] != 4:
        raise ValueError("bins have four rows")
    out.lowest = bins[0, 0] if count else NAN
    out.highest = -INFINITY if count else NAN
    for i in range(count - 1, -1, -1):
        out.negatives += bins[2, i]
        out.positives += bins[3, i]
        out.highest = max(out.highest, bins[1, i])
    out.auc = out.auc_error = out.average_precision = out.average_precision_error = out.ks = NAN
    if not out.positives:
        return out

    cdef double[:, ::1] beside = overlaps(bins)
    cdef double[4] apart = [0, 0, 0, 0]
    cdef const double* near = apart
    cdef double per_negative = unit_for(out.negatives), per_positive = unit_for(out.positives)
    cdef double negatives = out.negatives * per_negative, positives = out.positives * per_positive
    cdef double later_false = 0, later_true = 0  # the weight of the bins after this one
    cdef double false, true  # that at or above this bin, with half of those that overlap it
    cdef double sure_false, sure_true  # that surely at or above each of its rows
    cdef double negative, positive, won = 0, pairs = 0, unsure = 0, gap = 0
    cdef double precision = 0, most_precision = 0, least_precision = 0
    cdef double lost, outranking, negative_squares = 0, positive_squares = 0
    cdef bint wide, exact = beside is None
    for i in range(count - 1, -1, -1):
        if beside is not None:
            near = &beside[i, 0]
        wide = bins[0, i] != bins[1, i]
        sure_false = max(later_false - near[2], 0.0) + bins[2, i] * (not wide)
        sure_true = max(later_true - near[3], 0.0) + bins[3, i] * (not wide)
        later_false += bins[2, i]
        later_true += bins[3, i]
        false, true = later_false + (near[0] - near[2]) / 2, later_true + (near[1] - near[3]) / 2
        negative, positive = bins[2, i] * per_negative, bins[3, i] * per_positive
        won += negative * (true * per_positive - positive / 2)
        pairs += negative * positives  # summed as the wins are, so that no loss gives exactly 1
        unsure += negative * (positive * wide + (near[1] + near[3]) * per_positive)
        outranking = true * per_positive - positive / 2
        negative_squares += negative * (positives - outranking) ** 2
        outranking = false * per_negative - negative / 2
        positive_squares += positive * outranking ** 2
        gap = max(gap, fabs(true * per_positive * negatives - false * per_negative * positives))
        if positive:
            exact &= not wide
            precision += positive * precision_of(true, false)
            most_precision += positive * precision_of(later_true + near[1], sure_false)
            # At worst its positives come one by one under every negative in doubt. Precision
            # rises ever less steeply as they do, so it averages at least the mean of its ends.
            least_precision += positive / 2 * (
                precision_of(sure_true, later_false + near[0])
                + precision_of(sure_true + bins[3, i] * wide, later_false + near[0])
            )

    # Each bound can be reached, so it allows for the rounding of both numbers too.
    out.average_precision = precision / positives
    out.average_precision_error = (
        0 if exact else max(most_precision - precision, precision - least_precision) / positives + 1e-12
    )
    if out.negatives:
        out.auc = won / pairs
        out.auc_error = unsure / pairs / 2 + 1e-12 if unsure else 0
        out.ks = gap / (positives * negatives)
        lost = (1 - out.auc) ** 2
        out.negative_variance = max(negative_squares / (negatives * positives ** 2) - lost, 0.0)
        out.positive_variance = max(positive_squares / (positives * negatives ** 2) - lost, 0.0)
    return out


def as_probabilities(const double[:, ::1] bins not None):
    """The same bins, for scores that are logits. Each is widened a little, so that it holds its
    rows' probabilities however those were rounded."""
    cdef double[:, ::1] out = np.array(bins)
    cdef Py_ssize_t i
    if bins.shape[0] != 4:
        raise ValueError("bins have four rows")
    for i in range(bins.shape[1]):
        out[0, i] = sigmoid(bins[0, i]) * (1 - 1e-12 * (bins[0, i] != 0))
        out[1, i] = min(sigmoid(bins[1, i]) * (1 + 1e-12 * (bins[1, i] != 0)), 1.0)
    return out.base


def loss_variations(const double[:, ::1] bins not None):
    """The variance over the squared mean, of log loss and of Brier, taking each score to be in the
    middle of its bin. The scores are probabilities."""
    cdef double[2] totals = [0, 0], squares = [0, 0], losses
    cdef double weight = 0, middle
    cdef Py_ssize_t i, truth, kind
    if bins.shape[0] != 4:
        raise ValueError("bins have four rows")
    for i in range(bins.shape[1]):
        middle = (bins[0, i] + bins[1, i]) / 2
        for truth in range(2):
            if bins[2 + truth, i]:
                weight += bins[2 + truth, i]
                losses[0], losses[1] = binary_log_loss(truth, middle, False), binary_brier(truth, middle, False)
                for kind in range(2):
                    totals[kind] += bins[2 + truth, i] * losses[kind]
                    squares[kind] += bins[2 + truth, i] * losses[kind] ** 2
    return [
        max(weight / totals[kind] * (squares[kind] / totals[kind]) - 1, 0.0) if totals[kind] else 0.0
        for kind in range(2)
    ]


cdef void add_positive_losses(const double[:, ::1] bins, bint logits, double* totals) noexcept:
    """To the weighted totals of the positives' log losses and of their squares, likewise."""
    cdef double loss
    cdef Py_ssize_t i
    for i in range(bins.shape[1]):
        if bins[3, i]:
            loss = binary_log_loss(1, bins[0, i] / 2 + bins[1, i] / 2, logits)
            totals[0] += bins[3, i] * loss
            totals[1] += bins[3, i] * loss * loss
