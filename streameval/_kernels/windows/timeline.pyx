"""Which slices of time a window keeps, and where its labels have settled.

A settled window ends just before the oldest prediction that is still waiting for its label. With
steps of a minute and that prediction made at 12:07:30, the settled hour is 11:07 to 12:07.
"""

cimport cython
from libc.stdint cimport INT64_MIN

from .grids cimport STEPS_IN_PERIOD, StepGrid, step_index

from heapq import heappop, heappush


cdef class Timeline:
    """One is shared by a window of every model and segment. It keeps the `fine` slices from
    `first_fine` on, and before those any `coarse` ones from `first_coarse` on. Rows that were
    scored before `first_serial` came before the window did."""

    def __init__(self, str name, Grid fine, Grid coarse=None):
        self.name, self.fine, self.coarse = name, fine, coarse
        self.first_fine = self.first_coarse = INT64_MIN + 1

    cdef int hold(self, double ts, int change) except -1:
        """Counts a prediction that begins or ceases to keep its slice from settling."""
        return 0

    cpdef release_all(self):
        pass

    cpdef bint advance(self, double now, double patience) except -1:
        """True if it now keeps other slices."""
        return False


@cython.final
cdef class Holds:
    pass


@cython.final
cdef class StepTimeline(Timeline):
    """That of a window that slides in sixtieths of its period."""

    def __init__(self, double period):
        Timeline.__init__(self, repr(period), StepGrid(period))
        self.period = period
        self.current = self.settled_end = INT64_MIN
        self.release_all()

    cpdef release_all(self):
        self.holds, self.heap, self.recent, self.behind = {}, [], None, 0

    cdef int hold(self, double ts, int change) except -1:
        if not self.settles:
            return 0
        cdef int64_t index = step_index(ts, self.period)
        if index < self.settled_end:
            self.behind += change
            return 0
        if self.recent is None or self.recent_index != index:
            self.recent, self.recent_index = self.holds.get(index), index
            if self.recent is None:
                self.recent = self.holds[index] = Holds.__new__(Holds)
                heappush(self.heap, index)
        self.recent.count += change
        return 0

    cdef int pass_first(self) except -1:
        """Stops counting the first step's holds on their own."""
        self.behind += (<Holds>self.holds.pop(heappop(self.heap))).count
        self.recent = None
        return 0

    cpdef bint advance(self, double now, double patience) except -1:
        """Nothing holds a step for over a period and `patience`, or one sender with a stopped
        clock would stall the window, and fill memory, for ever."""
        self.current = step_index(now, self.period)
        cdef int64_t end = self.current, first = self.current - STEPS_IN_PERIOD + 1
        if self.settles:
            while self.heap and not (<Holds>self.holds[self.heap[0]]).count:
                self.pass_first()
            if self.behind or self.heap:
                end = self.settled_end if self.behind else min(end, <int64_t>self.heap[0])
                end = max(end, step_index(max(now - self.period - patience, -1e12), self.period))
            self.settled_end = max(self.settled_end, end)
            while self.heap and <int64_t>self.heap[0] < self.settled_end:
                self.pass_first()
            first = min(first, self.settled_end - STEPS_IN_PERIOD)
        if first <= self.first_fine:
            return False
        self.first_fine = first
        return True
