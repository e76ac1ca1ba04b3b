from libc.stdint cimport int64_t

from ..windows.sets cimport Boards, Place
from .ids cimport Digest
from .pairing cimport Pairing
from .records cimport Records
from ..input.rows cimport Row


cdef struct Counters:
    int64_t pending
    int64_t duplicates
    int64_t corrected
    int64_t late_labels
    int64_t expired
    int64_t forgotten
    int64_t evicted
    int64_t unmatched_labels
    int64_t defaulted
    int64_t orphan_labels
    int64_t evicted_unsettled
    int64_t labels
    int64_t predictions


cdef class IdBudget:
    cdef readonly int64_t max_ids
    cdef int64_t used
    cdef list joins

    cdef int make_room(self, Join asking) except -1


cdef class Join:
    cdef readonly Boards boards
    cdef readonly Records records
    cdef IdBudget budget
    cdef str stream
    cdef double label_timeout, settle_after, default_truth
    cdef bint scores_at_timeout
    cdef public Counters counters
    cdef public double now, downtime, resumed
    cdef public int64_t unsettled, young
    cdef public Pairing pairing

    cpdef advance(self, double now)
    cdef int settle(self, double before) except -1
    cdef bint repeats(self, int64_t id, const Row* row, int model) except -1
    cdef int64_t remember(self, Digest digest) except -1
    cdef bint label(self, int64_t id, double truth, double ts) except -1
    cdef int predict(self, int64_t id, Row* row, const Place* place) except -1
    cdef int stop_waiting(self, int64_t serial, double truth) except -1
    cdef int release_oldest(self, bint early) except -1
