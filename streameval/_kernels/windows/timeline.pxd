from libc.stdint cimport int64_t


cdef class Count:
    cdef int64_t value


cdef class StepCounts:
    cdef dict counts
    cdef Count recent
    cdef int64_t recent_index

    cdef bint add(self, int64_t index, int64_t change) except -1
    cdef int drop(self, int64_t start, int64_t stop) except -1


cdef class Timeline:
    cdef readonly double period
    cdef readonly bint settles
    cdef readonly int64_t current
    cdef public int64_t settled_end
    cdef public int64_t first_kept
    cdef StepCounts holding
    cdef list heap
    cdef int64_t behind  # holds on steps before `settled_end`, which all have the same effect

    cdef int hold(self, double ts, int change) except -1
    cdef int pass_first(self) except -1
    cdef bint advance(self, double now, double patience) except -1
