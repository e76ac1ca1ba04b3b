cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..input.encoders cimport Encoder
from ..input.rows cimport Row, Rows
from ..state.sums cimport BLOCK, Sum
from .runs cimport Run


cdef struct Block:
    # Predictions as columns.
    int count, valued, positives
    uint64_t keys[BLOCK]  # of its value; without one, its decision, which is under that of any value
    double values[BLOCK]  # the score, the top probability or y_pred; NaN without one
    # The rest are only for those that follow labels.
    const double* decisions
    const double* weights
    int outcomes[BLOCK]  # the column of a cell that its decision and label have, or -1
    int timings[BLOCK]   # the place of its label among the `delays`, or -1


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
    cdef int add(self, const Block* block) except -1
    cdef int relabel(self, const Block* block, double earlier) except -1
    cdef int change_label(self, const Row* row, double earlier, double delay, Encoder encoder) except -1
    cdef int count_classes(self, dict counts) except -1
    cdef int pack(self) except -1
    cpdef absorb(self, Predictions other, double factor=*)


cdef int add_predictions(list targets, Rows rows, const double* delays, bint are_new, Encoder encoder) except -1
cdef dict counts_by_name(const Run* run, list names)
