from libc.stdint cimport int64_t

from .grids cimport Grid


cdef class Holds:
    cdef readonly int64_t count


cdef class Timeline:
    cdef readonly str name
    cdef readonly Grid fine, coarse
    cdef public int64_t first, coarse_from, coarse_to
    cdef public int64_t first_serial
    cdef public bint settles
    cdef readonly dict holds
    cdef list heap
    cdef Holds recent
    cdef int64_t recent_index

    cdef int64_t place(self, double ts) except? -1
    cdef int hold(self, double ts, int change) except -1
    cdef int64_t first_held(self, int64_t earliest) except? -1
    cdef int64_t earliest_hold(self) noexcept
    cpdef release_all(self)
    cpdef bint advance(self, double now, double patience, double complete) except -1


cdef class StepTimeline(Timeline):
    cdef readonly double period
    cdef readonly int64_t current
    cdef public int64_t settled_end, judged

    cpdef int64_t whole(self, int64_t end)
    cdef int coarsen(self, int64_t needed) except -1
