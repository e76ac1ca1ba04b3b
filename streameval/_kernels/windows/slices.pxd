from libc.stdint cimport int64_t

from ..state.accumulator cimport Kernel, RowCounter
from .predictions cimport Predictions
from .timeline cimport Timeline


cdef class Slice:
    cdef readonly Kernel rows
    cdef public int64_t pending, expired
    cdef public Predictions predictions
    cdef public bint saved

    cpdef absorb(self, Slice other)


cdef class Span:
    cdef int64_t first, last
    cdef Kernel rows
    cdef int64_t read     # the number of the latest read that was of it
    cdef double next_due  # when to merge the span that follows it; 0 until that is asked for


cdef class Slices(RowCounter):
    cdef readonly Kernel _pattern
    cdef readonly Timeline _timeline
    cdef readonly dict _fine, _coarse, _past
    cdef public int _cells, _past_periods
    cdef public bint _follows_labels
    cdef int64_t first, coarse_from, coarse_to  # the timeline's, as of the last slide
    cdef bint coarse_only
    cdef Slice recent
    cdef int64_t recent_index
    cdef list spans
    cdef dict merged
    cdef int64_t reads

    cdef Slice slice_at(self, int64_t index, double ts)
    cdef Slice to_change(self, dict slices, int64_t index)
    cdef int list_recent(self, list accumulators) except -1
    cdef Predictions predictions_of(self, Slice held)
    cpdef _remember(self, int64_t period, Slice left)
    cpdef _slide(self)
    cdef Span span_to(self, int64_t last)
