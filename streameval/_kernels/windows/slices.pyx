"""Rows by the time of their prediction, as an accumulator for each slice of time.

A time window reads a span of sixty slices. That is merged when it is first read, and from then on
takes each of its rows directly, late ones too, until it slides. Nothing is subtracted as time
passes, so no row leaves a trace.
"""

cimport cython

from ..input.rows cimport Row
from .grids cimport STEPS_IN_PERIOD, long_ago

from msgspec.msgpack import encode

from .predictions import pooled

cdef enum:
    # A span takes rows for as long as it is kept, so one that so many reads have passed over goes.
    STALE_READS = 8


@cython.final
cdef class Slice:
    """The scored `rows`, and counts of the predictions that still wait or never got a label.
    Once it is `saved` a checkpoint holds it, and its owner changes a copy instead."""

    def __init__(self, Kernel rows not None, int64_t pending=0, int64_t expired=0, Predictions predictions=None):
        self.rows, self.pending, self.expired, self.predictions = rows, pending, expired, predictions

    @property
    def count(self):
        """Of its predictions."""
        return self.rows.n + self.pending + self.expired

    cpdef absorb(self, Slice other):
        if other.rows.n:
            self.rows._absorb(other.rows)
        self.pending += other.pending
        self.expired += other.expired
        if other.predictions is not None:
            if self.predictions is None:
                self.predictions = Predictions(other.predictions.limit, other.predictions.width > 2)
            self.predictions.absorb(other.predictions)

    def __bytes__(self):
        rows = bytes(self.rows) if self.rows.n else None
        return encode((self.pending, self.expired, rows, self.predictions and self.predictions.dump()))


@cython.final
cdef class Span:
    pass


cdef list take(dict slices, int64_t start, int64_t stop):
    """Removes the slices from `start` up to `stop`, and returns them in order."""
    indexes = range(start, stop) if stop - len(slices) < start else sorted(slices)
    return [(index, slices.pop(index)) for index in indexes if start <= index < stop and index in slices]


cdef class Slices(RowCounter):
    """With `_cells` its slices keep their predictions too, and with `_past_periods` it keeps those
    of so many whole periods that have left it, in `_past`."""

    def __init__(self, Kernel pattern not None, Timeline timeline not None, bint coarse_only=False):
        if self._pattern is not None:
            raise TypeError("a window is set up once")
        self._pattern, self._encoder, self._timeline = pattern, pattern._encoder, timeline
        self._fine, self._coarse, self._past, self.merged, self.spans = {}, {}, {}, {}, []
        self.first, self.coarse_from, self.coarse_to = timeline.first, timeline.coarse_from, timeline.coarse_to
        self.coarse_only = coarse_only

    cdef Slice to_change(self, dict slices, int64_t index):
        cdef Slice found = slices.get(index), fresh
        if found is not None and not found.saved:
            return found
        fresh = slices[index] = Slice(self._pattern._spawn())
        if found is not None:
            fresh.absorb(found)
        return fresh

    cdef Slice slice_at(self, int64_t index, double ts):
        """The slice to change for a time and its fine index, or None if that is too old."""
        if self.recent is None or self.recent_index != index or self.recent.saved:
            self.recent, self.recent_index = None, index
            if index < self.first:
                return None
            if self.coarse_only or self.coarse_from <= index < self.coarse_to:
                self.recent = self.to_change(self._coarse, self._timeline.coarse.index(ts))
            else:
                self.recent = self.to_change(self._fine, index)
        return self.recent

    cdef int add(self, const Row* row) except -1:
        cdef int64_t index = self._timeline.fine.index(row.ts)
        cdef Slice found = self.slice_at(index, row.ts)
        cdef Span span
        if found is not None:
            found.rows.add(row)
            for span in self.spans:
                if span.first <= index <= span.last:
                    span.rows.add(row)
        return 0

    cdef int list_recent(self, list accumulators) except -1:
        """Appends those that take the rows of the slice that `slice_at` has just given."""
        cdef Span span
        accumulators.append(self.recent.rows)
        for span in self.spans:
            if span.first <= self.recent_index <= span.last:
                accumulators.append(span.rows)
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        cdef list accumulators = []
        if row.serial >= self._timeline.first_serial and self.slice_at(self._timeline.fine.index(row.ts), row.ts) is not None:
            self.list_recent(accumulators)
        for each in accumulators:
            (<Kernel>each).relabel(row, truth)
        return 0

    cdef Predictions predictions_of(self, Slice held):
        if held.predictions is None:
            held.predictions = Predictions(self._cells, self._follows_labels)
        return held.predictions

    cpdef _remember(self, int64_t period, Slice left):
        if self._past_periods and left.predictions is not None:
            self.to_change(self._past, period).absorb(Slice(self._pattern, predictions=left.predictions))

    def _in_order(self):
        """Each slice from the oldest, after a time that is in it."""
        tiers = (self._timeline.coarse, self._coarse), (self._timeline.fine, self._fine)
        return [(grid.moment(index), slices[index]) for grid, slices in tiers for index in sorted(slices)]

    def _absorb(self, double ts, Slice other):
        """Adds what was counted elsewhere to the slice that holds a time."""
        cdef Slice found = self.slice_at(self._timeline.fine.index(ts), ts)
        if found is not None:
            found.absorb(other)
            self.spans = []

    cpdef _slide(self):
        """Follows the timeline: old slices go, and fine ones join their coarse one."""
        cdef Timeline timeline = self._timeline
        cdef Span span
        if timeline.first > self.first:
            for index, each in take(self._fine, self.first, timeline.first):
                if self._past_periods:
                    self._remember(timeline.coarse.index(timeline.fine.moment(index)), each)
            if self._coarse or self._past:
                period = timeline.coarse.index(timeline.fine.moment(timeline.first))
                for index, each in take(self._coarse, long_ago, period):
                    self._remember(index, each)
                if len(self._past) > self._past_periods:
                    take(self._past, long_ago, period - self._past_periods)
            self.spans = [span for span in self.spans if span.first >= timeline.first]
        self.first, self.recent = timeline.first, None
        if (self.coarse_from, self.coarse_to) != (timeline.coarse_from, timeline.coarse_to):
            self.coarse_from, self.coarse_to = timeline.coarse_from, timeline.coarse_to
            self.spans = [span for span in self.spans if span.first >= self.coarse_to]
            for index, each in take(self._fine, self.coarse_from, self.coarse_to):
                self.slice_at(index, timeline.fine.moment(index)).absorb(each)
        for each in [*self._fine.values(), *self._coarse.values(), *self._past.values()] if self._encoder.has_entries else ():
            if (<Slice>each).predictions is not None:
                (<Slice>each).predictions.pack()

    def _span(self, int64_t last):
        """The sixty steps that end with `last`, as one slice, to read and not to keep."""
        if self.coarse_from <= last < self.coarse_to:
            whole = self._coarse.get(self._timeline.coarse.index(self._timeline.fine.moment(last)))
            return whole or Slice(self._pattern)
        cdef Slice total = Slice(self.span_to(last).rows), each
        cdef int64_t index
        for index in range(last - STEPS_IN_PERIOD + 1, last + 1):
            each = self._fine.get(index)
            if each is not None:
                total.pending += each.pending
                total.expired += each.expired
        return total

    def _span_predictions(self, int64_t last):
        """Those of that span, merged, or None if some are from before they were kept. All but the
        last step seldom change, so their merge is kept."""
        cdef Slice each
        cdef int64_t count = 0, kept = 0, index
        cdef list parts = []
        if self.coarse_from <= last < self.coarse_to:
            steps = [self._coarse.get(self._timeline.coarse.index(self._timeline.fine.moment(last)))]
        else:
            steps = [self._fine.get(index) for index in range(last - STEPS_IN_PERIOD + 1, last + 1)]
        for each in steps:
            if each is not None:
                count += each.rows.n + each.pending + each.expired
                if each.predictions is not None:
                    parts.append(each.predictions)
                    kept += each.predictions.n
        if kept < count:
            return None
        key = last, kept - (<Predictions>parts[len(parts) - 1]).n if parts else 0
        if key not in self.merged:
            self.merged = dict(list(self.merged.items())[len(self.merged) - 1:])
            self.merged[key] = pooled(parts[:len(parts) - 1], self._cells)
        return pooled([self.merged[key], *parts[len(parts) - 1:]], self._cells)

    def _span_rows(self, int64_t last):
        return self.span_to(last).rows

    def _prepare_next(self, int64_t last, double now, double delay):
        """Merges the span after the one that ends with `last`, once `delay` seconds have passed
        since the first such call."""
        if self.coarse_from <= last < self.coarse_to:
            return
        cdef Span span = self.span_to(last)
        span.next_due = span.next_due or now + delay
        if now >= span.next_due:
            self.span_to(last + 1)

    cdef Span span_to(self, int64_t last):
        cdef Span span
        cdef Slice each
        self.reads += 1
        if self.reads % STALE_READS == 0:
            self.spans = [span for span in self.spans if self.reads - span.read <= STALE_READS]
        for span in self.spans:
            if span.last == last:
                span.read = self.reads
                return span
        span = Span.__new__(Span)
        span.first, span.last, span.read = last - STEPS_IN_PERIOD + 1, last, self.reads
        span.rows = self._pattern._spawn()
        for index in range(span.first, last + 1):
            each = self._fine.get(index)
            if each is not None and each.rows.n:
                span.rows._absorb(each.rows)
        self.spans.append(span)
        return span

    cpdef set _codes(self):
        return set().union(*[each.rows._codes() for each in [*self._fine.values(), *self._coarse.values()]])

    def __sizeof__(self):
        cdef Span span
        parts = [each.rows for each in [*self._fine.values(), *self._coarse.values()]]
        parts += [self._fine, self._coarse, *[span.rows for span in self.spans]]
        return type(self).__basicsize__ + sum([part.__sizeof__() for part in parts])
