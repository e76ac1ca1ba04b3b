from ..input.rows cimport Row
from ..state.comparison cimport ComparisonKernel
from ..windows.stream cimport StreamWindows
from .records cimport Link, Records


cdef enum Reason:
    SETTLED
    PASSED_OVER  # its turn came, and its label had not
    DUE          # if that was early, it has now become overdue
    LATE         # then its label came
    GIVEN_UP     # or its id left
    CORRECTED
    WITHDRAWN


cdef class Pairing:
    cdef readonly str champion
    cdef readonly dict comparisons
    cdef public bint unordered
    cdef StreamWindows windows
    cdef object make_comparison

    cdef int take_turns(self, Records records, bint all=*) except -1
    cdef int stop_expecting(self, Records records, Link link) except -1
    cdef int relabel(self, Records records, Link latest, double earlier, double truth) except -1
    cdef int release(self, Records records, Link latest, double truth) except -1
    cdef int give_up(self, Records records, Link latest, Link link) except -1
    cdef int feed(
        self, Records records, Link latest, int flags, Reason reason, double truth, double earlier=*, Link only=*
    ) except -1
    cdef int count(
        self, ComparisonKernel comparison, Row* champion, Row* challenger, Reason reason, double truth, double position
    ) except -1
    cpdef ComparisonKernel comparison_of(self, int model)
