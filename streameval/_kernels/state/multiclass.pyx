"""The state of a multiclass accumulator: a confusion matrix, and a histogram for each class.

A class that a row does not name has probability 0, also in rows from before it was first seen.
Those scores are never stored: a class's histogram holds its other scores, and the rows that it
lacks are its bin at 0. So a row of five scores costs five updates, even among a thousand classes.

A monitor holds thousands of these, and sets `_many_class_bins` in each. Past `FEW_CLASSES`, its
histograms together have at most so many bins. With 0 it is `_lean`: it keeps no histogram, and does
not keep which class was taken for which.
"""

from cpython.mem cimport PyMem_RawFree
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..input.codebook cimport MAX_CODES, Codebook
from ..input.rows cimport Row, Rows, get_row
from .accumulator cimport FEWEST_IN_BLOCK, Kernel
from .class_histograms cimport Scored, add_score, add_scores
from .confusion cimport *
from .histogram cimport *
from .losses cimport is_probability, probability_of, surprise
from .probabilities cimport *
from .ranking cimport add_positive_losses, rank
from .sums cimport *
from .top cimport is_in_top

from heapq import heapreplace

import numpy as np

from ..input.codebook import TooManyClasses

FEW_CLASSES = 20
cdef int few_classes = FEW_CLASSES


cdef class MulticlassKernel(Kernel):
    cdef Confusion matrix
    cdef Scored* scored   # by code; NULL until a row has scores, and while it is lean
    cdef int fitted       # the number of classes that its histograms' limits allow for
    cdef int64_t weighed  # rows with a weight over 0
    cdef Losses losses

    def __dealloc__(self):
        self.clear()

    def _empty(self):
        self.clear()

    cdef void clear(self) noexcept:
        self.drop_histograms()
        confusion_clear(&self.matrix)
        losses_clear(&self.losses)
        self.weighed = self.fitted = 0

    cdef void drop_histograms(self) noexcept:
        cdef int code
        for code in range(self.ranked()):
            count_clear(&self.scored[code].own)
            histogram_clear(&self.scored[code].histogram)
        PyMem_RawFree(self.scored)
        self.scored = NULL

    cdef inline int ranked(self) noexcept:
        """How many classes have a histogram."""
        return 0 if self.scored == NULL else self.matrix.room

    @property
    def _lean(self):
        return self.matrix.has_no_cells

    cdef void become_lean(self) noexcept:
        self.drop_histograms()
        drop_cells(&self.matrix)
        self.memo = None

    cdef int bins_each(self) noexcept:
        cdef int bins = self._max_bins, classes = len(self._encoder.codebook.labels)
        if classes <= few_classes or self._many_class_bins < 0:
            return bins
        while bins > 16 and bins * classes > self._many_class_bins:
            bins //= 2
        return bins if self._many_class_bins else 0

    cdef int grow(self, bint scores=False) except -1:
        """Gives every class in the codebook a place, and with `scores` a histogram."""
        cdef int code, had = self.ranked(), room = max(len(self._encoder.codebook.labels), self.matrix.room)
        if (had or scores) and had < room and not self.matrix.has_no_cells:
            self.scored = <Scored*>extended(self.scored, had * sizeof(Scored), room * sizeof(Scored))
            for code in range(had, room):
                self.scored[code].histogram.limit = self._max_bins
            self.fitted = 0
        if room > self.matrix.room:
            self.matrix.classes = <Class*>extended(self.matrix.classes, self.matrix.room * sizeof(Class), room * sizeof(Class))
            self.matrix.room = room
        return 0

    cdef int catch_up(self) except -1:
        """Comes before anything but an addition."""
        confusion_settle(&self.matrix)
        return self.grow()

    cdef inline int make_room(self, bint scores) except -1:
        """Comes before rows are added."""
        if self.fitted == len(self._encoder.codebook.labels) and not (scores and self.scored == NULL):
            return 0
        cdef int code, bins = self.bins_each()
        if not bins:
            self.become_lean()
        self.grow(scores)
        for code in range(self.ranked()):
            allocated(histogram_lower_limit(&self.scored[code].histogram, bins))
        self.fitted = len(self._encoder.codebook.labels)
        return 0

    cdef inline bint is_proper(self, const Row* row) noexcept nogil:
        """The encoder passes no other row, but stored ones may be of any scores."""
        cdef int i, proper = True
        for i in range(0 if self._encoder.logits else row.entry_count):
            proper &= is_probability(row.entries[i].score)
        return proper

    cdef inline int count(self, const Row* row, double weight) except -1 nogil:
        """Adds a row to all but the histograms, or takes it back if `weight` is negative."""
        cdef int i, truth = <int>row.truth, step = 1 if weight > 0 else -1
        cdef double own = self._encoder.no_chance
        self.weighed += step
        confusion_add(&self.matrix, truth, <int>row.pred, weight)
        if isnan(row.score):
            return 0
        for i in range(row.entry_count):
            self.matrix.classes[row.entries[i].code].named += step
            own = row.entries[i].score if row.entries[i].code == truth else own
        if self.scored != NULL:
            allocated(count_add(&self.scored[truth].own, weight))
        allocated(count_add(&self.losses.scored, weight))
        if self._encoder.top_k and is_in_top(self._encoder, row):
            allocated(count_add(&self.losses.top, weight))
        if self.is_proper(row):
            own = probability_of(own, self._encoder.logits)
            return allocated(sum_add(&self.losses.log_loss, surprise(own), weight))
        self.losses.improper += step
        return 0

    cdef int add(self, const Row* row) except -1:
        self.make_room(not isnan(row.score))
        return self.add_one(row)

    cdef int add_one(self, const Row* row) except -1 nogil:
        cdef int i
        self.n += 1
        if row.weight > 0:
            self.count(row, row.weight)
            for i in range(row.entry_count if self.scored != NULL else 0):
                add_score(self.scored, row.entries[i], row.truth, row.weight, self._encoder.no_chance)
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        self.make_room(rows.score != NULL)
        return Kernel.add_run(self, rows, start, stop)

    cdef int add_rows(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        if rows.score == NULL or stop - start < FEWEST_IN_BLOCK:
            return Kernel.add_rows(self, rows, start, stop)
        cdef Row row
        cdef Py_ssize_t at
        self.n += stop - start
        for at in range(start, stop):
            get_row(rows, at, &row)
            if row.weight > 0:
                self.count(&row, row.weight)
        return 0 if self.scored == NULL or rows.extents == NULL else add_scores(self.scored, rows, start, stop, self._encoder.no_chance)

    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        if rows.weight != NULL or self.matrix.has_no_cells:
            return False
        confusion_add_block(&self.matrix, rows.truth + start, rows.pred + start, n)
        self.n += n
        self.weighed += n
        return True

    cdef bint holds(self, const Row* row) except -1:
        if row.weight == 0:
            return self.n > self.weighed
        self.catch_up()
        if not confusion_holds(&self.matrix, <int>row.truth, <int>row.pred, row.weight):
            return False
        if isnan(row.score):
            return self.weighed > self.losses.scored.rows
        if self._encoder.top_k and is_in_top(self._encoder, row) and not count_holds(&self.losses.top, row.weight):
            return False
        for entry in row.entries[:row.entry_count]:
            if not self.matrix.classes[entry.code].named or (
                self.scored != NULL and entry.score != self._encoder.no_chance
                and not histogram_holds(&self.scored[entry.code].histogram, entry.score, entry.code == row.truth)
            ):
                return False
        return count_holds(&self.losses.scored if self.scored == NULL else &self.scored[<int>row.truth].own, row.weight) and (
            self.losses.scored.rows > self.losses.improper if self.is_proper(row) else self.losses.improper > 0
        )

    cdef int remove(self, const Row* row) except -1:
        self.n -= 1
        self.removed += 1
        if row.weight == 0:
            return 0
        confusion_settle(&self.matrix)
        self.count(row, -row.weight)
        for entry in row.entries[:row.entry_count if self.scored != NULL else 0]:
            if not self.matrix.classes[entry.code].named:
                histogram_clear(&self.scored[entry.code].histogram)
            elif entry.score != self._encoder.no_chance:
                allocated(histogram_remove(&self.scored[entry.code].histogram, entry.score, entry.code == row.truth, row.weight))
        if not self.losses.scored.rows and not isnan(row.score):
            losses_clear(&self.losses)
            self.drop_histograms()
        return 0

    cdef bint blurred(self) noexcept:
        """Where bins are short anyway, finer ones are not worth counting every score again."""
        cdef int code
        for code in range(self.ranked() if self.bins_each() == self._max_bins else 0):
            if self.scored[code].histogram.blurred:
                return True
        return False

    cdef void begin_as_fine_as(self, Kernel other, bint first) noexcept:
        cdef MulticlassKernel theirs = <MulticlassKernel>other
        cdef int code
        for code in range(self.ranked() if theirs.bins_each() else 0):
            self.scored[code].histogram.shift = min(
                64 if first else self.scored[code].histogram.shift,
                theirs.scored[code].histogram.shift if code < theirs.ranked() else 0,
            )

    cdef int scale(self, double factor) except -1:
        cdef Py_ssize_t at
        self.catch_up()
        for at in range(confusion_counts(&self.matrix)):
            allocated(count_scale(confusion_count(&self.matrix, at), factor))
        for at in range(self.ranked()):
            allocated(count_scale(&self.scored[at].own, factor) | histogram_scale(&self.scored[at].histogram, factor))
        return losses_scale(&self.losses, factor)

    cpdef set _codes(self):
        cdef int code
        confusion_settle(&self.matrix)
        return {code for code in range(self.matrix.room) if mentions(self.matrix.classes + code)}

    cdef int find_codes(self, dict labels, int* codes) except -1:
        """Puts this accumulator's code for each label at its key."""
        cdef Codebook codebook = self._encoder.codebook
        try:
            for key, label in labels.items():
                codes[<int>key] = codebook.code("class", label)
        except TooManyClasses:
            self.free_codes()
            for key, label in labels.items():
                codes[<int>key] = codebook.code("class", label)
        return 0

    cpdef _absorb(self, Kernel other):
        cdef MulticlassKernel source = <MulticlassKernel?>other
        cdef int[MAX_CODES] codes
        cdef int code
        confusion_settle(&source.matrix)
        for code in range(source.matrix.room):
            codes[code] = code
        if source._encoder is not self._encoder:
            self.find_codes({code: source._encoder.codebook.labels[code] for code in source._codes()}, codes)
        if source.matrix.has_no_cells:
            self.become_lean()
        self.make_room(source.scored != NULL)
        for code in range(source.ranked() if self.scored != NULL else 0):
            if mentions(source.matrix.classes + code):
                allocated(count_merge(&self.scored[codes[code]].own, &source.scored[code].own))
                allocated(histogram_merge(&self.scored[codes[code]].histogram, &source.scored[code].histogram))
        confusion_merge(&self.matrix, &source.matrix, codes)
        self.n += source.n
        self.weighed += source.weighed
        losses_merge(&self.losses, &source.losses)

    def _classes(self):
        """The codes and the names of its classes, in order."""
        return self._once(_in_order)

    cdef list codes_in_order(self):
        self.catch_up()
        return self._classes()[0]

    def _margins(self):
        """For each class in order: the weight rightly predicted, the weight of its rows, and the
        weight predicted as it. Three lists of exact integers, in a unit that they share."""
        cdef list codes = self.codes_in_order(), hits = [], actual = [], predicted = []
        cdef int code, low = 0
        cdef Count* sizes
        for code in range(SIDES * self.matrix.room):
            low = lowest_limb(confusion_count(&self.matrix, code).excesses, low)
        for code in codes:
            sizes = self.matrix.classes[code].sizes
            hits.append(right := count_integer(sizes + HITS, low))
            actual.append(right + count_integer(sizes + MISSED, low))
            predicted.append(right + count_integer(sizes + MISTAKEN, low))
        return hits, actual, predicted

    def _sizes(self):
        """The weights of each class's hits, misses and false alarms; then their squared weights."""
        cdef list codes = self.codes_in_order()
        cdef double[:, :, ::1] out = np.empty((2, SIDES, len(codes)))
        cdef int at, code, side, squared
        for at, code in enumerate(codes):
            for side in range(SIDES):
                for squared in range(2):
                    out[squared, side, at] = weight_of(&self.matrix.classes[code].sizes[side], squared)
        return out.base

    def _weights(self, bint squared=False, shown=None):
        """The confusion matrix, of total weights or of total squared weights. Given the places of
        the classes to be `shown`, one more row and column have all the others."""
        cdef list codes = self.codes_in_order()
        cdef const int[::1] chosen = np.array(codes, np.intc)[slice(None) if shown is None else shown]
        cdef int i, j, size = chosen.shape[0]
        cdef double[:, ::1] out = np.zeros((size + (shown is not None),) * 2)
        cdef Count* count
        for i in range(size):
            for j in range(size if self.matrix.size else 0):
                count = &slot_of(&self.matrix, cell_key(chosen[i], chosen[j])).count
                out[i, j] = count.rows if count.excesses == NULL else weight_of(count, squared)
            out[i, i] = weight_of(&self.matrix.classes[chosen[i]].sizes[HITS], squared)
        if shown is not None:
            matrix, (hits, missed, mistaken) = out.base, self._sizes()[<int>squared]
            matrix[:size, size] = ((hits + missed)[shown] - matrix[:size].sum(axis=1)).clip(0)
            matrix[size, :size] = ((hits + mistaken)[shown] - matrix[:, :size].sum(axis=0)).clip(0)
            matrix[size, size] = max((hits + missed).sum() - matrix.sum(), 0)
        return out.base

    def _most_confused(self, int mistakes):
        """The places of the classes in so many of the heaviest mistakes."""
        cdef dict places = {code: at for at, code in enumerate(self.codes_in_order())}
        cdef list heaviest = [(0.0, 0)] * mistakes
        cdef double weight, least = 0
        for cell in self.matrix.cells[:self.matrix.size]:
            if (weight := cell.count.rows if cell.count.excesses == NULL else weight_of(&cell.count)) > least:
                heapreplace(heaviest, (weight, cell.key))
                least = heaviest[0][0]
        return {places[code] for _, key in heaviest if key for code in (truth_of(key), pred_of(key))}

    def _log_loss(self):
        self._encoder.lock.wait()
        return mean_loss(&self.losses, &self.losses.log_loss)

    def _top(self, bint squared=False):
        """The weights of the scored rows that are in the top k, and of them all."""
        self._encoder.lock.wait()
        return weight_of(&self.losses.top, squared), weight_of(&self.losses.scored, squared)

    cdef double[:, ::1] bins_of(self, int code, double[:, ::1] room):
        """One class against the rest, with its bin at 0 put in."""
        if not 0 <= code < self.ranked():
            return np.empty((4, 0))
        cdef Scored* state = self.scored + code
        cdef bint negative = self.losses.scored.rows - state.own.rows > state.histogram.rows[0]
        cdef bint positive = state.own.rows > state.histogram.rows[1]
        if not (positive or negative):
            return read_bins(&state.histogram, NULL, room)
        cdef int low = lowest_limb(state.own.excesses, lowest_limb(self.losses.scored.excesses, 0))
        others = (count_integer(&self.losses.scored, low) - count_integer(&state.own, low)) / ((<object>1) << -32 * low)
        cdef double[3] zero = [self._encoder.no_chance, others * negative, weight_of(&state.own) * positive]
        return read_bins(&state.histogram, zero, room)

    def _bins(self, int code):
        self.grow()
        return self.bins_of(code, None).base

    def _rank(self):
        """Each class's ranking; and the weighted totals of the rows' log losses and of their squares."""
        cdef list codes = self.codes_in_order(), rankings = []
        cdef double[:, ::1] bins, room = np.empty((4, self._max_bins + 1 if self.scored != NULL else 0))
        cdef double[2] losses = [0, 0]
        if self.scored == NULL:
            return [rank(room)] * len(codes), 0.0, 0.0
        for code in codes:
            bins = self.bins_of(code, room)
            rankings.append(rank(bins))
            add_positive_losses(bins, self._encoder.logits, losses)
        return rankings, losses[0], losses[1]

    def _dump(self):
        """A class's cells name their predictions by place. If it is lean, -1 and -2 stand for its
        misses and its false alarms."""
        cdef list codes = self.codes_in_order(), classes = []
        cdef dict places = {code: at for at, code in enumerate(codes)}, cells = {code: [] for code in codes}
        cdef Scored unscored
        cdef Scored* state
        cdef Class* each
        cdef int side
        memset(&unscored, 0, sizeof(Scored))
        for cell in self.matrix.cells[:self.matrix.size]:
            if cell.count.rows:
                cells[truth_of(cell.key)].append((places[pred_of(cell.key)], dump_count(&cell.count)))
        for code in codes:
            each, state = self.matrix.classes + <int>code, &unscored if self.scored == NULL else self.scored + <int>code
            for side in range(SIDES if self.matrix.has_no_cells else 1):
                if each.sizes[side].rows:
                    cells[code].append((-side or places[code], dump_count(&each.sizes[side])))
            classes.append((
                self._encoder.codebook.labels[code], mentions(each), sorted(cells[code]), dump_count(&state.own),
                dump_histogram(&state.histogram),
            ))
        return self.n, classes, dump_losses(&self.losses), self._lean, dump_count(&self.losses.top)

    def _load(self, state):
        n, classes, losses, lean, top = state
        cdef int[MAX_CODES] codes
        cdef int at, size = len(classes)
        cdef Count* count
        cdef Class* each
        require(size <= MAX_CODES, "it has too many classes")
        self.find_codes({at: classes[at][0] for at in range(size)}, codes)
        require(len({codes[at] for at in range(size)}) == size, "it names a class twice")
        load_losses(&self.losses, losses)
        load_count(&self.losses.top, top)
        self.matrix.has_no_cells, self.memo = lean, None
        self.grow(self.losses.scored.rows > 0)
        weighed = mistaken = scored_rows = 0
        for at, (_, _, cells, own, histogram) in enumerate(classes):
            each = self.matrix.classes + codes[at]
            require(len(dict(cells)) == len(cells), "its counts disagree")
            for pred, stored in cells:
                require(pred == at or (pred in (-1, -2) if lean else 0 <= pred < size), "a cell has no class")
                weighed += stored[0] * (pred != -2)
                mistaken += stored[0] * ((pred == -2) - (pred == -1))
                require(weighed < 2**62 > mistaken, "a count is out of range")
                if lean or pred == at:
                    load_count(&each.sizes[<int>max(-pred, 0)], stored)
                    continue
                count = &cell_of(&self.matrix, cell_key(codes[at], codes[<int>pred])).count
                load_count(count, stored)
                allocated(count_merge(&each.sizes[MISSED], count))
                allocated(count_merge(&self.matrix.classes[codes[<int>pred]].sizes[MISTAKEN], count))
            if self.scored != NULL:
                load_count(&self.scored[codes[at]].own, own)
                load_histogram(&self.scored[codes[at]].histogram, histogram)
            scored_rows += own[0]
        for at, (_, mentioned, _, own, _) in enumerate(classes):
            each = self.matrix.classes + codes[at]
            negatives, positives = self.scored[codes[at]].histogram.rows if self.scored != NULL else [0, 0]
            require(
                mentions(each) + negatives + positives <= mentioned < 2**62
                and positives <= own[0] and negatives <= self.losses.scored.rows - own[0],
                "its counts disagree",
            )
            each.named = mentioned - mentions(each)
        require(
            scored_rows == (0 if lean else self.losses.scored.rows) and not mistaken
            and top[0] <= self.losses.scored.rows <= weighed <= n < 2**62,
            "its counts disagree",
        )
        self.n, self.weighed = n, weighed

    def __sizeof__(self):
        cdef size_t size = losses_size(&self.losses) + self.matrix.room * sizeof(Class) + self.matrix.size * sizeof(Cell)
        cdef Py_ssize_t at
        for at in range(confusion_counts(&self.matrix)):
            size += count_size(confusion_count(&self.matrix, at))
        for at in range(self.ranked()):
            size += sizeof(Scored) + count_size(&self.scored[at].own) + histogram_size(&self.scored[at].histogram)
        return type(self).__basicsize__ + size


def _in_order(MulticlassKernel kernel):
    return kernel._encoder.codebook.in_order(kernel._codes())
