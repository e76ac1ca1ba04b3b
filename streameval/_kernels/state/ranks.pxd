cimport cython
from libc.stdint cimport int64_t

from ..input.rows cimport Row


@cython.final
cdef class Sorted:
    cdef double** blocks
    cdef double* bounds  # each block but the last has no greater score, and the next has no lesser
    cdef int* sizes
    cdef Py_ssize_t count, room
    cdef int64_t total

    cdef int open_block(self, Py_ssize_t at) except -1
    cdef int insert(self, double score) except -1
    cdef void remove(self, double score) noexcept
    cdef int64_t below(self, double score, bint or_equal, bint* may_tie) noexcept


@cython.final
cdef class Ranks:
    cdef Sorted negatives, positives
    cdef int64_t half_wins
    cdef int64_t weighted  # rows that it leaves out, as their weight is neither 0 nor 1

    cdef int count(self, const Row* row, int step) except -1
    cdef double auc(self) noexcept
    cdef double average_precision(self) noexcept
