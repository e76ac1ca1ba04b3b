from libc.stdint cimport int64_t, uint16_t

from ..input.rows cimport Row
from ..state.accumulator cimport Kernel
from .classes cimport Admission
from .routing cimport Router

cdef enum:
    MAX_TAGS = 32


cdef struct Place:
    # Where a row counts: its model, and for each segment tag its value's code, or 0 without one.
    int model
    uint16_t segments[MAX_TAGS]


cdef class StreamWindows:
    cdef readonly Kernel pattern
    cdef readonly list timelines, tags, values
    cdef readonly dict models
    cdef public int64_t serial
    cdef public Admission admission  # None where the classes are known beforehand
    cdef public bint keeps_predictions
    cdef list sets
    cdef int pooled[MAX_TAGS]
    cdef Router router
    cdef double last_ts
    cdef int64_t last_moment

    cdef int sets_at(self, const Place* place, void** sets) except -1
    cdef int segment_code(self, int tag, str value) except -1
    cdef int tell(self, Row* row, const Place* place, int what, double delay=*) except -1
    cdef int labelled(self, Row* row, const Place* place, double truth, double delay) except -1
    cdef int corrected(self, Row* row, const Place* place, double truth) except -1
    cdef int hold(self, double ts, int change) except -1
    cpdef flush(self)
    cdef int advance(self, double now, double patience, double complete) except -1
