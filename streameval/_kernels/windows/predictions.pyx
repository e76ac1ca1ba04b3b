"""All the predictions of a slice of time, whether or not they have labels.

Their values lie in up to `limit` cells on the grid of histogram.h, which only ever gets coarser, so
the cells do not depend on the order of the rows. A cell has its count and its least value. In one
that `follows_labels` it also has, for each decision, the weight of the negatives, the positives and
those without a label; and `delays` has the weight of the labels by class, score group and delay.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN, fmin, isnan, log
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memmove, memset

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport is_ignored, reallocate
from ..state.histogram cimport score_key
from ..state.losses cimport probability_of
from ..state.sums cimport *
from .runs cimport MADE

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
    cdef int step, group = 0
    for step in (8, 4, 2, 1):
        group += step * <int>(score >= group_edges[group + step - 1])
    return group


cdef inline int delay_bin(double delay) noexcept:
    """A quarter of a doubling each, read off the bits of its fourth power."""
    cdef double power = (8 * delay) * (8 * delay) * ((8 * delay) * (8 * delay))
    cdef uint64_t bits
    memcpy(&bits, &power, sizeof(bits))
    return min(<int>(bits >> 52) - 1022, DELAY_BINS - 1) if 8 * delay > 1 else 0


cdef Prediction prediction_of(const Row* row, double delay, Encoder encoder) noexcept:
    """Without a value its key is its decision, which is under that of any value."""
    cdef double value = row.pred if encoder.codebook is None else row.score
    cdef int decision = encoder.is_binary & (row.pred != 0), timing = -1
    cdef uint64_t key = decision if isnan(value) else score_key(value)
    if encoder.logits and not isnan(value):
        value = probability_of(value, True)
    if encoder.is_binary and not (isnan(delay + row.truth) or is_ignored(row.truth)):
        timing = (<int>row.truth * GROUPS + group_of(value)) * DELAY_BINS + delay_bin(delay)
    return Prediction(key, value, row.weight, row.truth, decision, timing)


cdef int add_predictions(list targets, const Run* run, Encoder encoder, list names) except -1:
    """Gives each target a run of new predictions, or of the first labels of earlier ones."""
    cdef Prediction[BLOCK] block
    cdef Predictions target
    cdef int i, start = 0, count
    while count := min(run.count - start, <int>BLOCK):
        for i in range(count):
            block[i] = prediction_of(run.rows + run.places[start + i], run.notes[run.places[start + i]], encoder)
        for target in targets:
            if run.what & MADE:
                target.add(block, count)
            for i in range(0 if run.what & MADE else count):
                target.relabel(block + i, NAN)
        start += count
    if names is not None and run.what & MADE:
        counts = counts_by_name(run, names)
        for target in targets:
            target.count_classes(counts)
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


cdef inline void weigh(double* cell, const Prediction* prediction, double truth, int sign) noexcept:
    if not is_ignored(truth):
        cell[OUTCOMES + 3 * prediction.decision + (UNLABELLED if isnan(truth) else <int>truth)] += sign * prediction.weight


cdef inline Py_ssize_t hinted_place(Predictions owner, uint64_t key) noexcept:
    cdef uint16_t* hint = &hints[(key + (<size_t><void*>owner >> 4) * 1021) % HINTS]
    if hint[0] >= owner.count or owner.keys[hint[0]] != key:
        hint[0] = owner.place(key)
    return hint[0]


cdef inline int time_label(Predictions owner, const Prediction* prediction) except -1:
    if prediction.timing >= 0:
        if owner.delay_counts == NULL:
            owner.use_delays(np.zeros((2, GROUPS, DELAY_BINS), np.float32))
        owner.delay_counts[prediction.timing] += min(prediction.weight, 1e20)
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

    cdef int add(self, const Prediction* predictions, int count) except -1:
        """At most a block of them."""
        cdef double[BLOCK] values
        cdef const Prediction* each
        cdef double* cell
        cdef Py_ssize_t at
        cdef int i, valued = 0, positives = 0
        for i in range(count):
            each = predictions + i
            at = hinted_place(self, each.key >> self.shift)
            if at == self.count or self.keys[at] != each.key >> self.shift:
                self.open_cell(at, each.key >> self.shift)
            cell = self.cells + at * self.width
            cell[<int>COUNT] += 1
            if not isnan(each.value):
                cell[<int>LEAST] = cell[<int>LEAST] if cell[<int>LEAST] < each.value else each.value
                values[valued] = each.value
                valued += 1
            positives += each.decision
            if self.width == FULL_WIDTH:
                weigh(cell, each, each.truth, 1)
                time_label(self, each)
            if self.count > self.limit:
                self.coarsen(0)
        self.n, self.valued, self.positives = self.n + count, self.valued + valued, self.positives + positives
        return allocated(sum_add(&self.total, values[0], 1) if valued == 1 else sum_add_block(&self.total, values, NULL, valued))

    cdef int relabel(self, const Prediction* prediction, double earlier) except -1:
        if self.width != FULL_WIDTH:
            return 0
        cdef Py_ssize_t at = hinted_place(self, prediction.key >> self.shift)
        if at < self.count and self.keys[at] == prediction.key >> self.shift:
            weigh(self.cells + at * FULL_WIDTH, prediction, earlier, -1)
            weigh(self.cells + at * FULL_WIDTH, prediction, prediction.truth, 1)
        return time_label(self, prediction)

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
