"""What accumulators and windows have in common: they take checked rows."""

from libc.math cimport INFINITY, NAN, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, check_aligned, column, column_or_constant, is_bare, value_of
from ..input.lock cimport Lock
from ..input.rows cimport get_row
from .sums cimport BLOCK, all_within, require

from numpy import flatnonzero, frombuffer

from ..input.codebook import TooManyClasses
from ..input.errors import bad
from ..input.shapes import flattened

NOT_COUNTED = "cannot revert a row that was not counted, or was reverted already"


cdef object counted(Encoder encoder, Column labels):
    """The places of the rows that the encoder does not ignore."""
    cdef bytearray kept = bytearray(labels.count)
    cdef char* keeps = kept
    cdef Py_ssize_t at
    cdef double ignore = NAN if type(encoder.ignore) is str else encoder.ignore
    cdef list by_code = [encoder.ignores(value_of(x)) for x in labels.items] if labels.codes != NULL else None
    for at in range(labels.count):
        if by_code is not None:
            keeps[at] = not by_code[labels.codes[at]]
        elif labels.numbers != NULL and labels.nulls == NULL and not isnan(ignore):
            keeps[at] = labels.numbers[at] != ignore
        else:
            keeps[at] = not encoder.ignores(labels.at(at))
    return flatnonzero(frombuffer(kept, bool))


cdef class RowCounter:
    cdef int add(self, const Row* row) except -1:
        raise NotImplementedError

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Row row
        cdef Py_ssize_t at
        for at in range(start, stop):
            get_row(rows, at, &row)
            self.add(&row)
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        """Changes the truth of a row that was added, if it is still held. NaN takes it out."""
        raise NotImplementedError

    cpdef set _codes(self):
        """The codes of the classes that its rows use."""
        return set()

    @property
    def ignored(self):
        """The rows that were left out for having the label `ignore`."""
        return self._ignored

    def reset(self):
        """Forgets every row, and keeps the settings."""
        with self._encoder.lock:
            self._clear()
            self._ignored = 0

    cdef bint leaves_out(self, y_true, int step) except -1:
        """Whether it ignores the label. If so, `step` is added to `ignored`."""
        if not self._encoder.ignores(value_of(y_true)):
            return False
        self._encoder.lock.wait()
        if self._ignored + step < 0:
            raise ValueError(NOT_COUNTED)
        self._ignored += step
        return True

    cdef int free_codes(self) except -1:
        with self._encoder.lock:
            self._encoder.codebook.keep_only(self._codes())
        return 0

    cdef int encode(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1:
        if not self._encoder.finds_classes:
            return self._encoder.row(y_true, y_pred, weight, y_score, row, entries)
        try:
            return self._encoder.row(y_true, y_pred, weight, y_score, row, entries)
        except TooManyClasses:
            # Classes whose rows have left, or were refused, give up their places.
            self.free_codes()
        return self._encoder.row(y_true, y_pred, weight, y_score, row, entries)

    cdef tuple read_columns(self, y_true, y_pred, weight, y_score, ts):
        """Those five columns without the rows that it ignores, and the number of those."""
        if y_true is None:
            raise bad("y_true", None, "expected a column of values")
        cdef bint bare = is_bare(y_true) and is_bare(y_pred) and is_bare(weight) and is_bare(y_score) and is_bare(ts)
        if not bare or getattr(y_true, "ndim", 1) != 1:
            if self._encoder.finds_classes and type(getattr(y_score, "columns", None)).__name__ == "RangeIndex":
                raise bad("y_score", y_score, "its columns are only numbered: name them, or give `classes`")
            given = {"y_true": y_true, "y_pred": y_pred, "weight": weight, "y_score": y_score, "ts": ts}
            check_aligned(given)
            if getattr(y_true, "ndim", 1) != 1:
                y_true, y_pred, weight, y_score, ts = flattened(given, self._encoder.codebook, binary=self._encoder.is_binary)
        cdef bint classes = self._encoder.codebook is not None
        cdef Column truths = column("y_true", y_true, -1, classes)
        cdef tuple columns = (
            truths,
            column("y_pred", y_pred, truths.count, classes),
            column_or_constant("weight", 1.0 if weight is None else weight, truths.count),
            column("y_score", y_score, truths.count),
            None if ts is None else column_or_constant("ts", ts, truths.count),
        )
        if self._encoder.ignore is None or len(places := counted(self._encoder, truths)) == truths.count:
            return columns + (0,)
        return (*[each and (<Column>each).only(places) for each in columns], truths.count - len(places))

    cdef Rows encode_many(self, tuple columns):
        """The caller holds the lock until the rows are added, so that their codes stay theirs."""
        truths, preds, weights, scores, _, _ = columns
        try:
            return self._encoder.rows(truths, preds, weights, scores)
        except TooManyClasses:
            self.free_codes()
        return self._encoder.rows(truths, preds, weights, scores)

    def update(self, y_true, y_pred=None, weight=1.0, *, y_score=None):
        """Counts one row. Bad input raises ValueError and changes nothing."""
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        if self._encoder.ignore is not None and self.leaves_out(y_true, 1):
            return
        self.begin_row()
        try:
            self.encode(y_true, y_pred, weight, y_score, &row, entries)
            row.ts = row.serial = row.backfilled = 0
            self._encoder.lock.wait()
            self.add(&row)
        finally:
            self.end_row()

    def update_many(self, y_true, y_pred=None, weight=1.0, *, y_score=None):
        """Counts columns of rows: lists, arrays, series or tensors. One bad row refuses them all."""
        columns = self.read_columns(y_true, y_pred, weight, y_score, None)
        cdef Rows rows
        self._encoder.lock.acquire()
        try:
            rows = self.encode_many(columns)
            self.add_run(rows, 0, rows.count)
            self._ignored += <long long>columns[5]
        finally:
            self._encoder.lock.release()


cdef class Kernel(RowCounter):
    """The state of an accumulator. Each task's kernel also has `_empty`, `_dump` and `_load`."""

    def __init__(self, Encoder encoder not None, int max_bins=4096):
        if self._encoder is not None:
            raise TypeError("an accumulator is set up once")
        self._encoder = encoder
        self._max_bins, self._many_class_bins = max_bins, -1

    cdef int add(self, const Row* row) except -1:
        return self.add_one(row)

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        """The caller holds the lock."""
        if stop - start <= SHORT_RUN:
            return self.add_rows(rows, start, stop)
        with nogil:
            self.add_rows(rows, start, stop)
        return 0

    cdef int add_rows(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Another thread may meanwhile write to the caller's arrays, so no value read from them
        is trusted as an index."""
        cdef Row row
        cdef Py_ssize_t at
        cdef int n
        while start < stop:
            n = min(stop - start, BLOCK)
            if (
                n < FEWEST_IN_BLOCK
                or (rows.weight != NULL and not all_within(rows.weight + start, n, 5e-324, INFINITY))
                or not self.add_block(rows, start, n)
            ):
                for at in range(start, start + n):
                    get_row(rows, at, &row)
                    self.add_one(&row)
            start += n
        return 0

    cdef int add_one(self, const Row* row) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        """Adds rows, none of weight 0, in vector loops. False, with nothing added, if they have to
        go one at a time."""
        return False

    cdef int remove(self, const Row* row) except -1:
        """Takes back a row that it `holds`."""
        raise NotImplementedError

    cdef bint holds(self, const Row* row) except -1:
        """False if the row is certainly not among those counted."""
        raise NotImplementedError

    cdef bint blurred(self) noexcept:
        """Whether a fresh accumulator of the same rows might have finer bins."""
        return False

    cdef int bins_each(self) noexcept:
        """The most that each of its histograms may have."""
        return self._max_bins

    cdef void begin_as_fine_as(self, Kernel other, bint first) noexcept:
        """For an empty one that is to be merged into others, and is told of each: its histograms need
        not start finer than the finest of theirs."""

    cdef int scale(self, double factor) except -1:
        """Multiplies every row's weight, in an accumulator that nothing has read yet."""
        raise NotImplementedError

    cdef int relabel(self, const Row* row, double truth) except -1:
        cdef Row corrected = row[0]
        corrected.truth = truth
        require(self.holds(row), "a window lacks a row that it counted")
        # Adding first keeps the score's bin occupied, so the bins stay those of a fresh start.
        if not isnan(truth):
            self.add(&corrected)
        return self.remove(row)

    cpdef Kernel _spawn(self, int max_bins=0):
        """An empty accumulator that shares this one's encoder, and so takes the same rows."""
        cdef Kernel empty = type(self).__new__(type(self))
        empty._encoder = self._encoder
        empty._max_bins = max_bins or self._max_bins
        empty._many_class_bins = self._many_class_bins
        return empty

    cpdef Kernel _adopt(self, Kernel other):
        """A copy of `other` that shares this accumulator's encoder."""
        cdef Kernel twin = self._spawn()
        twin._absorb(other)
        return twin

    cpdef _absorb(self, Kernel other):
        """Merges an accumulator with the same settings."""
        raise NotImplementedError

    def _clear(self):
        self._empty()
        self.n, self.removed, self.memo = 0, 0, None

    def _once(self, read, *known):
        """`read(self, *known)`, remembered until a row comes or goes."""
        cdef Lock lock = self._encoder.lock
        lock.acquire()
        try:
            if self.memo is None or self.memo_stamp != self.n + 2 * self.removed:
                self.memo, self.memo_stamp = {}, self.n + 2 * self.removed
            if read not in self.memo:
                self.memo[read] = read(self, *known)
            return self.memo[read]
        finally:
            lock.release()

    def revert(self, y_true, y_pred=None, weight=1.0, *, y_score=None):
        """Takes back one earlier row, given as it was to `update`."""
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        if self._encoder.ignore is not None and self.leaves_out(y_true, -1):
            return
        self.begin_row()
        try:
            self.encode(y_true, y_pred, weight, y_score, &row, entries)
            self._encoder.lock.wait()
            if not self.holds(&row):
                raise ValueError(NOT_COUNTED)
            self.remove(&row)
        finally:
            self.end_row()
