"""Ways to cut time into numbered slices."""

cimport cython
from libc.math cimport llround
from libc.stdint cimport INT64_MIN

import numpy as np

STEPS = STEPS_IN_PERIOD
# The index of a time before any other.
LONG_AGO = INT64_MIN // 2
cdef int64_t long_ago = LONG_AGO

cdef enum:
    MOST_KNOWN = 16384
    PARTS = 4096


cdef class Grid:
    """This one has a single slice, for all time."""

    cpdef int64_t index(self, double ts) except? -1:
        return 0

    cpdef double moment(self, int64_t index) except? -1:
        """A time that is in the slice."""
        return 0


@cython.final
cdef class StepGrid(Grid):
    """Cuts each period into equal parts: an hour into its clock minutes."""

    def __init__(self, double period, int parts=STEPS_IN_PERIOD):
        self.period, self.parts = period, parts

    cpdef int64_t index(self, double ts) except? -1:
        # A whole period is made of its steps, whatever the rounding.
        cdef int64_t step = step_index(ts, self.period), size = STEPS_IN_PERIOD // self.parts
        return step if size == 1 else (step - (size - 1) * (step < 0)) // size

    cpdef double moment(self, int64_t index) except? -1:
        return (index + 0.5) * self.period / self.parts


@cython.final
cdef class CalendarGrid(Grid):
    """Slices of any length, each numbered by its start in milliseconds. `bounds(ts)` gives the
    start and end of one, and is asked once for each. A time before `earliest` may be in none."""

    cdef readonly object bounds
    cdef public double earliest
    cdef double[:, ::1] known  # in order
    cdef Py_ssize_t recent

    def __init__(self, bounds):
        self.bounds, self.earliest = bounds, -np.inf
        self.forget()

    def forget(self):
        self.known, self.recent = np.full((1, 2), -np.inf), 0

    cpdef int64_t index(self, double ts) except? -1:
        cdef Py_ssize_t at = self.recent, width = self.known.shape[0]
        if not self.known[at, 0] <= ts < self.known[at, 1]:
            if not ts >= self.earliest:
                return INT64_MIN
            at = 0
            while width > 1:
                at += width // 2 * (self.known[at + width // 2, 0] <= ts)
                width -= width // 2
            if ts >= self.known[at, 1]:
                kept = self.known.base if self.known.shape[0] < MOST_KNOWN else self.known.base[:1]
                at = min(at + 1, len(kept))
                self.known = np.concatenate([kept[:at], [self.bounds(ts)], kept[at:]])
            self.recent = at
        return llround(self.known[at, 0] * 1000)

    def indexes(self, const double[:] times):
        """Of finite times in any order. The slice last found in each part of their range is tried
        first, which spares most of them the search."""
        cdef int64_t[::1] found = np.empty(times.shape[0], np.int64)
        cdef double[:, ::1] tried = np.zeros((PARTS, 3))
        cdef double first = np.min(times, initial=np.inf), ts
        cdef double scale = (PARTS - 1) / max(np.max(times, initial=-np.inf) - first, 1)
        cdef Py_ssize_t at, part
        for at in range(times.shape[0]):
            ts = times[at]
            part = <Py_ssize_t>((ts - first) * scale) & (PARTS - 1)
            if not tried[part, 0] <= ts < tried[part, 1]:
                tried[part, 2] = self.index(ts)
                tried[part, 0], tried[part, 1] = self.known[self.recent, 0], self.known[self.recent, 1]
            found[at] = <int64_t>tried[part, 2]
        return found.base

    cpdef double moment(self, int64_t index) except? -1:
        return (index + 0.5) / 1000
