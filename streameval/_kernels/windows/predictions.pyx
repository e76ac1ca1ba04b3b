"""All the predictions of a slice of time, whether or not they have labels.

Their values lie in up to `limit` cells on the grid of histogram.h, which only ever gets coarser, so
the cells do not depend on the order of the rows. A cell has its count and its least value. In one
that `follows_labels` it also has, for each decision, the weight of the negatives, the positives and
those without a label; and `delays` has the weight of the labels by class, score group and delay.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport INFINITY, NAN, fmin, isnan, log
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memmove, memset

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport is_ignored, new_rows, reallocate
from ..state.accumulator cimport FEWEST_IN_BLOCK
from ..state.histogram cimport score_keys
from ..state.losses cimport sigmoids
from ..state.sums cimport *

from array import array

import numpy as np

from ..input.classes import OTHER

cdef enum:
    COUNT, LEAST, OUTCOMES
cdef enum:
    UNLABELLED = 2
    FULL_WIDTH = 8
    GROUPS = 16
    DELAY_BINS = 109
    HINTS = 8192

DELAY_GROUPS = GROUPS
DELAY_EDGES = 2 ** (np.arange(DELAY_BINS) / 4.0) / 8  # the end of each bin, in seconds

_LOG_ODDS = np.array([-6.5, -4.5, -3, -2.25, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.25, 3, 4.5, 6.5])
cdef double[GROUPS - 1] group_edges = (1 / (1 + np.exp(-_LOG_ODDS))).tolist()


# Where cells were last found, by their key and their owner. A hint is checked before it is used.
cdef uint16_t[HINTS] hints


cdef inline int group_of(double score) noexcept:
    """By quarters, with no branch."""
    cdef int start = 4 * (<int>(score >= group_edges[3]) + <int>(score >= group_edges[7]) + <int>(score >= group_edges[11]))
    return start + <int>(score >= group_edges[start]) + <int>(score >= group_edges[start + 1]) + <int>(score >= group_edges[start + 2])


cdef inline int delay_bin(double delay) noexcept:
    """A quarter of a doubling each, read off the bits of its fourth power."""
    cdef double power = (8 * delay) * (8 * delay) * ((8 * delay) * (8 * delay))
    cdef uint64_t bits
    memcpy(&bits, &power, sizeof(bits))
    return min(<int>(bits >> 52) - 1022, DELAY_BINS - 1) if 8 * delay > 1 else 0


cdef inline int outcome_of(int decision, double truth) noexcept:
    return -1 if is_ignored(truth) else OUTCOMES + 3 * decision + (UNLABELLED if isnan(truth) else <int>truth)


cdef int read_block(Block* block, Rows rows, int start, const double* delays, Encoder encoder) except -1:
    """The next rows. `delays` is NULL unless labels are followed."""
    cdef const double* given = rows.pred if encoder.codebook is None else rows.score
    cdef const double* preds = rows.pred + start
    cdef const double* truths = rows.truth + start
    cdef int i, positives = 0, count = min(rows.count - start, BLOCK)
    cdef bint is_whole = given != NULL and all_within(given + start, count, -INFINITY, INFINITY)
    block.count, block.valued, block.weights = count, count, rows.weight if rows.weight == NULL else rows.weight + start
    if given != NULL:
        score_keys(given + start, block.keys, count)
        memcpy(block.values, given + start, count * sizeof(double))
        if encoder.logits:
            sigmoids(block.values, block.values, count)
    for i in range(0 if is_whole else count):
        if given == NULL or isnan(given[start + i]):
            block.keys[i], block.values[i] = encoder.is_binary and preds[i] != 0, NAN
            block.valued -= 1
    for i in range(count if encoder.is_binary else 0):
        positives += <int>preds[i]
    block.positives, block.decisions = positives, preds
    for i in range(count if delays != NULL else 0):
        block.outcomes[i], block.timings[i] = outcome_of(<int>preds[i], truths[i]), -1
        if delays[start + i] + truths[i] < INFINITY:
            block.timings[i] = (<int>truths[i] * GROUPS + group_of(block.values[i])) * DELAY_BINS + delay_bin(delays[start + i])
    return 0


cdef int add_predictions(list targets, Rows rows, const double* delays, bint are_new, Encoder encoder) except -1:
    """Gives each target new predictions, or else the first labels of earlier ones."""
    cdef Block block
    cdef int i, start = 0
    cdef Sum total = Sum(NULL, 0, 0, 0)
    try:
        while start < rows.count:
            read_block(&block, rows, start, delays, encoder)
            start += block.count
            if are_new and block.valued == block.count >= FEWEST_IN_BLOCK:
                allocated(sum_add_block(&total, block.values, NULL, block.count))
            elif are_new:
                for i in range(block.count):
                    allocated(0 if isnan(block.values[i]) else sum_add(&total, block.values[i], 1))
            for target in targets:
                if are_new:
                    (<Predictions>target).add(&block)
                else:
                    (<Predictions>target).relabel(&block, NAN)
        for target in targets:
            allocated(sum_merge(&(<Predictions>target).total, &total))
    finally:
        sum_clear(&total)
    return 0


cdef dict counts_by_name(const Run* run, list names):
    cdef dict counts = {}
    cdef int i, name, size = len(names) if len(names) <= 16 * run.count else 0
    cdef bytearray memory = bytearray(size * sizeof(int))
    cdef int* by_name = <int*><char*>memory
    for i in range(run.count):
        name = <int>run.notes[run.places[i]]
        if size:
            by_name[name] += 1
        else:
            counts[names[name]] = counts.get(names[name], 0) + 1
    return {names[name]: by_name[name] for name in range(size) if by_name[name]} or counts


cdef inline uint16_t* hint_of(Predictions owner, uint64_t key) noexcept:
    return &hints[(key + (<size_t><void*>owner >> 4) * 1021) & (HINTS - 1)]


cdef inline int follow(Predictions owner, double* cell, const Block* block, int i) except -1:
    """Weighs a prediction by its outcome, in its cell unless that is NULL, and times its label."""
    cdef double weight = 1 if block.weights == NULL else block.weights[i]
    if block.outcomes[i] >= 0 and cell != NULL:
        cell[block.outcomes[i]] += weight
    if block.timings[i] >= 0:
        if owner.delay_counts == NULL:
            owner.use_delays(np.zeros((2, GROUPS, DELAY_BINS), np.float32))
        owner.delay_counts[block.timings[i]] += min(weight, 1e20)
    return 0


cdef inline void add_cell(double* cell, const double* other, int width, double factor) noexcept:
    cdef int i
    cell[<int>COUNT] += other[<int>COUNT] * factor
    cell[<int>LEAST] = fmin(cell[<int>LEAST], other[<int>LEAST])
    for i in range(OUTCOMES, width):
        cell[i] += other[i] * factor


@cython.final
cdef class Predictions:
    """`valued` of the `n` have a value. `decided` counts a multiclass stream's by their class."""

    def __cinit__(self, int limit, bint follows_labels=False):
        self.limit, self.width = max(limit, 2), FULL_WIDTH if follows_labels else OUTCOMES

    def __dealloc__(self):
        PyMem_RawFree(self.keys)
        PyMem_RawFree(self.cells)
        sum_clear(&self.total)

    cdef Py_ssize_t place(self, uint64_t key) noexcept:
        """That of the first cell whose key is not less."""
        cdef const uint64_t* at = self.keys
        cdef size_t left = self.count, half
        if not left:
            return 0
        while left > 1:
            half = left >> 1
            at = at + half if at[half - 1] < key else at
            left -= half
        return at - self.keys + <Py_ssize_t>(at[0] < key)

    cdef int reserve(self, int count) except -1:
        if count > self.room:
            count = max(count, min(2 * self.room + 4, self.limit + 1))
            self.keys = <uint64_t*>reallocate(self.keys, count * sizeof(uint64_t))
            self.cells = <double*>reallocate(self.cells, count * self.width * sizeof(double))
            self.room = count
        return 0

    cdef void coarsen(self, int shift) noexcept:
        """To that shift, and then until the cells are few enough."""
        cdef int i, kept, step, width = self.width
        while self.shift < shift or self.count > self.limit:
            step, kept = max(shift - self.shift, 1), 0
            for i in range(self.count):
                if kept and self.keys[kept - 1] == self.keys[i] >> step:
                    add_cell(self.cells + (kept - 1) * width, self.cells + i * width, width, 1)
                else:
                    self.keys[kept] = self.keys[i] >> step
                    memmove(self.cells + kept * width, self.cells + i * width, width * sizeof(double))
                    kept += 1
            self.count, self.shift = kept, self.shift + step

    cdef int open_cell(self, Py_ssize_t at, uint64_t key) except -1:
        self.reserve(self.count + 1)
        cdef double* cell = self.cells + at * self.width
        memmove(self.keys + at + 1, self.keys + at, (self.count - at) * sizeof(uint64_t))
        memmove(cell + self.width, cell, (self.count - at) * self.width * sizeof(double))
        memset(cell, 0, self.width * sizeof(double))
        self.keys[at], cell[<int>LEAST] = key, NAN
        self.count += 1
        return 0

    cdef int use_delays(self, delays) except -1:
        cdef float[:, :, ::1] view = delays
        self.delays, self.delay_counts = delays, &view[0, 0, 0]
        return 0

    cdef int add(self, const Block* block) except -1:
        cdef double* cell
        cdef uint16_t* hint
        cdef uint64_t key
        cdef int i
        for i in range(block.count):
            key = block.keys[i] >> self.shift
            hint = hint_of(self, key)
            while hint[0] >= self.count or self.keys[hint[0]] != key:
                hint[0] = self.place(key)
                if hint[0] == self.count or self.keys[hint[0]] != key:
                    self.open_cell(hint[0], key)
            cell = self.cells + hint[0] * self.width
            cell[<int>COUNT] += 1
            if not block.values[i] >= cell[<int>LEAST]:
                cell[<int>LEAST] = fmin(cell[<int>LEAST], block.values[i])
            if self.width == FULL_WIDTH:
                follow(self, cell, block, i)
            if self.count > self.limit:
                self.coarsen(0)
        self.n, self.valued = self.n + block.count, self.valued + block.valued
        self.positives += block.positives
        return 0

    cdef int relabel(self, const Block* block, double earlier) except -1:
        """Of one that follows labels."""
        cdef double* cell
        cdef uint16_t* hint
        cdef uint64_t key
        cdef int i, before
        for i in range(block.count):
            key = block.keys[i] >> self.shift
            hint = hint_of(self, key)
            if hint[0] >= self.count or self.keys[hint[0]] != key:
                hint[0] = self.place(key)
            cell = self.cells + hint[0] * FULL_WIDTH if hint[0] < self.count and self.keys[hint[0]] == key else NULL
            before = outcome_of(<int>block.decisions[i], earlier)
            if before >= 0 and cell != NULL:
                cell[before] -= 1 if block.weights == NULL else block.weights[i]
            follow(self, cell, block, i)
        return 0

    cdef int change_label(self, const Row* row, double earlier, double delay, Encoder encoder) except -1:
        cdef Block block
        cdef Rows rows = new_rows(1, None)
        rows.truth, rows.pred, rows.score, rows.weight = &row.truth, &row.pred, &row.score, &row.weight
        read_block(&block, rows, 0, &delay, encoder)
        return self.relabel(&block, earlier)

    @property
    def decided(self):
        tally = self.tally
        return dict(zip(tally[0], array("q", tally[1]))) if type(tally) is tuple else tally or {}

    cdef int count_classes(self, dict counts) except -1:
        cdef dict decided = self.decided
        self.tally = decided
        for label, count in counts.items():
            if len(decided) >= MAX_CLASSES and label not in decided:
                label = OTHER
            decided[label] = decided.get(label, 0) + count
        return 0

    cdef int pack(self) except -1:
        """For one that will seldom change: it then takes a fifth of the memory."""
        if type(self.tally) is dict:
            self.tally = tuple(self.tally), array("q", self.tally.values()).tobytes()
        return 0

    cpdef absorb(self, Predictions other, double factor=1):
        """Adds another's predictions. The `factor` is on their cells and delays alone."""
        if other is None or not other.n:
            return
        self.coarsen(other.shift)
        cdef int step = self.shift - other.shift, width = self.width
        cdef Py_ssize_t at = 0, i
        cdef uint64_t key
        for i in range(other.count):
            key = other.keys[i] >> step
            while at < self.count and self.keys[at] < key:
                at += 1
            if at == self.count or self.keys[at] != key:
                self.reserve(self.count + other.count - i if self.count == self.room else 0)
                self.open_cell(at, key)
            add_cell(self.cells + at * width, other.cells + i * other.width, min(width, other.width), factor)
        self.coarsen(0)
        self.n, self.valued = self.n + other.n, self.valued + other.valued
        self.positives += other.positives
        allocated(sum_merge(&self.total, &other.total))
        if other.tally is not None:
            self.count_classes(other.decided)
        if width == FULL_WIDTH and other.delays is not None:
            delays = other.delays * np.float32(factor)
            self.use_delays(delays if self.delays is None else delays + self.delays)

    @property
    def mean(self):
        cdef int low = min(self.total.low, 0)
        return sum_integer(&self.total, low) / (<object>self.valued << -32 * low) if self.valued else NAN

    def starts(self):
        """The key at which each cell starts."""
        cdef uint64_t[::1] starts = np.empty(self.count, np.uint64)
        cdef int i
        for i in range(self.count):
            starts[i] = self.keys[i] << self.shift
        return starts.base

    def table(self):
        """A row for each cell."""
        cdef double[:, ::1] table = np.empty((self.count, self.width))
        if self.count:
            memcpy(&table[0, 0], self.cells, self.count * self.width * sizeof(double))
        return table.base

    def dump(self):
        places = np.flatnonzero(0 if self.delays is None else self.delays).astype(np.uint16)
        return (
            self.valued, self.positives, self.shift, self.starts().tobytes(), self.table().tobytes(),
            dump_sum(&self.total), list(self.decided.items()),
            places.tobytes(), b"" if self.delays is None else self.delays.ravel()[places].tobytes(),
        )

    def load(self, state):
        """Fills an empty one."""
        valued, positives, shift, starts, cells, total, decided, places, delays = state
        require(0 <= shift < 64 and len(cells) == len(starts) * self.width, "its predictions are cut short")
        keys, table = np.frombuffer(starts, np.uint64) >> shift, np.frombuffer(cells).reshape(-1, self.width)
        places, delays, n = np.frombuffer(places, np.uint16), np.frombuffer(delays, np.float32), table[:, 0].sum()
        require(
            len(keys) <= self.limit and np.array_equal(keys, np.unique(keys)) and (table[:, 0] >= 1).all()
            and 0 <= min(valued, positives) <= max(valued, positives) <= n < 2**62
            and (abs(table[:, OUTCOMES:]) < 1e120).all() and all([count > 0 for _, count in decided])
            and len(places) == len(delays) and (places < 2 * GROUPS * DELAY_BINS).all() and (delays >= 0).all(),
            "its predictions are out of range",
        )
        self.reserve(len(keys))
        cdef bytes key_bytes = keys.tobytes(), cell_bytes = cells
        if len(keys):
            memcpy(self.keys, <char*>key_bytes, len(keys) * sizeof(uint64_t))
            memcpy(self.cells, <char*>cell_bytes, len(cells))
        self.count, self.shift, self.tally = len(keys), shift, dict(decided) or None
        self.pack()
        self.n, self.valued, self.positives = int(n), valued, positives
        load_sum(&self.total, total)
        if len(places):
            self.use_delays(np.zeros((2, GROUPS, DELAY_BINS), np.float32))
            self.delays.ravel()[places] = delays


def pooled(parts, int limit, bint follows_labels=False):
    cdef Predictions pool = Predictions(limit, follows_labels)
    for part in parts:
        pool.absorb(part)
    return pool


def tables(list parts, const uint64_t[::1] starts, int width):
    """Each part's cells, gathered into the ranges of keys that begin at `starts`. The first range
    takes any before it too. Only their counts, unless `width` is that of every part."""
    cdef double[:, :, ::1] out = np.zeros((len(parts), max(len(starts), 1), max(width, 1)))
    cdef Predictions part
    cdef Py_ssize_t row, at, i, column
    for row, part in enumerate(parts):
        at = 0
        for i in range(part.count):
            while at + 1 < starts.shape[0] and starts[at + 1] <= (2 * part.keys[i] + 1 << part.shift) >> 1:
                at += 1
            for column in range(min(width, part.width)):
                out[row, at, column] += part.cells[i * part.width + column]
    return out.base


def groups_of(const double[:] scores):
    return np.array([group_of(score) for score in scores], np.intp)


def divergence(const double[:] counts, const double[:] shares):
    """Jensen and Shannon's, in nats."""
    cdef double total = 0, result = 0, p, q
    cdef Py_ssize_t i, size = min(counts.shape[0], shares.shape[0])
    for i in range(size):
        total += counts[i]
    for i in range(size):
        p, q = counts[i] / total, shares[i]
        result += (p * log(2 * p / (p + q)) if p else 0) + (q * log(2 * q / (p + q)) if q else 0)
    return max(result / 2, 0.0)
