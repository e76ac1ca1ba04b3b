from libc.stdint cimport int64_t, uint16_t

from ..input.rows cimport Row, Rows
from ..state.accumulator cimport Kernel
from .classes cimport Admission
from .predictions cimport Prediction
from .routing cimport Recipient, Router

cdef enum:
    MAX_TAGS = 32


cdef struct Place:
    # Where a row counts: its model, and for each segment tag its value's code, or 0 without one.
    int model
    uint16_t segments[MAX_TAGS]


cdef class WindowSet(Recipient):
    cdef public list by_count, by_time

    cdef int wait(self, double ts, int pending, int expired) except -1


cdef class StreamWindows:
    cdef readonly Kernel pattern
    cdef readonly list timelines, tags, values, by_model
    cdef readonly dict models
    cdef public int64_t serial
    cdef public Admission admission  # None where the classes are known beforehand
    cdef public bint keeps_predictions
    cdef bint is_binary, has_entries
    cdef int pooled[MAX_TAGS]
    cdef Router router  # None while it holds no row

    cdef WindowSet at(self, int model, int tag, int code)
    cdef int sets_at(self, const Place* place, void** sets) except -1
    cdef int segment_code(self, int tag, str value) except -1

    cdef Prediction prediction_of(self, const Row* row) noexcept
    cdef object class_of(self, const Row* row)
    cdef int made(self, const Row* row, const Place* place) except -1
    cdef int labelled(self, const Row* row, const Place* place, double truth, double delay) except -1
    cdef int predicted(self, const Row* row, const Place* place) except -1
    cdef int scored(self, Row* row, const Place* place, bint waited) except -1
    cdef int all_scored(self, Rows rows, Py_ssize_t start, const Row* like, const Place* place) except -1
    cdef int all_made(self, Rows rows, Py_ssize_t start, const Row* like, const Place* place) except -1
    cdef int corrected(self, Row* row, const Place* place, double truth) except -1
    cdef int withdrawn(self, Row* row, const Place* place) except -1
    cdef int expired(self, const Row* row, const Place* place) except -1
    cdef int wait(self, double ts, const Place* place, int pending, int expired) except -1

    cdef int hold(self, double ts, int change) except -1
    cpdef flush(self)
    cdef int advance(self, double now, double patience, double complete) except -1
