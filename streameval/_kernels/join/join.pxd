from libc.stdint cimport int64_t

from ..input.rows cimport Row
from ..windows.sets cimport Place, StreamWindows
from .ids cimport Digest
from .pairing cimport Pairing
from .records cimport Link, Records


cdef struct Counters:
    int64_t pending
    int64_t duplicates
    int64_t corrected
    int64_t superseded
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


cpdef enum Outcome:
    # What an event did: any of these together.
    PREDICTED = 1
    RECORDED = 2
    DUPLICATE = 4
    CORRECTED = 8
    SUPERSEDED = 16


cdef class IdBudget:
    cdef readonly int64_t max_ids
    cdef int64_t used
    cdef list joins

    cdef int make_room(self, Join asking) except -1


cdef class Join:
    cdef readonly StreamWindows windows
    cdef public Records records
    cdef public Pairing pairing
    cdef readonly IdBudget budget
    cdef readonly str stream
    cdef public double label_timeout, settle_after, default_truth
    cdef public Counters counters
    cdef public double now, downtime, resumed

    cdef inline double clock(self) noexcept:
        return self.now - self.downtime

    cpdef advance(self, double now)
    cpdef slide(self)
    cdef int settle(self, double before) except -1
    cdef bint repeats(self, Link latest, const Row* row, int model) except -1
    cdef int take(self, Digest digest, Link latest, Row* row, const Place* place, double sent) except -1
    cdef int label(self, Link latest, double truth, double ts) except -1
    cdef int stop_waiting(self, Link link, double truth) except -1
    cdef int release_oldest(self, bint early) except -1
