"""Where a period's steps stand: the current one, and the end of those whose labels are in.

Each prediction that may still get its label in time holds its step open. The settled steps end
at the first one that is held, or at the current one. With steps of a minute and the oldest such
prediction made at 12:07:30, the settled hour is 11:07 to 12:07.
"""

cimport cython
from libc.stdint cimport INT64_MIN

from .time cimport STEPS_IN_PERIOD, drop_keys, step_index

from heapq import heappop, heappush


@cython.final
cdef class Count:
    pass


@cython.final
cdef class StepCounts:
    """A count for each step, quick for a run of rows in one step."""

    def __cinit__(self):
        self.counts = {}

    cdef bint add(self, int64_t index, int64_t change) except -1:
        """True if the step is new to it."""
        cdef bint new = False
        if self.recent is None or self.recent_index != index:
            self.recent, self.recent_index = self.counts.get(index), index
            new = self.recent is None
            if new:
                self.recent = self.counts[index] = Count.__new__(Count)
        self.recent.value += change
        return new

    cdef int drop(self, int64_t start, int64_t stop) except -1:
        self.recent = None
        return drop_keys(self.counts, start, stop)

    def in_period(self, int64_t last):
        """The total over the period that ends with step `last`."""
        cdef int64_t index, total = 0
        cdef Count count
        if self.counts:
            for index in range(last - STEPS_IN_PERIOD + 1, last + 1):
                count = self.counts.get(index)
                total += count.value if count is not None else 0
        return total

    def dump(self):
        return {index: (<Count>count).value for index, count in self.counts.items()}

    def load(self, dict counts):
        for index, count in counts.items():
            self.add(index, count)


@cython.final
cdef class Timeline:
    def __init__(self, double period, bint settles):
        self.period = period
        self.settles = settles
        self.current = self.settled_end = self.first_kept = INT64_MIN
        self.holding = StepCounts()
        self.heap = []

    cdef int hold(self, double ts, int change) except -1:
        cdef int64_t index = step_index(ts, self.period)
        if not self.settles:
            return 0
        if index < self.settled_end:
            self.behind += change
        elif self.holding.add(index, change):
            heappush(self.heap, index)
        return 0

    cdef int pass_first(self) except -1:
        """Stops counting the first step's holds on their own."""
        self.behind += (<Count>self.holding.counts.pop(heappop(self.heap))).value
        self.holding.recent = None
        return 0

    cdef bint advance(self, double now, double patience) except -1:
        """True if `first_kept` moved. Nothing holds a step for over a period and `patience`, or
        one sender with a stopped clock would stall the window, and fill memory, for ever."""
        self.current = step_index(now, self.period)
        cdef int64_t end = self.current, first = self.current - STEPS_IN_PERIOD + 1
        if self.settles:
            while self.heap and not (<Count>self.holding.counts[self.heap[0]]).value:
                self.pass_first()
            if self.behind or self.heap:
                end = self.settled_end if self.behind else min(end, <int64_t>self.heap[0])
                end = max(end, step_index(max(now - self.period - patience, -1e12), self.period))
            self.settled_end = max(self.settled_end, end)
            while self.heap and <int64_t>self.heap[0] < self.settled_end:
                self.pass_first()
            first = min(first, self.settled_end - STEPS_IN_PERIOD)
        if first <= self.first_kept:
            return False
        self.first_kept = first
        return True
