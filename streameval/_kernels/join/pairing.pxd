from libc.stdint cimport int64_t

from ..windows.sets cimport Boards
from .records cimport Records


cdef enum Reason:
    SETTLED
    PASSED_OVER  # its turn came, and its label had not
    LATE         # then its label came
    GIVEN_UP     # or its id left
    CORRECTED


cdef class Pairing:
    cdef readonly str champion
    cdef readonly dict comparisons
    cdef public int64_t since
    cdef Boards boards
    cdef Records records
    cdef object make_comparison

    cdef int feed(
        self, int64_t id, int64_t start, int64_t stop, Reason reason, double truth, double earlier=*
    ) except -1
