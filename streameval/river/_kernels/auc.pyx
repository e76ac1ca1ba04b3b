"""The AUC of all rows, cheap enough to read after each of them.

Reading a histogram takes a step for each bin. So while reads come often, a `Tally` follows the
histogram: it copies the bins, and keeps the weight of the pairs won and lost. A row changes those
by the other class's weight below and above its bin. Its AUC is the histogram's, unless that has
split a crowded bin, when the two differ by about the histogram's own error.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN, fabs, isnan, rint
from libc.stdint cimport uint64_t
from libc.string cimport memmove

from streameval._kernels.input.numbers cimport LARGEST
from streameval._kernels.input.rows cimport Row, reallocate
from streameval._kernels.state.accumulator cimport Kernel
from streameval._kernels.state.histogram cimport score_key
from .values cimport is_positive
from .views cimport DIVERGED, USABLE, NumberView, score_from

from operator import index

from streameval._kernels.input.errors import shown

cdef enum:
    PAGE = 64  # the most cells in a page
    FILL = 48  # of a new tally's pages, which leaves each some room
    OFTEN = 512  # following this many rows costs about as much as one read of a full histogram
    LIFE = 8192  # rows that opened a cell or may have been rounded, after which a tally is made anew


cdef struct Page:
    int count
    uint64_t keys[PAGE]
    double weights[2][PAGE]  # negative, positive
    double scores[PAGE]      # NaN where a cell has held several


cdef inline int at_or_below(const uint64_t* ordered, int count, uint64_t key) noexcept:
    cdef int start = 0, half
    while count:
        half = count >> 1
        start += (count - half) * (ordered[start + half] <= key)
        count = half
    return start


cdef inline bint is_held(const Page* page, int cell) noexcept:
    return (page.weights[0][cell] != 0) | (page.weights[1][cell] != 0)


cdef inline double sum_of(const double* weights, int count) noexcept:
    cdef double total = 0
    cdef int i
    for i in range(count):
        total += weights[i]
    return total


cdef inline void move_cells(Page* to, int at, const Page* source, int start, int count) noexcept:
    memmove(to.keys + at, source.keys + start, count * sizeof(uint64_t))
    memmove(to.weights[0] + at, source.weights[0] + start, count * sizeof(double))
    memmove(to.weights[1] + at, source.weights[1] + start, count * sizeof(double))
    memmove(to.scores + at, source.scores + start, count * sizeof(double))


cdef inline void open_cell(Page* page, int at, uint64_t key, double score) noexcept:
    if at < page.count:
        move_cells(page, at + 1, page, at, page.count - at)
    page.count += 1
    page.keys[at], page.scores[at] = key, score
    page.weights[0][at] = page.weights[1][at] = 0


@cython.final
cdef class Tally:
    """Cells in order of key, cut into pages so that neither a sum nor an insertion passes them all."""

    cdef Page** pages
    cdef uint64_t* firsts   # the least key that belongs in each page
    cdef double* before[2]  # each class's weight in the pages before each
    cdef int count, shift, held, limit, age
    cdef bint crowded
    cdef double total[2]
    cdef double peak[2]
    cdef double won, lost
    cdef double unsure  # the weight of the pairs that it may have got wrong and the histogram right

    def __cinit__(self, Kernel rows):
        _, _, _, (shift, _, _, _, pieces) = rows._dump()
        cdef const double[:, ::1] bins = rows._bins()
        cdef Py_ssize_t i, side, room = bins.shape[1] // FILL + (bins.shape[1] + LIFE) // (PAGE // 2) + 2
        self.pages = <Page**>reallocate(NULL, room * sizeof(Page*))
        self.firsts = <uint64_t*>reallocate(NULL, room * sizeof(uint64_t))
        for side in range(2):
            self.before[side] = <double*>reallocate(NULL, room * sizeof(double))
        # The pieces of a split bin lie on no grid, so each then stands at its own middle.
        self.crowded, self.limit = len(pieces) > 0, rows._max_bins
        self.shift = 0 if self.crowded else shift
        if self.crowded:
            bins = bins.base.take((bins.base[0] + bins.base[1]).argsort(), axis=1)
        self.open_page(0, 0, self.total)
        for i in range(bins.shape[1]):
            self.append(bins[0, i], bins[1, i], bins[2, i], bins[3, i])
        self.peak = self.total
        if self.crowded and self.won + self.lost:
            self.won = rows.auc * self.total[0] * self.total[1]
            self.lost = (1 - rows.auc) * self.total[0] * self.total[1]

    def __dealloc__(self):
        cdef int at
        for at in range(self.count):
            PyMem_RawFree(self.pages[at])
        PyMem_RawFree(self.pages)
        PyMem_RawFree(self.firsts)
        PyMem_RawFree(self.before[0])
        PyMem_RawFree(self.before[1])

    cdef Page* open_page(self, int at, uint64_t first, const double* before) except NULL:
        cdef Page* page = <Page*>reallocate(NULL, sizeof(Page))
        cdef int side, later = self.count - at
        memmove(self.pages + at + 1, self.pages + at, later * sizeof(Page*))
        memmove(self.firsts + at + 1, self.firsts + at, later * sizeof(uint64_t))
        for side in range(2):
            memmove(self.before[side] + at + 1, self.before[side] + at, later * sizeof(double))
            self.before[side][at] = before[side]
        page.count, self.pages[at], self.firsts[at] = 0, page, first
        self.count += 1
        return page

    cdef int append(self, double low, double high, double negative, double positive) except -1:
        cdef uint64_t key = score_key((low + high) / 2) >> self.shift
        cdef Page* page = self.pages[self.count - 1]
        if not page.count or page.keys[page.count - 1] != key:
            if page.count == FILL:
                page = self.open_page(self.count, key, self.total)
            open_cell(page, page.count, key, low if low == high else NAN)
        page.weights[0][page.count - 1] += negative
        page.weights[1][page.count - 1] += positive
        self.held += is_held(page, page.count - 1)
        self.won += positive * (self.total[0] + negative / 2)
        self.lost += negative * (self.total[1] + positive / 2)
        self.total[0] += negative
        self.total[1] += positive
        return 0

    cdef int halve(self, int at) except -1:
        cdef Page* full = self.pages[at]
        cdef double[2] before
        cdef int side, half = PAGE // 2
        for side in range(2):
            before[side] = self.before[side][at] + sum_of(full.weights[side], half)
        cdef Page* upper = self.open_page(at + 1, full.keys[half], before)
        move_cells(upper, 0, full, half, half)
        full.count = upper.count = half
        return 0

    cdef int add(self, double score, int side, double weight) except -1:
        """A negative weight takes a row back."""
        cdef uint64_t key = score_key(score) >> self.shift
        cdef int i, other = 1 - side, at = at_or_below(self.firsts, self.count, key) - 1
        cdef Page* page = self.pages[at]
        cdef int place = at_or_below(page.keys, page.count, key)
        cdef bint is_open = place and page.keys[place - 1] == key
        if is_open:
            place -= 1
        else:
            open_cell(page, place, key, score)
        cdef double tied = page.weights[other][place]
        cdef double below = self.before[other][at] + sum_of(page.weights[other], place) + tied / 2
        cdef double[2] outcomes = [self.total[other] - below, below]
        self.won += weight * outcomes[side]
        self.lost += weight * outcomes[other]

        if page.scores[place] != score:
            page.scores[place] = NAN
            self.unsure += fabs(weight) * tied
        if self.crowded and weight < 0:
            # It was counted at the middle of its bin, which may hold this share of a class.
            self.unsure -= weight * self.total[other] / 256
        self.held -= is_held(page, place)
        page.weights[side][place] += weight
        self.held += is_held(page, place)
        cdef double* before = self.before[side]
        for i in range(at + 1, self.count):
            before[i] += weight
        self.total[side] += weight
        self.peak[side] = max(self.peak[side], self.total[side])
        self.age += (not is_open) | (weight != 1)
        return self.halve(at) if page.count == PAGE else 0

    cdef inline bint is_spent(self) noexcept:
        return (
            self.age == LIFE
            # The histogram has joined bins, or may have split one.
            or (self.held > self.limit and not self.crowded)
            or self.unsure > self.total[0] * self.total[1] / 2048
            # What rounding left of the weight that has gone could swamp the rest.
            or self.total[0] < self.peak[0] / 16
            or self.total[1] < self.peak[1] / 16
        )

    cdef inline double auc(self) noexcept:
        """NaN if the weights are too small to multiply."""
        if not (self.total[0] and self.total[1]):
            return 0
        cdef double won = max(self.won, 0.0), pairs = won + max(self.lost, 0.0)
        return won / pairs if pairs > 1e-280 else NAN


cdef class Scores(NumberView):
    """Labels and the scores of `pos_val`, for a binary kernel."""

    cdef public object pos_val

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        row.truth = is_positive("y_true", y_true, self.pos_val)
        cdef double score = score_from(y_pred, self.pos_val)
        row.score = max(-LARGEST, min(score, LARGEST))
        return DIVERGED if isnan(score) else USABLE

    def _blurred(self):
        return self._rows.blurred()


cdef class Auc(Scores):
    cdef Tally tally
    cdef double value
    cdef long long read_at, followed_to  # as `changes` counts
    cdef object places
    cdef double power  # of ten, for `places`; NaN unless a double holds it exactly

    def _attach(self, *arguments):
        Scores._attach(self, *arguments)
        self.tally, self.read_at = None, -OFTEN - 1

    @property
    def decimals(self):
        return self.places

    @decimals.setter
    def decimals(self, decimals):
        if decimals is not None and not hasattr(decimals, "__index__"):
            raise TypeError(f"decimals is {shown(decimals)}: expected a whole number, or None")
        self.places = None if decimals is None else index(decimals)
        self.power = int("1" + "0" * self.places) if self.places in range(23) else NAN

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        cdef int kind = Scores.encode(self, y_true, y_pred, row)
        cdef double scaled, whole
        if self.places is not None:
            scaled = row.score * self.power
            whole = rint(scaled)
            # The product is itself rounded, so near a half only Python's slow way is sure.
            if fabs(scaled) < 1e12 and fabs(scaled - whole) < 0.499:
                row.score = whole / self.power
            else:
                row.score = round(row.score, self.places)
        return kind

    cdef inline long long changes(self) noexcept:
        return self._rows.n + 2 * self._rows.removed

    cdef int take(self, const Row* row, int step) except -1:
        Scores.take(self, row, step)
        if self.tally is None:
            return 0
        cdef Tally tally = self.tally
        self.tally = None  # so that an error leaves none that is half changed
        if row.weight:
            tally.add(row.score, row.truth != 0, step * row.weight)
        self.followed_to += 1
        if self.followed_to - self.read_at <= OFTEN and not tally.is_spent():
            self.tally = tally
        return 0

    cdef double measure(self) except? -1:
        if self._rows is None:
            return Scores.measure(self)
        cdef long long changes = self.changes()
        if changes == self.read_at:
            return self.value
        # A merge changes the rows without a call of `take`.
        if self.tally is None or self.followed_to != changes:
            self.tally = Tally(self._rows) if changes - self.read_at <= OFTEN else None
        cdef double value = NAN if self.tally is None else self.tally.auc()
        if isnan(value):
            value = Scores.measure(self)
        self.value, self.read_at, self.followed_to = value, changes, changes
        return value

    def _error(self):
        with self.lock:
            if self.diverged:
                return 1.0
            error = self._rows.auc_error + abs(self.measure() - self._rows.auc)
        return 0.0 if isnan(error) else error
