cimport cython


@cython.final
cdef class Ranking:
    cdef readonly double auc, auc_error, average_precision, average_precision_error, ks
    cdef readonly double negatives, positives, lowest, highest
    # The variance, within each class, of the share of the other class that a row outranks.
    cdef readonly double negative_variance, positive_variance


cpdef Ranking rank(const double[:, ::1] bins)
cdef void add_positive_losses(const double[:, ::1] bins, bint logits, double* totals) noexcept
