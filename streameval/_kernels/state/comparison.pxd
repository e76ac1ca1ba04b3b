from libc.stdint cimport int64_t

from ..input.rows cimport Row
from .accumulator cimport Kernel

cdef enum:
    LOSSES = 3


cdef struct Pair:
    double position
    double truth
    double weight
    double differences[LOSSES]  # NaN for a loss that the row does not have


cdef class ComparisonKernel:
    cdef readonly Kernel _champion, _challenger
    cdef readonly tuple _differences
    cdef public int64_t _improper, _changes, _late, _waiting, _early
    cdef public double _last_truth
    cdef public bytearray _unordered
    cdef bint is_regression, is_binary

    cdef int add(self, const Row* champion, const Row* challenger, double position=*) except -1
    cdef int extend(self, const Pair* pair) except -1
    cdef int relabel(self, const Row* champion, const Row* challenger, double truth) except -1
    cdef Pair pair_of(self, const Row* champion, const Row* challenger, double truth) noexcept
    cdef void losses(self, const Row* row, double truth, double* losses) noexcept
