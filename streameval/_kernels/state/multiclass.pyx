"""The state of a multiclass accumulator: sparse confusion rows, and a histogram for each class.

A class that a row does not name has probability 0, also in rows from before it was first seen.
Those scores are never stored: a class's histogram holds its other scores, and the rows that it
lacks are its bin at 0. So a row of five scores costs five updates, even among a thousand classes.
"""

from cpython.mem cimport PyMem_RawFree
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memset

from .dense cimport FEW, count_pairs
from .one_class cimport *
from ..input.codebook cimport MAX_CLASSES, Codebook
from .histogram cimport *
from .losses cimport is_probability, probability_of, surprise
from .probabilities cimport *
from ..input.rows cimport Entry, Row, Rows, get_row, reallocate
from .accumulator cimport Kernel
from .sums cimport *
from .top cimport is_in_top

import numpy as np

from ..input.codebook import TooManyClasses
from ..input.errors import Refused


cdef class MulticlassKernel(Kernel):
    cdef Class* by_code
    cdef int room
    cdef int64_t weighed  # rows with a weight over 0
    cdef Losses losses
    cdef readonly bint _unranked  # it has rows whose scores are in no histogram

    def __dealloc__(self):
        self.clear()

    def _empty(self):
        self.clear()

    cdef void clear(self) noexcept:
        cdef int code
        for code in range(self.room):
            class_clear(self.by_code + code)
        PyMem_RawFree(self.by_code)
        losses_clear(&self.losses)
        self.by_code, self.room, self.weighed, self._unranked = NULL, 0, 0, False

    cdef inline int make_room(self) except -1:
        """Comes before rows are added."""
        self.grow()
        return self.stop_ranking() if 0 < self._most_ranked < self.room and not self._unranked else 0

    cdef inline int grow(self) except -1:
        """Gives every class in the codebook a place."""
        cdef int code, room = len(self._encoder.codebook.labels)
        if room > self.room:
            self.by_code = <Class*>reallocate(self.by_code, room * sizeof(Class))
            memset(self.by_code + self.room, 0, (room - self.room) * sizeof(Class))
            for code in range(self.room, room):
                self.by_code[code].histogram.limit = self._max_bins
            self.room = room
        return 0

    cdef int stop_ranking(self) except -1:
        cdef int code
        self._unranked, self.memo = True, None
        for code in range(self.room):
            histogram_clear(&self.by_code[code].histogram)
        return 0

    cdef inline bint is_proper(self, const Row* row) noexcept nogil:
        """The encoder passes no other row, but stored ones may be of any scores."""
        cdef int i
        for i in range(0 if self._encoder.logits else row.entry_count):
            if not is_probability(row.entries[i].score):
                return False
        return True

    cdef inline int count(self, const Row* row, double weight) except -1 nogil:
        """Adds a row to all but the histograms, or takes it back if `weight` is negative."""
        cdef int i, truth = <int>row.truth, step = 1 if weight > 0 else -1
        cdef double own = self._encoder.no_chance
        cdef Entry entry
        self.weighed += step
        self.by_code[truth].mentions += step
        self.by_code[<int>row.pred].mentions += step
        allocated(count_add(cell_of(self.by_code + truth, <int>row.pred), weight))
        if isnan(row.score):
            return 0
        for i in range(row.entry_count):
            entry = row.entries[i]
            self.by_code[entry.code].mentions += step
            own = entry.score if entry.code == truth else own
        allocated(count_add(&self.by_code[truth].scored, weight))
        allocated(count_add(&self.losses.scored, weight))
        if self._encoder.top_k and is_in_top(self._encoder, row):
            allocated(count_add(&self.losses.top, weight))
        if self.is_proper(row):
            own = probability_of(own, self._encoder.logits)
            return allocated(sum_add(&self.losses.log_loss, surprise(own), weight))
        self.losses.improper += step
        return 0

    cdef inline int rank(self, Entry entry, double truth, double weight) except -1 nogil:
        if self._unranked or entry.score == self._encoder.no_chance:
            return 0
        return allocated(histogram_add(&self.by_code[entry.code].histogram, entry.score, entry.code == truth, weight))

    cdef int add(self, const Row* row) except -1:
        cdef int i
        self.n += 1
        self.make_room()
        if row.weight:
            self.count(row, row.weight)
            for i in range(row.entry_count):
                self.rank(row.entries[i], row.truth, row.weight)
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        self.make_room()
        return Kernel.add_run(self, rows, start, stop)

    cdef int add_rows(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Row row
        cdef Py_ssize_t at
        cdef int i, fewest = MAX_CLASSES
        self.n += stop - start
        for at in range(start, stop):
            get_row(rows, at, &row)
            fewest = min(fewest, row.entry_count)
            if row.weight:
                self.count(&row, row.weight)
        if rows.offsets == NULL or self._unranked:
            return 0
        # Rows mostly list their classes in one order, so this fills one histogram at a time,
        # which then stays in the cache.
        for i in range(fewest):
            for at in range(start, stop):
                row.weight = rows.weight[at] if rows.weight != NULL else 1
                if row.weight > 0:
                    self.rank(rows.entries[rows.offsets[at] + i], rows.truth[at], row.weight)
        for at in range(start, stop):
            get_row(rows, at, &row)
            for i in range(fewest, row.entry_count if row.weight > 0 else 0):
                self.rank(row.entries[i], row.truth, row.weight)
        return 0

    cdef bint add_arrays(self, y_true, y_pred) except -1:
        """Counts small integers into a dense matrix, and looks up each class once rather than in
        every row."""
        if y_true.dtype.kind not in "iu" or y_pred.dtype.kind not in "iu":
            return False
        cdef const int64_t[::1] truths = np.require(y_true, np.int64, ["C", "A"])
        cdef const int64_t[::1] preds = np.require(y_pred, np.int64, ["C", "A"])
        cdef int64_t[FEW][FEW] counts
        cdef int[FEW] codes
        cdef int64_t truth, pred, bits
        with nogil:
            bits = count_pairs(&truths[0], &preds[0], truths.shape[0], counts)
        if not 0 <= bits < FEW:
            return False
        with self._encoder.lock:
            try:
                for truth in range(bits + 1):
                    for pred in range(bits + 1):
                        if counts[truth][pred]:
                            codes[truth] = self._encoder.codebook.code_of_number("y_true", truth)
                            codes[pred] = self._encoder.codebook.code_of_number("y_pred", pred)
            except Refused:
                return False
            self.make_room()
            for truth in range(bits + 1):
                for pred in range(bits + 1):
                    if counts[truth][pred]:
                        cell_of(self.by_code + codes[truth], codes[pred]).rows += counts[truth][pred]
                        self.by_code[codes[truth]].mentions += counts[truth][pred]
                        self.by_code[codes[pred]].mentions += counts[truth][pred]
            self.n += truths.shape[0]
            self.weighed += truths.shape[0]
        return True

    cdef bint holds(self, const Row* row) except -1:
        if row.weight == 0:
            return self.n > self.weighed
        self.grow()
        cdef Class* truth = self.by_code + <int>row.truth
        cdef int i, at = cell_place(truth, <int>row.pred)
        if at == truth.cell_count or truth.cells[at].pred != row.pred:
            return False
        if not count_holds(&truth.cells[at].count, row.weight):
            return False
        if isnan(row.score):
            return self.weighed > self.losses.scored.rows
        if self._encoder.top_k and is_in_top(self._encoder, row) and not count_holds(&self.losses.top, row.weight):
            return False
        cdef Entry entry
        for i in range(row.entry_count):
            entry = row.entries[i]
            if self.by_code[entry.code].mentions <= (entry.code == row.truth) + (entry.code == row.pred):
                return False
            if not self._unranked and entry.score != self._encoder.no_chance and not histogram_holds(
                &self.by_code[entry.code].histogram, entry.score, entry.code == row.truth
            ):
                return False
        return count_holds(&truth.scored, row.weight) and (
            self.losses.scored.rows > self.losses.improper if self.is_proper(row) else self.losses.improper > 0
        )

    cdef int remove(self, const Row* row) except -1:
        self.n -= 1
        self.removed += 1
        if row.weight == 0:
            return 0
        self.count(row, -row.weight)
        cdef Entry entry
        cdef int i
        for i in range(row.entry_count):
            entry = row.entries[i]
            if not self.by_code[entry.code].mentions:
                class_clear(self.by_code + entry.code)
            elif not self._unranked and entry.score != self._encoder.no_chance:
                allocated(histogram_remove(
                    &self.by_code[entry.code].histogram, entry.score, entry.code == row.truth, row.weight
                ))
        if not self.losses.scored.rows and not isnan(row.score):
            losses_clear(&self.losses)
            for i in range(self.room):
                histogram_clear(&self.by_code[i].histogram)
        return 0

    cdef bint blurred(self) noexcept:
        cdef int code
        for code in range(self.room):
            if self.by_code[code].histogram.blurred:
                return True
        return False

    cdef int scale(self, double factor) except -1:
        cdef int code
        for code in range(self.room):
            class_scale(self.by_code + code, factor)
        return losses_scale(&self.losses, factor)

    cpdef set _codes(self):
        return {code for code in range(self.room) if self.by_code[code].mentions}

    cdef dict codes_for(self, dict labels):
        """Maps the keys of `labels` to this accumulator's codes for their values."""
        cdef Codebook codebook = self._encoder.codebook
        try:
            codes = {key: codebook.code("class", label) for key, label in labels.items()}
        except TooManyClasses:
            self.free_codes()
            codes = {key: codebook.code("class", label) for key, label in labels.items()}
        self.grow()
        return codes

    cpdef _absorb(self, Kernel other):
        cdef MulticlassKernel source = <MulticlassKernel?>other
        labels = source._encoder.codebook.labels
        cdef dict codes = self.codes_for({code: labels[code] for code in source._codes()})
        cdef int theirs, ours
        for theirs, ours in codes.items():
            class_merge(self.by_code + ours, source.by_code + theirs, codes)
        if source._unranked or self._unranked:
            self.stop_ranking()
        self.n += source.n
        self.weighed += source.weighed
        losses_merge(&self.losses, &source.losses)

    def _classes(self):
        """The codes and the names of its classes, in order."""
        with self._encoder.lock:
            self.grow()
            return self._encoder.codebook.in_order(self._codes())

    def _margins(self):
        """For each class in order: the weight rightly predicted, the weight of its rows, and the
        weight predicted as it. Three lists of exact integers, in a unit that they share."""
        codes = self._classes()[0]
        cdef int code, i, low = 0
        cdef Cell* cell
        for code in codes:
            for i in range(self.by_code[code].cell_count):
                low = lowest_limb(&self.by_code[code].cells[i].count.excess, low)
        cdef list hits = [0] * self.room, actual = [0] * self.room, predicted = [0] * self.room
        for code in codes:
            for i in range(self.by_code[code].cell_count):
                cell = self.by_code[code].cells + i
                weight = count_integer(&cell.count, low)
                actual[code] += weight
                predicted[cell.pred] += weight
                if cell.pred == code:
                    hits[code] = weight
        return tuple([[margin[code] for code in codes] for margin in (hits, actual, predicted)])

    def _weights(self, bint squared=False):
        """The confusion matrix, of total weights or of total squared weights."""
        codes = self._classes()[0]
        place = {code: at for at, code in enumerate(codes)}
        matrix = np.zeros((len(codes), len(codes)))
        cdef double[:, ::1] out = matrix
        cdef int code, i
        cdef Cell* cell
        for code in codes:
            for i in range(self.by_code[code].cell_count):
                cell = self.by_code[code].cells + i
                if cell.count.rows:
                    out[<int>place[code], <int>place[cell.pred]] = weight_of(&cell.count, squared)
        return matrix

    def _log_loss(self):
        self._encoder.lock.wait()
        return mean_loss(&self.losses, &self.losses.log_loss)

    def _top(self, bint squared=False):
        """The weights of the scored rows that are in the top k, and of them all."""
        self._encoder.lock.wait()
        return weight_of(&self.losses.top, squared), weight_of(&self.losses.scored, squared)

    def _bins(self, int code):
        """One class against the rest, with its bin at 0 put in."""
        if not 0 <= code < self.room:
            raise IndexError(code)
        cdef Class* state = self.by_code + code
        bins = read_bins(&state.histogram)
        negatives, positives = state.histogram.rows
        cdef bint positive = state.scored.rows > positives
        cdef bint negative = self.losses.scored.rows - state.scored.rows > negatives
        if self._unranked or not (positive or negative):
            return bins
        cdef int low = lowest_limb(&state.scored.excess, lowest_limb(&self.losses.scored.excess, 0))
        own = count_integer(&state.scored, low)
        others, unit = count_integer(&self.losses.scored, low) - own, (<object>1) << -32 * low
        zero = [
            self._encoder.no_chance,
            self._encoder.no_chance,
            max(others / unit - bins[2].sum(), 0.0) if negative else 0.0,
            max(own / unit - bins[3].sum(), 0.0) if positive else 0.0,
        ]
        at = bins[0].searchsorted(self._encoder.no_chance)
        return np.concatenate([bins[:, :at], np.array(zero)[:, None], bins[:, at:]], axis=1)

    def _dump(self):
        codes = self._classes()[0]
        place = {code: at for at, code in enumerate(codes)}
        labels = self._encoder.codebook.labels
        classes = [dump_class(self.by_code + <int>code, labels[code], place) for code in codes]
        return self.n, classes, dump_losses(&self.losses), self._unranked, dump_count(&self.losses.top)

    def _load(self, state):
        n, classes, losses, unranked, top = state
        cdef dict codes = self.codes_for({at: stored[0] for at, stored in enumerate(classes)})
        require(len(set(codes.values())) == len(classes), "it names a class twice")
        load_losses(&self.losses, losses)
        load_count(&self.losses.top, top)
        cdef Class* ours
        weighed = scored_rows = 0
        least_mentions = [0] * len(classes)
        for at, (_, mentions, cells, scored, histogram) in enumerate(classes):
            ours = self.by_code + <int>codes[at]
            require(0 <= mentions < 2**62 and len(dict(cells)) == len(cells), "its counts disagree")
            ours.mentions = mentions
            for pred, count in cells:
                require(pred in codes, "a cell has no class")
                load_count(cell_of(ours, codes[pred]), count)
                weighed += count[0]
                least_mentions[at] += count[0]
                least_mentions[pred] += count[0]
            load_count(&ours.scored, scored)
            load_histogram(&ours.histogram, histogram)
            negatives, positives = ours.histogram.rows
            least_mentions[at] += negatives + positives
            scored_rows += ours.scored.rows
            require(
                positives <= ours.scored.rows and negatives <= self.losses.scored.rows - ours.scored.rows,
                "its counts disagree",
            )
        require(
            scored_rows == self.losses.scored.rows and top[0] <= scored_rows <= weighed <= n < 2**62
            and all([stored[1] >= least for stored, least in zip(classes, least_mentions)]),
            "its counts disagree",
        )
        self.n, self.weighed = n, weighed
        if unranked or self._unranked:
            self.stop_ranking()

    def __sizeof__(self):
        size = type(self).__basicsize__ + losses_size(&self.losses)
        return size + sum([class_size(self.by_code + <int>code) for code in range(self.room)])
