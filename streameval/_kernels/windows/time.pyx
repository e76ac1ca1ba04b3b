"""A time window outside a monitor, which takes its time from its rows."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, constant, value_of
from ..input.rows cimport Entry, Row, Rows
from ..input.times cimport seconds
from ..state.accumulator cimport Kernel
from .grids cimport STEPS_IN_PERIOD, step_index
from .slices cimport Slices
from .timeline cimport StepTimeline

import numpy as np

from ..input.errors import Refused
from ..input.groups import sort_by_code


cdef class TimeWindow(Slices):
    cdef readonly double period
    cdef public int64_t too_old  # rows that were older than the period when `update` got them
    cdef readonly double _now

    def __init__(self, Kernel pattern not None, double period):
        Slices.__init__(self, pattern, StepTimeline(period))
        self.period = period
        self._now = -INFINITY

    def _clear(self):
        """Its time starts afresh too."""
        pattern, self._pattern, self.recent, self.too_old = self._pattern, None, None, 0
        TimeWindow.__init__(self, pattern, self.period)

    cdef int move_to(self, double now) except -1:
        if now > self._now:
            self._now = now
            if (<StepTimeline>self._timeline).advance(now, 0, now):
                self._slide()
        return 0

    def advance(self, now):
        """Moves the window's time on to `now`, never back, and drops the rows that fall out."""
        cdef double moment = seconds("now", value_of(now))
        self._encoder.lock.wait()
        self.move_to(moment)

    def update(self, y_true, y_pred=None, weight=1.0, *, y_score=None, ts):
        """Counts one row at time `ts`, and advances to that time. Bad input raises ValueError
        and changes nothing."""
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        row.ts = seconds("ts", value_of(ts))
        if self._encoder.ignore is not None and self.leaves_out(y_true, 1):
            return
        self.begin_row()
        try:
            self.encode(y_true, y_pred, weight, y_score, &row, entries)
            self._encoder.lock.wait()
            self.move_to(row.ts)
            self.too_old += step_index(row.ts, self.period) < self.first
            self.add(&row)
        finally:
            self.end_row()

    def update_many(self, y_true, y_pred=None, weight=1.0, *, y_score=None, ts):
        """Counts columns of rows, in any order of time; `ts` may be one time for all. One bad
        row refuses them all."""
        columns = self.read_columns(y_true, y_pred, weight, y_score, ts)
        cdef Column given = columns[4] or constant(None)
        cdef Rows rows
        cdef int64_t* steps
        cdef double moment, latest = -INFINITY
        cdef Py_ssize_t at = 0
        with self._encoder.lock:
            rows = self.encode_many(columns)
            steps = <int64_t*>rows.new_column()
            moment = seconds("ts", given.at(0)) if given.count < 0 else 0
            try:
                for at in range(rows.count):
                    moment = moment if given.count < 0 else seconds("ts", given.at(at))
                    steps[at], latest = step_index(moment, self.period), max(latest, moment)
            except Refused as refused:
                raise given.refusal(refused, at) from None
            self._ignored += columns[5]
            in_order = self.count_too_old(steps, rows.count)
            self.move_to(latest)
            self.add_by_step(rows if in_order else self.by_step(rows, steps), steps)

    cdef bint count_too_old(self, const int64_t* steps, Py_ssize_t count) noexcept:
        """As if the rows had come one at a time. Returns whether to take them in this order."""
        cdef int64_t first = self.first, turns = 0
        cdef Py_ssize_t at
        for at in range(count):
            first = max(first, steps[at] - STEPS_IN_PERIOD + 1)
            self.too_old += steps[at] < first
            turns += <int>(steps[at] != steps[max(at - 1, 0)])
        return turns <= 2 * STEPS_IN_PERIOD

    cdef Rows by_step(self, Rows rows, int64_t* steps):
        """Sorts both, with all that are too old together."""
        cdef int64_t[::1] codes = np.empty(rows.count, np.int64)
        cdef Py_ssize_t at
        for at in range(rows.count):
            codes[at] = max(steps[at] - self.first + 1, 0)
        cdef const int64_t[::1] places = sort_by_code(codes)[0]
        for at in range(rows.count):
            steps[places[at]] = codes[at] + self.first - 1
        return rows.rearranged(&places[0])

    cdef int add_by_step(self, Rows rows, const int64_t* steps) except -1:
        cdef Py_ssize_t start = 0, end
        cdef list accumulators
        for end in range(1, rows.count + 1):
            if end == rows.count or steps[end] != steps[start]:
                accumulators = []
                if self.slice_at(steps[start], 0) is not None:
                    self.list_recent(accumulators)
                for each in accumulators:
                    (<Kernel>each).add_run(rows, start, end)
                start = end
        return 0
