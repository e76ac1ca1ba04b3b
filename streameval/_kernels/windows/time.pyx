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

from ..input.errors import Refused


cdef int put_times(Rows rows, Column given) except -1:
    cdef double* times = rows.new_column()
    cdef double shared = seconds("ts", given.at(0)) if given.count < 0 else 0
    cdef Py_ssize_t at = 0
    try:
        for at in range(rows.count):
            times[at] = shared if given.count < 0 else seconds("ts", given.at(at))
    except Refused as refused:
        raise given.refusal(refused, at) from None
    rows.ts = times
    return 0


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
        with self._encoder.lock:
            rows = self.encode_many(columns)
            put_times(rows, given)
            self._ignored += columns[5]
            if rows.count:
                self.move_to(self.count_too_old(rows.ts, rows.count))
                self.add_run(rows, 0, rows.count)

    cdef double count_too_old(self, const double* times, Py_ssize_t count) noexcept:
        """As if the rows had come one at a time. Returns the latest time."""
        cdef double latest = self._now
        cdef Py_ssize_t at
        for at in range(count):
            if times[at] >= latest:
                latest = times[at]
            elif step_index(times[at], self.period) <= step_index(latest, self.period) - STEPS_IN_PERIOD:
                self.too_old += 1
        return latest
