"""Exact AUC and average precision of a window of scores, cheap enough to read after every row.

Each class's scores are kept sorted, beside the number of pairs that the positive wins, a tie being
half. A score that comes or goes changes that number by its rank in the other class: among the
negatives 0.1, 0.4 and 0.8, a positive of 0.4 wins 1.5. Changes wait in a list until a read, which
makes them all in one pass. The rows themselves are in a `CountWindow`.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memmove, memset

from streameval._kernels.windows.count cimport CountWindow
from .values cimport is_positive
from .views cimport View, is_no_prediction, score_from, warn_of_divergence
from streameval._kernels.input.rows cimport Row, reallocate
from streameval._kernels.state.accumulator cimport Kernel

from streameval._kernels.input.errors import bad


cdef struct Doubles:
    double* at
    Py_ssize_t count, room


cdef inline int reserve(Doubles* values, Py_ssize_t count) except -1:
    if count > values.room:
        values.at = <double*>reallocate(values.at, 2 * count * sizeof(double))
        values.room = 2 * count
    return 0


cdef inline int append(Doubles* values, double x) except -1:
    reserve(values, values.count + 1)
    values.at[values.count] = x
    values.count += 1
    return 0


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef double x = (<const double*>a)[0], y = (<const double*>b)[0]
    return (x > y) - (x < y)


cdef inline Py_ssize_t below(const double* ordered, Py_ssize_t count, double x, bint or_equal) noexcept:
    cdef Py_ssize_t start = 0, half
    cdef bint passed
    while count:
        half = count >> 1
        passed = ordered[start + half] <= x if or_equal else ordered[start + half] < x
        start += (count - half) * passed
        count = half
    return start


cdef int insert_all(Doubles* ordered, const Doubles* new) except -1:
    cdef Py_ssize_t i, place, end = ordered.count
    reserve(ordered, ordered.count + new.count)
    for i in range(new.count - 1, -1, -1):
        place = below(ordered.at, end, new.at[i], True)
        memmove(ordered.at + place + i + 1, ordered.at + place, (end - place) * sizeof(double))
        ordered.at[place + i] = new.at[i]
        end = place
    ordered.count += new.count
    return 0


cdef void remove_all(Doubles* ordered, const Doubles* gone) noexcept:
    cdef Py_ssize_t i, end, start = 0
    for i in range(gone.count + 1):
        end = ordered.count
        if i < gone.count:
            end = start + below(ordered.at + start, end - start, gone.at[i], False)
        if i:
            memmove(ordered.at + start - i, ordered.at + start, (end - start) * sizeof(double))
        start = end + 1
    ordered.count -= gone.count


@cython.final
cdef class Ranks(Kernel):
    cdef Doubles ordered[2]  # negative, positive
    cdef Doubles come[2]
    cdef Doubles gone[2]
    cdef int64_t half_wins

    def __dealloc__(self):
        cdef int side
        for side in range(2):
            PyMem_RawFree(self.ordered[side].at)
            PyMem_RawFree(self.come[side].at)
            PyMem_RawFree(self.gone[side].at)

    cdef int add(self, const Row* row) except -1:
        return 0 if isnan(row.score) else append(&self.come[<int>row.truth], row.score)

    cdef int remove(self, const Row* row) except -1:
        return 0 if isnan(row.score) else append(&self.gone[<int>row.truth], row.score)

    cdef int64_t sort_and_score(self, Doubles* scores, int side) noexcept:
        """The half wins in the pairs that these scores make with the other class."""
        cdef const Doubles* other = &self.ordered[1 - side]
        cdef int64_t total = 0, rank
        cdef Py_ssize_t i
        if scores.count > 1:
            qsort(scores.at, scores.count, sizeof(double), compare)
        for i in range(scores.count):
            rank = below(other.at, other.count, scores.at[i], False)
            rank += below(other.at, other.count, scores.at[i], True)
            total += rank if side else 2 * other.count - rank
        return total

    cdef int settle(self) except -1:
        cdef int side
        for side in range(2):
            reserve(&self.ordered[side], self.ordered[side].count + self.come[side].count)
            self.half_wins += self.sort_and_score(&self.come[side], side)
            self.half_wins -= self.sort_and_score(&self.gone[side], side)
            insert_all(&self.ordered[side], &self.come[side])
            remove_all(&self.ordered[side], &self.gone[side])
            self.come[side].count = self.gone[side].count = 0
        return 0

    cdef double auc(self) noexcept:
        cdef double pairs = <double>self.ordered[0].count * self.ordered[1].count
        return self.half_wins / (2 * pairs) if pairs else 0

    cdef double average_precision(self) noexcept:
        cdef Doubles negatives = self.ordered[0], positives = self.ordered[1]
        cdef Py_ssize_t i, true = 0, lower = 0
        cdef double total = 0
        for i in range(positives.count):
            if i == 0 or positives.at[i] != positives.at[i - 1]:
                true = positives.count - i
            while lower < negatives.count and negatives.at[lower] < positives.at[i]:
                lower += 1
            total += <double>true / (true + negatives.count - lower)
        return total / positives.count if positives.count else 0


cdef class RankedWindow(View):
    """A row with a NaN score has its place in the window, and counts as `diverged` until it leaves."""

    cdef public object pos_val
    cdef readonly long long skipped, diverged
    cdef CountWindow ring

    def _attach(self, Py_ssize_t window_size):
        """Empties the window."""
        self.ring = CountWindow(Ranks.__new__(Ranks), window_size)
        self.diverged = 0

    cdef CountWindow attached(self):
        if self.ring is None:
            raise TypeError(f"{type(self).__name__} has not called its base class's __init__")
        return self.ring

    @property
    def window_size(self):
        return self.attached().window_size

    cdef int push(self, double truth, double score) except -1:
        cdef CountWindow ring = self.attached()
        cdef Row row
        memset(&row, 0, sizeof(Row))
        row.truth, row.score, row.weight = truth, score, 1
        if self.diverged and ring.count == ring.window_size:
            self.diverged -= isnan(ring.row_at(0).score) != 0
        self.diverged += isnan(score) != 0
        return ring.add(&row)

    cdef int drop(self, double truth, double score) except -1:
        """Takes out the oldest such row, unless it has left already."""
        cdef CountWindow old = self.attached()
        cdef Py_ssize_t age, found
        cdef const Row* row
        for found in range(old.count):
            row = old.row_at(found)
            if row.truth == truth and (row.score == score or isnan(row.score) and isnan(score)):
                self._attach(old.window_size)
                for age in range(old.count):
                    if age != found:
                        self.push(old.row_at(age).truth, old.row_at(age).score)
                break
        return 0

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        if weight != 1:
            raise bad("w", weight, f"{type(self).__name__} takes no weights")
        if is_no_prediction(y_pred):
            self.skipped = max(self.skipped + step, 0)
            return 0
        cdef double truth = is_positive("y_true", y_true, self.pos_val)
        cdef double score = score_from(y_pred, self.pos_val)
        if step < 0:
            return self.drop(truth, score)
        if isnan(score) and not self.diverged:
            warn_of_divergence(self, y_pred)
        return self.push(truth, score)

    cdef Ranks ranks(self):
        cdef Ranks ranks = <Ranks>self.attached()._view(False)
        ranks.settle()
        return ranks

    def _auc(self):
        return 0.0 if self.diverged else self.ranks().auc()

    def _average_precision(self):
        return 0.0 if self.diverged else self.ranks().average_precision()

    def _dump(self):
        cdef CountWindow ring = self.attached()
        cdef Py_ssize_t age
        return self.skipped, [(ring.row_at(age).truth, ring.row_at(age).score) for age in range(ring.count)]

    def _add_state(self, state):
        skipped, rows = state
        self.skipped += skipped
        for truth, score in rows:
            self.push(truth != 0, score)
