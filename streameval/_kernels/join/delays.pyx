"""Counts how long labels take, for each class. Times are on the join's clock."""

cimport cython
from libc.math cimport INFINITY, frexp

import numpy as np

cdef enum:
    PER_DOUBLING = 8
    DOUBLINGS = 32
    SHORTEST = -4  # as a power of two, in seconds

EDGES = np.ldexp(1 + np.arange(PER_DOUBLING) / float(PER_DOUBLING), SHORTEST + np.arange(DOUBLINGS + 1)[:, None])
EDGES = np.r_[0, EDGES.ravel()[1:PER_DOUBLING * DOUBLINGS + 1]]


@cython.final
cdef class Delays:
    """`labels` has a row for each class, of the labels whose delay lay between each two `EDGES`.
    `decisions` counts the predictions that had to wait, by the name that they decided on, and
    `answered` those of them that got a label."""

    def __init__(self):
        self.use(np.zeros((2, PER_DOUBLING * DOUBLINGS)), np.zeros(2), np.zeros(2))
        self.first = INFINITY
        self.last_prediction = self.last_label = -INFINITY

    def use(self, labels, decisions, answered):
        self.labels, self.decisions, self.answered = labels, decisions, answered
        self.label_view, self.decision_view, self.answered_view = labels, decisions, answered

    cdef int predicted(self, int decision, double clock) except -1:
        if decision >= self.decision_view.shape[0]:
            self.use(self.labels, np.pad(self.decisions, (0, decision)), np.pad(self.answered, (0, decision)))
        self.decision_view[decision] += 1
        self.first, self.last_prediction = min(self.first, clock), clock
        return 0

    cdef int labelled(self, int truth, int decision, double arrival, double clock, double weight) except -1:
        cdef int exponent
        cdef double fraction = frexp(clock - arrival, &exponent)
        cdef int at = (exponent - 1 - SHORTEST) * PER_DOUBLING + <int>((2 * fraction - 1) * PER_DOUBLING)
        if truth >= self.label_view.shape[0]:
            self.use(np.pad(self.labels, [(0, truth), (0, 0)]), self.decisions, self.answered)
        if decision < self.answered_view.shape[0]:
            self.answered_view[decision] += weight
        self.label_view[truth, min(max(at, 0), PER_DOUBLING * DOUBLINGS - 1) if fraction > 0 else 0] += weight
        self.first = min(self.first, arrival)
        # A time without predictions is no gap in the labels.
        self.longest_gap = max(self.longest_gap, self.last_prediction - max(self.last_label, self.first))
        self.last_label = clock
        return 0
