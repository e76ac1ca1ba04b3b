"""Gives a learner's rows to its monitor several at a time, at a third of the cost of one by one.

Each row carries its own time, and every read comes after a `flush`, so no number shows it.
"""

cimport cython
from libc.math cimport INFINITY

from streameval._kernels.input.columns cimport value_of
from streameval._kernels.input.numbers cimport LARGEST
from streameval._kernels.input.times cimport seconds
from .values cimport is_number, is_plain, real

import warnings

from streameval.monitor import Event

cdef enum:
    MOST_ROWS = 128
    MOST_SECONDS = 1  # between the rows of one batch


cdef inline bint is_within(value, double least, double most) except -1:
    return is_number(value) and least <= real("value", value) <= most


cdef inline bint is_usual(set classes, y_true, y_pred, dict y_score, weight) except -1:
    """Any other row goes at once, so that a refusal warns in the call that brought it."""
    if not (weight is None or is_within(weight, 0, LARGEST)):
        return False
    if classes is None:
        return is_within(y_true, -LARGEST, LARGEST) and is_within(y_pred, -LARGEST, LARGEST)
    if not (is_plain(y_true) and is_plain(y_pred) and y_true in classes):
        return False
    return y_score is None or is_within(y_score.get(y_pred), 0, 1)


@cython.final
cdef class Feed:
    """For one thread at a time. It keeps `counts` of what became of the rows."""

    def __init__(self, monitor, str name, dict counts):
        self.monitor, self.name, self.counts, self.events, self.now = monitor, name, counts, [], -INFINITY
        self.classes = None if monitor.task == "regression" else set()

    cpdef advance(self, now):
        """Moves time on, never back."""
        cdef double moment = seconds("now", value_of(now))
        if moment > self.since + MOST_SECONDS:
            self.flush()
        self.now = max(self.now, moment)

    cdef int add(self, y_true, y_pred, y_score, weight, tags) except -1:
        if y_pred is None:
            self.counts["skipped"] += 1
            return 0
        if not self.events:
            self.since = self.now
        self.events.append(Event(None, self.name, None, self.now, y_true, y_pred, y_score, weight, tags))
        if len(self.events) == MOST_ROWS or not is_usual(self.classes, y_true, y_pred, y_score, weight):
            self.flush()
        return 0

    cpdef flush(self):
        if not self.events:
            return
        events, self.events = self.events, []
        refusals = self.monitor.observe_many(events, self.now)
        self.counts["scored"] += len(events) - len(refusals)
        self.counts["refused"] += len(refusals)
        if not refusals and self.classes is not None and is_plain(label := events[len(events) - 1].y_true):
            self.classes.add(label)
        if refusals and self.counts["refused"] == len(refusals):
            text = f"Monitored refused a row, and counts any more without a word: {refusals[0].text}"
            warnings.warn(text, RuntimeWarning)
