cimport cython
from libc.stdint cimport int64_t

from ..input.rows cimport Row
from ..windows.runs cimport Place
from ..windows.stream cimport StreamWindows
from .delays cimport Delays
from .ids cimport Digest
from .pairing cimport Pairing
from .records cimport Link, Records


cdef struct Counters:
    int64_t predictions
    int64_t labels
    int64_t pending
    int64_t duplicates
    int64_t corrected
    int64_t superseded
    int64_t retracted
    int64_t ignored
    int64_t backfilled
    int64_t late_labels
    int64_t expired
    int64_t defaulted
    int64_t orphan_labels
    int64_t unmatched_labels
    int64_t forgotten
    int64_t evicted
    int64_t evicted_unsettled


cdef struct Times:
    double now
    double downtime  # all the time that was no waiting
    double resumed   # when the last pause ended
    double paused    # how long that was, with any just before it
    double review    # on the clock: when `on_review` is next called
    double last_prediction
    double last_label
    double newest      # the latest time of a prediction
    double lateness    # how far behind their times the newest have lately come, if as backfills
    double late_since  # when they began to


cpdef enum Outcome:
    # What an event did: any of these together.
    PREDICTED = 1
    RECORDED = 2
    DUPLICATE = 4
    CORRECTED = 8
    SUPERSEDED = 16
    IGNORED = 32  # of an event without an id


cdef class Budget:
    cdef public int64_t max_ids, used
    cdef readonly list joins


@cython.final
cdef class Join:
    cdef readonly StreamWindows windows
    cdef public Records records
    cdef public Pairing pairing
    cdef readonly Delays delays
    cdef readonly Budget budget
    cdef int64_t charged  # to the budget
    cdef readonly str stream
    cdef public double label_timeout, settle_after, default_truth
    cdef public Counters counters
    cdef public Times times
    cdef public object on_review, thinning

    cdef inline double clock(self) noexcept:
        return self.times.now - self.times.downtime

    cdef inline void charge(self) noexcept:
        """Comes after records are added or removed."""
        if self.budget is not None:
            self.budget.used -= self.charged
            self.charged = self.records.index.count + self.records.surplus
            self.budget.used += self.charged

    cpdef advance(self, double now)
    cdef int move_to(self, double now) except -1
    cpdef slide(self)
    cdef void note_prediction(self, const Row* row) noexcept
    cdef int settle(self, double before) except -1
    cdef bint repeats(self, Link latest, const Row* row, int model) except -1
    cdef int take(self, Digest digest, Link latest, Row* row, const Place* place, bint labels, double sent) except -1
    cdef int label(self, Link latest, double truth, double ts) except -1
    cdef int note_label(self, Link link, double truth, double delay) except -1
    cdef int time_label(self, Link link, double truth) except -1
    cdef int wait(self, Link link, Row* row, const Place* place, int what) except -1
    cdef int stop_waiting(self, Link link, double truth, int what=*, double delay=*) except -1
    cdef int time_out(self, Link oldest) except -1
    cdef int remove_id(self, Link latest) except -1
