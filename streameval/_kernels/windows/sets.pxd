from libc.stdint cimport int64_t, uint16_t

from .routing cimport Recipient, Router
from ..input.rows cimport Row, Rows
from ..state.accumulator cimport Kernel
from .time cimport TimeWindow
from .timeline cimport StepCounts

cdef enum:
    MAX_TAGS = 32


cdef struct Place:
    # Where a row counts: its model, and for each segment tag its value's code, or 0 without one.
    int model
    uint16_t segments[MAX_TAGS]


cdef class Period:
    cdef readonly TimeWindow steps
    cdef readonly StepCounts pending, expired


cdef class Board(Recipient):
    cdef readonly Kernel total
    cdef readonly list rings, periods
    cdef public int64_t pending, expired
    cdef public bint changed

    cdef int wait(self, double ts, int pending, int expired) except -1
    cdef int slide(self, list timelines) except -1


cdef class Boards:
    cdef readonly Kernel pattern
    cdef readonly list sizes, timelines, tags
    cdef readonly dict models
    cdef readonly list values
    cdef list by_model
    cdef int max_models, max_segments
    cdef Router router  # None while no row waits
    cdef public int64_t serial

    cpdef int add_model(self, str model) except -1
    cpdef Board board(self, int model, int tag=*, int code=*)
    cdef Board at(self, int model, int tag, int code)
    cdef int segment_code(self, int tag, str value) except -1
    cdef bint has_place(self, const Place* place) noexcept
    cdef int add(self, Row* row, const Place* place) except -1
    cdef int add_run(self, Rows rows, Py_ssize_t start, double ts, const Place* place) except -1
    cdef int flush(self) except -1
    cdef int relabel(self, const Row* row, const Place* place, double truth) except -1
    cdef int wait(self, double ts, const Place* place, int pending, int expired) except -1
    cdef int hold(self, double ts, int change) except -1
    cdef int advance(self, double now, double patience) except -1
