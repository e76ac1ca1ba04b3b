from libc.stdint cimport int64_t

from .grids cimport Grid


cdef class Holds:
    cdef int64_t count


cdef class Timeline:
    cdef readonly str name
    cdef readonly Grid fine, coarse
    cdef public int64_t first_fine, first_coarse
    cdef public int64_t first_serial

    cdef int hold(self, double ts, int change) except -1
    cpdef release_all(self)
    cpdef bint advance(self, double now, double patience) except -1


cdef class StepTimeline(Timeline):
    cdef readonly double period
    cdef public bint settles
    cdef readonly int64_t current
    cdef public int64_t settled_end
    cdef dict holds
    cdef list heap
    cdef Holds recent
    cdef int64_t recent_index
    cdef int64_t behind  # holds on steps before `settled_end`, which all have the same effect

    cdef int pass_first(self) except -1
