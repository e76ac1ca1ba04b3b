"""Which slices of time a window keeps, and where its labels have settled.

A settled window ends just before the oldest prediction that is still waiting for its label. With
steps of a minute and that prediction made at 12:07:30, the settled hour is 11:07 to 12:07.
"""

cimport cython
from libc.stdint cimport INT64_MAX

from .grids cimport STEPS_IN_PERIOD, StepGrid, long_ago, step_index

from heapq import heappop, heappush

cdef enum:
    # A window that waits less than so many seconds for its labels keeps all its steps.
    SHORT_WAIT = 7200
    MOST_UNJUDGED = 2400 * STEPS_IN_PERIOD

UNWATCHED = INT64_MAX


@cython.final
cdef class Holds:
    pass


cdef class Timeline:
    """One is shared by a window of every model and segment. It keeps the `fine` slices from
    `first` on, but for those from `coarse_from` up to `coarse_to`, which are joined into `coarse`
    ones. Rows that were scored before `first_serial` came before the window did."""

    def __init__(self, str name, Grid fine, Grid coarse=None):
        self.name, self.fine, self.coarse = name, fine, coarse
        self.first = self.coarse_from = self.coarse_to = long_ago
        self.release_all()

    cpdef release_all(self):
        self.holds, self.heap, self.recent = {}, [], None

    cdef int64_t place(self, double ts) except? -1:
        """The same for two times only if they are in one slice or in none, and no less for a later one."""
        cdef int64_t index = max(self.fine.index(ts), self.first - 1)
        if self.first <= index and self.coarse_from <= index < self.coarse_to:
            return max(self.fine.index(self.coarse.moment(self.coarse.index(ts))), self.first)
        return index

    cdef int64_t earliest_hold(self) noexcept:
        return self.first

    cdef int hold(self, double ts, int change) except -1:
        """Counts a prediction that begins or ceases to keep its slice from settling."""
        cdef int64_t index = self.fine.index(ts)
        if index < self.earliest_hold():
            return 0
        if self.recent is None or self.recent_index != index:
            self.recent, self.recent_index = self.holds.get(index), index
            if self.recent is None:
                self.recent = self.holds[index] = Holds.__new__(Holds)
                heappush(self.heap, index)
        self.recent.count += change
        return 0

    cdef int64_t first_held(self, int64_t earliest) except? -1:
        while self.heap and (self.heap[0] < earliest or not (<Holds>self.holds[self.heap[0]]).count):
            del self.holds[heappop(self.heap)]
            self.recent = None
        return self.heap[0] if self.heap else INT64_MAX

    cpdef bint advance(self, double now, double patience, double complete) except -1:
        """True if it now keeps other slices."""
        self.first_held(self.first)
        return False


cdef inline int64_t period_start(int64_t step) noexcept:
    return step - (step % STEPS_IN_PERIOD + STEPS_IN_PERIOD) % STEPS_IN_PERIOD


@cython.final
cdef class StepTimeline(Timeline):
    """That of a window that slides in sixtieths of its period. While its labels are more than two
    periods behind, the steps between are joined into whole periods, and it moves by those.

    Alerts have seen the spans that end at `judged` or before, and later ones are kept for them.
    """

    def __init__(self, double period):
        Timeline.__init__(self, repr(period), StepGrid(period), StepGrid(period, 1))
        self.period = period
        self.current = self.settled_end = long_ago
        self.judged = INT64_MAX

    cdef int64_t earliest_hold(self) noexcept:
        """A prediction from before the settled span is in no window that is still to be read."""
        return self.settled_end - STEPS_IN_PERIOD

    def awaited(self):
        """How many predictions in the settled span hold their step."""
        if not self.heap or self.heap[0] >= self.settled_end:
            return 0
        span = range(self.earliest_hold(), self.settled_end)
        return sum([(<Holds>self.holds[step]).count for step in span if step in self.holds])

    cpdef int64_t whole(self, int64_t end):
        """The latest step up to `end` at which a span can end."""
        if self.coarse_from < min(end, self.coarse_to) and end - STEPS_IN_PERIOD < self.coarse_to:
            return period_start(min(end, self.coarse_to))
        return end

    cpdef bint advance(self, double now, double patience, double complete) except -1:
        """Nothing holds a step for over a period and `patience`, or one sender with a stopped
        clock would stall the window, and fill memory, for ever. Predictions from after the time
        `complete` may be still to come."""
        self.current = step_index(now, self.period)
        cdef int64_t end, last, first = self.current - STEPS_IN_PERIOD + 1, coarse_to = self.coarse_to
        if self.settles:
            end = max(self.settled_end, step_index(max(now - self.period - patience, -1e12), self.period))
            last = self.current if complete >= now else min(step_index(complete, self.period) + 1, self.current)
            end = max(end, min(last, self.first_held(self.whole(end) - STEPS_IN_PERIOD)))
            if self.settled_end == long_ago and self.judged != INT64_MAX:
                self.judged = end
            self.settled_end = max(self.settled_end, self.whole(end))
            end = max(min(self.settled_end, self.judged), self.whole(self.settled_end - MOST_UNJUDGED))
            self.coarsen(end)
            first = min(first, self.whole(end) - STEPS_IN_PERIOD)
        if first <= self.first and coarse_to == self.coarse_to:
            return False
        self.first = max(self.first, first)
        return True

    cdef int coarsen(self, int64_t needed) except -1:
        """The span that ends at `needed` keeps its steps, and so does the latest."""
        cdef int64_t start = period_start(needed + STEPS_IN_PERIOD - 1)
        cdef int64_t stop = period_start(self.current - STEPS_IN_PERIOD + 1)
        if (
            stop <= period_start(self.settled_end + STEPS_IN_PERIOD - 1)
            or (self.current - self.settled_end) * self.period < SHORT_WAIT * STEPS_IN_PERIOD
        ):
            stop = period_start(self.settled_end - STEPS_IN_PERIOD)
        if stop > max(start, self.coarse_to):
            if self.first >= self.coarse_to:
                self.coarse_from = start
            self.coarse_to = stop
            self.settled_end = self.whole(self.settled_end)
        return 0
