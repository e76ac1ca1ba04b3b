"""The state of a binary accumulator: four confusion cells, two loss sums and a histogram."""

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t

from .histogram cimport *
from .losses cimport SLIP, binary_brier, binary_log_loss, binary_losses, count_positives, is_probability
from .probabilities cimport *
from ..input.rows cimport Row, Rows
from .accumulator cimport Kernel
from .sums cimport *


cdef inline int cell_of(double truth, double pred) noexcept nogil:
    return 2 * (truth != 0) + (pred != 0)


cdef class BinaryKernel(Kernel):
    cdef Count cells[4]  # at 2 × truth + pred: tn, fp, fn, tp
    cdef Losses losses
    cdef Histogram histogram

    def __dealloc__(self):
        self.clear()

    def _empty(self):
        self.clear()

    cdef void clear(self) noexcept:
        cdef int cell
        for cell in range(4):
            count_clear(&self.cells[cell])
        losses_clear(&self.losses)
        histogram_clear(&self.histogram)

    cdef inline bint is_proper(self, const Row* row) noexcept nogil:
        return self._encoder.logits or is_probability(row.score)

    cdef inline int count(self, const Row* row, double weight) except -1 nogil:
        """Adds a row to the counts and sums, or takes it back if `weight` is negative."""
        allocated(count_add(&self.cells[cell_of(row.truth, row.pred)], weight))
        if isnan(row.score):
            return 0
        allocated(count_add(&self.losses.scored, weight))
        cdef bint logits = self._encoder.logits
        if self.is_proper(row):
            allocated(sum_add(&self.losses.log_loss, binary_log_loss(row.truth, row.score, logits), weight))
            allocated(sum_add(&self.losses.brier, binary_brier(row.truth, row.score, logits), weight))
        else:
            self.losses.improper += 1 if weight > 0 else -1
        return 0

    cdef int add_one(self, const Row* row) except -1 nogil:
        self.n += 1
        if row.weight == 0:
            return 0
        if row.weight == 1:
            self.count(row, 1)
        else:
            self.count(row, row.weight)
        if not isnan(row.score):
            self.histogram.limit = self._max_bins
            allocated(histogram_add(&self.histogram, row.score, row.truth != 0, row.weight))
        return 0

    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        if rows.score != NULL and not all_within(rows.score + start, n, -INFINITY, INFINITY):
            return False  # some have no score
        cdef const double* truth = rows.truth + start
        cdef const double* pred = rows.pred + start
        cdef const double* weights = rows.weight + start if rows.weight != NULL else NULL
        cdef double[BLOCK] log_loss, brier
        cdef double[4][BLOCK] by_cell
        cdef int64_t[4] counts
        cdef int i, cell, positives
        counts[0] = counts[1] = counts[2] = counts[3] = 0
        self.n += n
        if weights == NULL:
            count_positives(truth, pred, counts, n)
            positives = counts[0]
            self.cells[0].rows += n - counts[0] - counts[1] + counts[2]
            self.cells[1].rows += counts[1] - counts[2]
            self.cells[2].rows += counts[0] - counts[2]
            self.cells[3].rows += counts[2]
        else:
            for i in range(n):
                cell = cell_of(truth[i], pred[i])
                by_cell[cell][counts[cell]] = weights[i]
                counts[cell] += 1
            for cell in range(4):
                allocated(count_add_block(&self.cells[cell], by_cell[cell], counts[cell]))
            positives = counts[2] + counts[3]
        if rows.score == NULL:
            return True

        cdef const double* scores = rows.score + start
        allocated(count_add_block(&self.losses.scored, weights, n))
        binary_losses(truth, scores, self._encoder.logits, log_loss, brier, n)
        if not (self._encoder.logits or all_within(scores, n, -SLIP, 1 + SLIP)):
            for i in range(n):
                cell = is_probability(scores[i])
                log_loss[i] *= cell
                brier[i] *= cell
                self.losses.improper += 1 - cell
        allocated(sum_add_block(&self.losses.log_loss, log_loss, weights, n))
        allocated(sum_add_block(&self.losses.brier, brier, weights, n))
        self.histogram.limit = self._max_bins
        allocated(histogram_add_block(&self.histogram, scores, truth, weights, n, positives, False))
        return True

    cdef int64_t weighed_rows(self) noexcept:
        return self.cells[0].rows + self.cells[1].rows + self.cells[2].rows + self.cells[3].rows

    cdef bint holds(self, const Row* row) except -1:
        if row.weight == 0:
            return self.n > self.weighed_rows()
        if not count_holds(&self.cells[cell_of(row.truth, row.pred)], row.weight):
            return False
        if isnan(row.score):
            return self.weighed_rows() > self.losses.scored.rows
        return (
            (self.losses.scored.rows > self.losses.improper if self.is_proper(row) else self.losses.improper > 0)
            and count_holds(&self.losses.scored, row.weight)
            and histogram_holds(&self.histogram, row.score, row.truth != 0)
        )

    cdef int remove(self, const Row* row) except -1:
        self.n -= 1
        self.removed += 1
        if row.weight == 0:
            return 0
        self.count(row, -row.weight)
        if not self.losses.scored.rows:
            losses_clear(&self.losses)
            histogram_clear(&self.histogram)
        elif not isnan(row.score):
            allocated(histogram_remove(&self.histogram, row.score, row.truth != 0, row.weight))
        return 0

    cdef bint blurred(self) noexcept:
        return self.histogram.blurred

    cdef void begin_as_fine_as(self, Kernel other, bint first) noexcept:
        self.histogram.shift = min(64 if first else self.histogram.shift, (<BinaryKernel>other).histogram.shift)

    cdef int scale(self, double factor) except -1:
        cdef int cell
        for cell in range(4):
            allocated(count_scale(&self.cells[cell], factor))
        losses_scale(&self.losses, factor)
        return allocated(histogram_scale(&self.histogram, factor))

    cpdef _absorb(self, Kernel other):
        cdef BinaryKernel source = <BinaryKernel?>other
        cdef int cell
        self.n += source.n
        for cell in range(4):
            allocated(count_merge(&self.cells[cell], &source.cells[cell]))
        losses_merge(&self.losses, &source.losses)
        self.histogram.limit = self._max_bins
        allocated(histogram_merge(&self.histogram, &source.histogram))

    def _counts(self):
        """tn, fp, fn and tp as exact integers, in a unit that they share."""
        self._encoder.lock.wait()
        cdef int cell, low = 0
        for cell in range(4):
            low = lowest_limb(self.cells[cell].excesses, low)
        return (
            count_integer(&self.cells[0], low), count_integer(&self.cells[1], low),
            count_integer(&self.cells[2], low), count_integer(&self.cells[3], low),
        )

    def _weights(self, bint squared=False):
        """tn, fp, fn and tp as total weights, or as total squared weights."""
        self._encoder.lock.wait()
        return [weight_of(&self.cells[cell], squared) for cell in range(4)]

    def _log_loss(self):
        self._encoder.lock.wait()
        return mean_loss(&self.losses, &self.losses.log_loss)

    def _brier(self):
        self._encoder.lock.wait()
        return mean_loss(&self.losses, &self.losses.brier)

    def _bins(self):
        with self._encoder.lock:
            return read_bins(&self.histogram).base

    def _dump(self):
        cells = [dump_count(&self.cells[cell]) for cell in range(4)]
        return self.n, cells, dump_losses(&self.losses), dump_histogram(&self.histogram)

    def _load(self, state):
        n, cells, losses, histogram = state
        for cell in range(4):
            load_count(&self.cells[cell], cells[cell])
        load_losses(&self.losses, losses)
        self.histogram.limit = self._max_bins
        load_histogram(&self.histogram, histogram)
        scored = self.histogram.rows[0] + self.histogram.rows[1]
        require(
            scored == self.losses.scored.rows and scored <= sum([cell[0] for cell in cells]) <= n < 2**62,
            "its counts disagree",
        )
        self.n = n

    def __sizeof__(self):
        size = type(self).__basicsize__ + losses_size(&self.losses) + histogram_size(&self.histogram)
        return size + sum([count_size(&self.cells[cell]) for cell in range(4)])
