cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..input.encoders cimport Encoder
from ..input.rows cimport Row
from ..state.sums cimport Sum
from .runs cimport Run


cdef struct Prediction:
    uint64_t key
    double value  # the score, the top probability or y_pred; NaN without one
    double weight
    double truth  # NaN without one
    int decision
    int timing    # the place of its label among the `delays`, or -1


@cython.final
cdef class Predictions:
    cdef uint64_t* keys
    cdef double* cells
    cdef readonly int count, limit, width, shift
    cdef int room
    cdef readonly int64_t n, valued, positives
    cdef Sum total
    cdef object tally  # behind `decided`: a dict, or once it is packed its keys and the bytes of its values
    cdef float* delay_counts
    cdef readonly object delays

    cdef Py_ssize_t place(self, uint64_t key) noexcept
    cdef int reserve(self, int count) except -1
    cdef int open_cell(self, Py_ssize_t at, uint64_t key) except -1
    cdef void coarsen(self, int shift) noexcept
    cdef int use_delays(self, delays) except -1
    cdef int add(self, const Prediction* predictions, int count) except -1
    cdef int relabel(self, const Prediction* prediction, double earlier) except -1
    cdef int count_classes(self, dict counts) except -1
    cdef int pack(self) except -1
    cpdef absorb(self, Predictions other, double factor=*)


cdef Prediction prediction_of(const Row* row, double delay, Encoder encoder) noexcept
cdef int add_predictions(list targets, const Run* run, Encoder encoder, list names) except -1
