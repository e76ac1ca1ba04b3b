cimport cython


@cython.final
cdef class Feed:
    cdef readonly double now
    cdef object monitor, name
    cdef dict counts
    cdef list events
    cdef double since  # the time of the first of those
    cdef set classes   # the labels that the monitor has taken; None in regression

    cpdef advance(self, now)
    cdef int add(self, y_true, y_pred, y_score, weight, tags) except -1
    cpdef flush(self)
