"""The last so many rows.

The rows themselves are the state, and an accumulator is built from them when one is read. While
reads keep coming, that accumulator is kept current by adding each row and taking back the one
that leaves. So a row costs a copy when nobody is reading, and constant time when somebody reads
after each. The `Ranks` behind `auc` are kept in the same way. A row whose
label was withdrawn stays as a gap, with no truth.
"""

from cpython.mem cimport PyMem_RawFree
from libc.math cimport INFINITY, isnan

from ..input.codebook cimport MAX_CLASSES, MAX_CODES
from ..input.rows cimport GATHERED, Entry, Rows, new_rows, own_entries, reallocate
from ..state.sums cimport require

import numpy as np


cdef class CountWindow(RowCounter):
    def __init__(self, Kernel pattern not None, Py_ssize_t window_size):
        if self._pattern is not None:
            raise TypeError("a window is set up once")
        self._pattern = pattern
        self._encoder = pattern._encoder
        self.window_size = window_size
        self._newest = -INFINITY

    def __dealloc__(self):
        cdef Py_ssize_t at
        for at in range(self.count):
            PyMem_RawFree(<void*>self.rows[at].entries)
        PyMem_RawFree(self.rows)

    def _clear(self):
        cdef Py_ssize_t at
        for at in range(self.count):
            PyMem_RawFree(<void*>self.rows[at].entries)
        self.count, self.oldest, self.live, self.ranks, self._newest = 0, 0, None, None, -INFINITY

    cdef Row* row_at(self, Py_ssize_t age) noexcept:
        """Counting from the oldest."""
        age += self.oldest
        return self.rows + (age - self.count if age >= self.count else age)

    cdef int add(self, const Row* row) except -1:
        cdef Row kept = row[0]
        cdef Row* place
        if not row.backfilled:
            self._newest = max(self._newest, row.ts)
        elif row.ts < self._newest or (self.count == self.window_size and row.ts < self.row_at(0).ts):
            return 0
        self._saved = False
        if self.live is not None:
            self.unread += 1
            if self.unread > 16 + self.window_size // 8:
                self.live = None
        if self.ranks is not None:
            self.unranked += 1
            if self.unranked > 16 + self.window_size // 2:
                self.ranks = None
        if self.count == self.room and self.room < self.window_size:
            room = min(2 * self.room + 8, self.window_size)
            self.rows = <Row*>reallocate(self.rows, room * sizeof(Row))
            self.room = room
        if kept.entry_count:
            own_entries(&kept)
            self.owns_entries = True
        else:
            kept.entries = NULL
        if self.count < self.window_size:
            place = self.rows + self.count
            self.count += 1
        else:
            place = self.rows + self.oldest
            self.oldest = self.oldest + 1 if self.oldest + 1 < self.count else 0
            if self.live is not None and not isnan(place.truth):
                self.live.remove(place)
            if self.ranks is not None:
                self.ranks.count(place, -1)
            if self.owns_entries:
                PyMem_RawFree(<void*>place.entries)
        place[0] = kept
        if self.ranks is not None:
            self.ranks.count(row, 1)
        return self.live.add(row) if self.live is not None else 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        return RowCounter.add_run(self, rows, max(start, stop - self.window_size), stop)

    cdef int relabel(self, const Row* row, double truth) except -1:
        cdef Py_ssize_t low = 0, high = self.count, middle
        while low < high:
            middle = (low + high) // 2
            if self.row_at(middle).serial < row.serial:
                low = middle + 1
            else:
                high = middle
        if low < self.count and self.row_at(low).serial == row.serial:
            if self.live is not None:
                self.live.relabel(self.row_at(low), truth)
            self.row_at(low).truth = truth
            self._saved, self.ranks = False, None
        return 0

    cdef Ranks ranked(self):
        """Those of its binary rows, none of which is a gap."""
        cdef Py_ssize_t at
        cdef Ranks fresh
        if self.ranks is None:
            fresh = Ranks()
            for at in range(self.count):
                fresh.count(self.rows + at, 1)
            self.ranks = fresh
        self.unranked = 0
        return self.ranks

    @property
    def auc(self):
        """Exact, if no row is weighted. Otherwise it is read as the other metrics are."""
        self._encoder.lock.wait()
        if not self._encoder.is_binary or self.ranked().weighted:
            return self._get("auc")
        return self.ranks.auc()

    cpdef Kernel _view(self, bint ranked=True):
        """The window's accumulator, to read and not to keep. Unless `ranked`, its histogram may
        be coarser than a fresh one's."""
        cdef Py_ssize_t age
        cdef int[GATHERED] places
        cdef int count = 0
        cdef Kernel fresh
        cdef Rows columns
        if self.live is None or (ranked and self.live.blurred()):
            fresh, columns = self._pattern._spawn(), new_rows(0, None)
            for age in range(self.count):
                places[count] = self.row_at(age) - self.rows
                count += not isnan(self.row_at(age).truth)
                if count == GATHERED or age + 1 == self.count:
                    columns.gather(self.rows, places, count)
                    fresh.add_run(columns, 0, count)
                    count = 0
            self.live = fresh
        self.unread = 0
        return self.live

    cpdef set _codes(self):
        cdef set codes = set()
        cdef Py_ssize_t at, i
        for at in range(self.count):
            codes.update((<int>self.rows[at].truth, <int>self.rows[at].pred))
            for i in range(self.rows[at].entry_count):
                codes.add(self.rows[at].entries[i].code)
        return codes

    def _dump(self):
        """The rows from the oldest, six doubles each, and their entries, two doubles each."""
        cdef Py_ssize_t age, i, at = 0
        cdef Row* row
        cdef double[:, ::1] rows = np.empty((self.count, 6))
        cdef double[:, ::1] entries = np.empty((sum([self.rows[i].entry_count for i in range(self.count)]), 2))
        for age in range(self.count):
            row = self.row_at(age)
            rows[age, 0], rows[age, 1], rows[age, 2] = row.truth, row.pred, row.score
            rows[age, 3], rows[age, 4], rows[age, 5] = row.weight, row.serial, row.entry_count
            for i in range(row.entry_count):
                entries[at, 0], entries[at, 1] = row.entries[i].code, row.entries[i].score
                at += 1
        return np.asarray(rows.base, "<f8").tobytes(), np.asarray(entries.base, "<f8").tobytes()

    def _times(self):
        """Those of its rows, from the oldest."""
        cdef double[::1] times = np.empty(self.count)
        cdef Py_ssize_t age
        for age in range(self.count):
            times[age] = self.row_at(age).ts
        return times.base.tobytes()

    def _load(self, state, times=b""):
        """Fills an empty window. The codebook has been restored."""
        row_data, entry_data = state
        require(len(row_data) % 48 == len(entry_data) % 16 == 0, "a window is cut short")
        cdef const double[:, ::1] rows = np.frombuffer(row_data, "<f8").astype(float).reshape(-1, 6)
        cdef const double[:, ::1] stored = np.frombuffer(entry_data, "<f8").astype(float).reshape(-1, 2)
        cdef const double[::1] ts = np.frombuffer(times[:len(times) // 8 * 8], "<f8").astype(float)
        cdef Entry[MAX_CLASSES] entries
        cdef Py_ssize_t age, i, at = 0
        cdef Row row
        for age in range(rows.shape[0]):
            require(
                0 <= rows[age, 5] <= min(MAX_CLASSES, stored.shape[0] - at) and 0 <= rows[age, 4] < 2.0**53,
                "a window is cut short",
            )
            row = Row(
                rows[age, 0], rows[age, 1], rows[age, 2], rows[age, 3], ts[age] if age < ts.shape[0] else 0,
                <int64_t>rows[age, 4], &entries[0], <int>rows[age, 5], False,
            )
            for i in range(row.entry_count):
                require(0 <= stored[at, 0] < MAX_CODES, "a row has no class")
                entries[i] = Entry(stored[at, 1], <int>stored[at, 0])
                at += 1
            row.truth = row.pred if isnan(row.truth) else row.truth
            require(self._encoder.could_make(&row), "a row is not valid")
            row.truth = rows[age, 0]
            self.add(&row)

    def __sizeof__(self):
        cdef size_t size = self.room * sizeof(Row)
        cdef Py_ssize_t at
        for at in range(self.count):
            size += self.rows[at].entry_count * sizeof(Entry)
        return type(self).__basicsize__ + size + (self.live.__sizeof__() if self.live is not None else 0)
