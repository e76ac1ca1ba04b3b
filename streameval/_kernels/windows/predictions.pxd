from libc.stdint cimport int64_t, uint16_t, uint64_t

from ..state.sums cimport Sum

cdef enum:
    HINTS = 1024


cdef struct Prediction:
    uint64_t key
    double value  # the score, the top probability or y_pred; NaN without one
    double weight
    double truth  # NaN without one
    int decision


cdef class Predictions:
    cdef uint64_t* keys
    cdef double* cells
    cdef readonly int count, limit, width, shift
    cdef int room
    cdef readonly int64_t n, valued, positives
    cdef Sum total
    cdef readonly dict decided
    cdef float[:, :, ::1] delay_view
    cdef readonly object delays

    cdef Py_ssize_t place(self, uint64_t key) noexcept
    cdef int reserve(self, int count) except -1
    cdef void coarsen(self, int shift) noexcept
    cdef int add(self, const Prediction* prediction, object label, uint16_t* hints=*) except -1
    cdef int relabel(self, const Prediction* prediction, double truth) except -1
    cdef int time_label(self, double score, double truth, double weight, double delay) except -1
    cdef int time_all(self) except -1
    cdef int count_class(self, object label, int64_t count) except -1
    cpdef absorb(self, Predictions other, double factor=*)
