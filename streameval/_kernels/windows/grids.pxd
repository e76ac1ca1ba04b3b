from libc.stdint cimport int64_t

cdef enum:
    STEPS_IN_PERIOD = 60

cdef int64_t long_ago


cdef class Grid:
    cpdef int64_t index(self, double ts) except? -1
    cpdef double moment(self, int64_t index) except? -1


cdef class StepGrid(Grid):
    cdef double period
    cdef int parts


cdef inline int64_t step_index(double ts, double period) noexcept:
    cdef double steps = ts * STEPS_IN_PERIOD / period
    return <int64_t>steps - (steps < <int64_t>steps)
