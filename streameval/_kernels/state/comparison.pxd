from libc.stdint cimport int64_t

from ..input.rows cimport Row
from .accumulator cimport Kernel


cdef struct Sequence:
    double total      # of the weighted differences in loss
    double variation  # of their squared distances from the mean of those before each


cdef class ComparisonKernel:
    cdef readonly Kernel _champion, _challenger
    cdef public Sequence _by_brier, _by_outcome
    cdef public int64_t _rows, _improper, _late, _waiting
    cdef public double _weight, _heaviest
    cdef bint is_regression, is_binary

    cdef int add(self, const Row* champion, const Row* challenger) except -1
    cdef int relabel(self, const Row* champion, const Row* challenger, double truth) except -1
    cdef double outcome(self, const Row* champion, const Row* challenger, double truth) noexcept
    cdef double brier(self, const Row* row, double truth) noexcept
