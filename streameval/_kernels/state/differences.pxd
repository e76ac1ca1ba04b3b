from libc.stdint cimport int64_t

cdef enum:
    HEAVY = 3


cdef class Differences:
    cdef double[:, :, ::1] blocks
    cdef double[2] open
    cdef double[HEAVY][2] heavy
    cdef int heavy_count
    cdef public int64_t rows, loose_rows
    cdef public double heaviest, loose_weight, loose_total, loose_spread

    cdef int add(self, double weight, double difference) except -1
    cdef int close_block(self) except -1
    cdef void amend(self, double weight, double earlier, double difference) noexcept
