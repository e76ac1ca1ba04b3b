from libc.stdint cimport int64_t, uint16_t

from ..input.rows cimport Row
from ..state.accumulator cimport Kernel
from .classes cimport Admission
from .routing cimport Router
from .runs cimport MAX_TAGS, Place

cdef enum:
    MOMENTS = 1024


cdef struct Moment:
    # Times from `low` to `high` are known to share every slice of every timeline.
    double low, high
    int64_t fine, place  # the sums of their fine indexes and of their places
    int64_t era          # in which that was so
    int held             # by so many more predictions, of which the timelines have yet to be told
    bint listed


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
    cdef Moment moments[MOMENTS]  # by the minute
    cdef uint16_t holding[MOMENTS]  # those that are `listed`
    cdef int holding_count
    cdef int64_t era

    cdef Moment* moment_of(self, double ts) except NULL
    cdef int tell_holds(self, Moment* moment) except -1
    cdef int tell_all_holds(self) except -1
    cdef int sets_at(self, const Place* place, void** sets) except -1
    cdef int segment_code(self, int tag, str value) except -1
    cdef int tell(self, Row* row, const Place* place, int what, double delay=*) except -1
    cdef int labelled(self, Row* row, const Place* place, double truth, double delay) except -1
    cdef int corrected(self, Row* row, const Place* place, double truth) except -1
    cdef int hold(self, double ts, int change) except -1
    cpdef flush(self)
    cdef int advance(self, double now, double patience, double complete) except -1
