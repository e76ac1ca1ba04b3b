# cython: cpow=True
"""How well scores rank the rows, read off a histogram's bins in one pass.

A positive and a negative in one bin count as a tie. That is exact if the bin holds one score.
Otherwise the pair is really won or lost, and either way the tie is off by a half: if 1% of all
pairs share such bins, the exact AUC is within 0.005.
"""

cimport cython
from libc.math cimport NAN, fabs, frexp, ldexp

from .losses cimport binary_brier, binary_log_loss


@cython.final
cdef class Ranking:
    cdef readonly double auc, auc_error, average_precision, ks
    cdef readonly double negatives, positives, lowest, highest
    # The variance, within each class, of the share of the other class that a row outranks.
    cdef readonly double negative_variance, positive_variance


cdef inline double unit_for(double total) noexcept:
    """A power of two that brings a total weight near 1, so that products of two stay in range."""
    cdef int exponent
    frexp(total, &exponent)
    return ldexp(1, min(-exponent, 1000))


def rank(const double[:, ::1] bins not None):
    """`bins` has a column a bin, in order: lowest and highest score, negative and positive weight."""
    cdef Ranking out = Ranking.__new__(Ranking)
    cdef Py_ssize_t i, count = bins.shape[1]
    if bins.shape[0] != 4:
        raise ValueError("bins have four rows")
    for i in range(count - 1, -1, -1):
        out.negatives += bins[2, i]
        out.positives += bins[3, i]
    out.lowest = bins[0, 0] if count else NAN
    out.highest = bins[1, count - 1] if count else NAN
    out.auc = out.auc_error = out.average_precision = out.ks = NAN
    if not out.positives:
        return out

    cdef double per_negative = unit_for(out.negatives), per_positive = unit_for(out.positives)
    cdef double negatives = out.negatives * per_negative, positives = out.positives * per_positive
    cdef double false = 0, true = 0  # the weight at or above this bin
    cdef double negative, positive, won = 0, pairs = 0, unsure = 0, precision = 0, gap = 0
    cdef double lost, outranking, negative_squares = 0, positive_squares = 0
    for i in range(count - 1, -1, -1):
        false += bins[2, i]
        true += bins[3, i]
        negative, positive = bins[2, i] * per_negative, bins[3, i] * per_positive
        won += negative * (true * per_positive - positive / 2)
        pairs += negative * positives  # summed as the wins are, so that no loss gives exactly 1
        unsure += negative * positive * (bins[0, i] != bins[1, i])
        outranking = true * per_positive - positive / 2
        negative_squares += negative * (positives - outranking) ** 2
        outranking = false * per_negative - negative / 2
        positive_squares += positive * outranking ** 2
        if positive:
            precision += positive * (true / (true + false))
        gap = max(gap, fabs(true * per_positive * negatives - false * per_negative * positives))

    out.average_precision = precision / positives
    if out.negatives:
        out.auc = won / pairs
        # The bound can be reached, so it allows for the rounding of both numbers too.
        out.auc_error = unsure / pairs / 2 + 1e-12 if unsure else 0
        out.ks = gap / (positives * negatives)
        lost = (1 - out.auc) ** 2
        out.negative_variance = max(negative_squares / (negatives * positives ** 2) - lost, 0.0)
        out.positive_variance = max(positive_squares / (positives * negatives ** 2) - lost, 0.0)
    return out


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
                losses[0], losses[1] = binary_log_loss(truth, middle), binary_brier(truth, middle)
                for kind in range(2):
                    totals[kind] += bins[2 + truth, i] * losses[kind]
                    squares[kind] += bins[2 + truth, i] * losses[kind] ** 2
    return [
        max(weight / totals[kind] * (squares[kind] / totals[kind]) - 1, 0.0) if totals[kind] else 0.0
        for kind in range(2)
    ]
