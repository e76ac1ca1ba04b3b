"""The rows of a period, as an accumulator for each sixtieth of it.

Step i holds the rows with floor(60 ts / period) = i: in an hour's window, one clock minute.
A span of steps is merged when it is first read, and from then on takes each of its rows directly,
late ones too, until it slides. Nothing is ever subtracted, so no row leaves a trace.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MIN

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, column_or_constant, value_of
from ..input.rows cimport Entry, Rows
from ..input.times cimport seconds

from ..input.errors import Refused

STEPS = STEPS_IN_PERIOD

cdef enum:
    # A period is read at two places, now and where its labels have settled, and each has a next.
    MOST_SPANS = 4
    # A span takes rows for as long as it is kept, so one that so many reads have passed over goes.
    STALE_READS = 8


@cython.final
cdef class Span:
    pass


cdef int drop_keys(dict by_step, int64_t start, int64_t stop) except -1:
    """Drops the steps before `stop`, where none is before `start`."""
    if stop - len(by_step) < start:
        doomed = range(start, stop)
    else:
        doomed = [index for index in by_step if index < stop]
    for index in doomed:
        by_step.pop(index, None)
    return 0


cdef int put_times(Rows rows, Column given) except -1:
    cdef double* times = rows.new_column()
    cdef double shared = seconds("ts", given.at(0)) if given.count < 0 else 0
    cdef Py_ssize_t at = 0
    try:
        for at in range(rows.count):
            times[at] = shared if given.count < 0 else seconds("ts", given.at(at))
    except Refused as refused:
        raise refused.in_row(at) from None
    rows.ts = times
    return 0


cdef class TimeWindow(RowCounter):
    def __init__(self, Kernel pattern not None, double period):
        if self._pattern is not None:
            raise TypeError("a window is set up once")
        self._pattern = pattern
        self._encoder = pattern._encoder
        self.period = period
        self._steps = {}
        self._now = -INFINITY
        self._first_kept = INT64_MIN
        self.spans = []

    cdef Kernel step(self, int64_t index):
        """A step's accumulator, to change."""
        cdef Kernel found, fresh
        if self.recent is None or self.recent_index != index or self.recent._saved:
            found = self._steps.get(index)
            if found is None or found._saved:
                fresh = self._pattern._spawn()
                if found is not None:
                    fresh._absorb(found)
                found = self._steps[index] = fresh
            self.recent, self.recent_index = found, index
        return self.recent

    cdef int add(self, const Row* row) except -1:
        cdef int64_t index = step_index(row.ts, self.period)
        cdef Span span
        if index >= self._first_kept:
            self.step(index).add(row)
            for span in self.spans:
                if span.first <= index <= span.last:
                    span.total.add(row)
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Py_ssize_t end
        cdef int64_t index
        cdef Span span
        while start < stop:
            index = step_index(rows.ts[start], self.period)
            end = start + 1
            while end < stop and (
                rows.ts[end] == rows.ts[start] or step_index(rows.ts[end], self.period) == index
            ):
                end += 1
            if index >= self._first_kept:
                self.step(index).add_run(rows, start, end)
                for span in self.spans:
                    if span.first <= index <= span.last:
                        span.total.add_run(rows, start, end)
            start = end
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        cdef int64_t index = step_index(row.ts, self.period)
        cdef Span span
        if index >= self._first_kept and row.serial >= self._first_serial:
            self.step(index).relabel(row, truth)
            for span in self.spans:
                if span.first <= index <= span.last:
                    span.total.relabel(row, truth)
        return 0

    cpdef _drop_before(self, int64_t first):
        cdef Span span
        if first > self._first_kept:
            drop_keys(self._steps, self._first_kept, first)
            self._first_kept = first
            self.spans = [span for span in self.spans if span.first >= first]
            self.recent = None

    cdef int move_to(self, double now) except -1:
        self._now = max(self._now, now)
        cdef int64_t first = step_index(self._now, self.period) - STEPS_IN_PERIOD + 1
        if first > self._first_kept:
            self._drop_before(first)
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
        self.begin_row()
        try:
            self.encode(y_true, y_pred, weight, y_score, &row, entries)
            self._encoder.lock.wait()
            self.move_to(row.ts)
            self.too_old += step_index(row.ts, self.period) < self._first_kept
            self.add(&row)
        finally:
            self.end_row()

    def update_many(self, y_true, y_pred=None, weight=1.0, *, y_score=None, ts):
        """Counts columns of rows, in any order of time; `ts` may be one time for all. One bad
        row refuses them all."""
        columns = self.read_columns(y_true, y_pred, weight, y_score, ts)
        cdef Column given = column_or_constant("ts", ts, (<Column>columns[0]).count)
        cdef Rows rows
        with self._encoder.lock:
            rows = self.encode_many(columns)
            put_times(rows, given)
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

    def _index(self, double ts):
        return step_index(ts, self.period)

    def _span(self, int64_t last):
        """The accumulator of the period that ends with step `last`, to read and not to keep."""
        return self.span_to(last).total

    def _prepare_next(self, int64_t last, double now, double delay):
        """Merges the span after the one that ends with `last`, once `delay` seconds have passed
        since the first such call."""
        cdef Span span = self.span_to(last)
        span.next_due = span.next_due or now + delay
        if now >= span.next_due:
            self.span_to(last + 1)

    cdef Span span_to(self, int64_t last):
        cdef Span span
        self.reads += 1
        if self.reads % STALE_READS == 0:
            self.spans = [span for span in self.spans if self.reads - span.read <= STALE_READS]
        for span in self.spans:
            if span.last == last:
                self.spans.remove(span)
                self.spans.append(span)
                span.read = self.reads
                return span
        span = Span.__new__(Span)
        span.first, span.last, span.read = last - STEPS_IN_PERIOD + 1, last, self.reads
        span.total = self._pattern._spawn()
        for index in range(span.first, last + 1):
            if index in self._steps:
                span.total._absorb(self._steps[index])
        self.spans = self.spans[max(len(self.spans) + 1 - MOST_SPANS, 0):] + [span]
        return span

    cpdef set _codes(self):
        return set().union(*[step._codes() for step in self._steps.values()])

    def __sizeof__(self):
        cdef Span span
        parts = [self._steps, *self._steps.values(), *[span.total for span in self.spans]]
        return type(self).__basicsize__ + sum([part.__sizeof__() for part in parts])
