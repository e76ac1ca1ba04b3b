from libc.math cimport floor
from libc.stdint cimport int64_t

from ..input.rows cimport Row
from ..state.accumulator cimport Kernel, RowCounter

cdef enum:
    STEPS_IN_PERIOD = 60


cdef class Span:
    cdef int64_t first, last
    cdef Kernel total
    cdef int64_t read     # the number of the latest read that was of it
    cdef double next_due  # when to merge the span that follows it; 0 until that is asked for


cdef class TimeWindow(RowCounter):
    cdef readonly double period
    cdef public int64_t too_old  # rows that were older than the period when `update` got them
    cdef readonly Kernel _pattern
    cdef readonly dict _steps
    cdef readonly double _now
    cdef readonly int64_t _first_kept
    cdef public int64_t _first_serial  # rows scored before this one were never offered to it
    cdef list spans
    cdef int64_t reads
    cdef Kernel recent
    cdef int64_t recent_index

    cdef Kernel step(self, int64_t index)
    cdef Span span_to(self, int64_t last)
    cpdef _drop_before(self, int64_t first)
    cdef int move_to(self, double now) except -1
    cdef double count_too_old(self, const double* times, Py_ssize_t count) noexcept


cdef int drop_keys(dict by_step, int64_t start, int64_t stop) except -1


cdef inline int64_t step_index(double ts, double period) noexcept:
    return <int64_t>floor(ts * STEPS_IN_PERIOD / period)
