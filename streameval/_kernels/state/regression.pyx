"""The state of a regression accumulator: exact weighted sums over targets and errors, and the
bins of the errors' sizes.

The error is `y_pred - y_true`, rounded once. Squares are exact, so a variance can be taken as
the mean square less the squared mean: for targets 1e9 ± 1 the two agree in 18 digits, and their
difference is still exactly 1.

Rows that were stored in format version 1 have no bins, and only the first seven sums. They are
kept apart, in `_older`, so that everything else here is of the same rows.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_RawFree
from libc.math cimport INFINITY, fabs, isinf, isnan
from libc.stdint cimport int64_t

from ..input.rows cimport Row, Rows, reallocate
from .accumulator cimport Kernel
from .regression_terms cimport *
from .sums cimport *


cpdef enum Total:
    TARGET
    TARGET_SQUARED
    ERROR
    ERROR_SQUARED
    ERROR_FOURTH
    ABSOLUTE
    RELATIVE
    TARGET_SIZE
    TARGET_CUBED
    TARGET_FOURTH
    RELATIVE_SQUARED
    ERROR_BY_TARGET
    WEIGHED_SQUARED  # the squares of weight × error


cdef enum:
    OLDER_TOTALS = 7
    # Single rows are gathered into blocks of this many, once a few have come unread.
    GATHERED = 128
    UNREAD = 16

cdef bytes NO_DIGITS = bytes(sizeof(Digits))


cdef class RegressionKernel(Kernel):
    cdef Count weighed       # rows with a weight over 0
    cdef Count nonzero       # of those, rows whose target is not 0
    cdef int64_t overflowed  # of those, rows whose relative error is past every double
    cdef Sum sums[TOTALS]
    cdef ErrorBins bins
    cdef RegressionKernel _older           # None unless it has a row with a weight; `n` counts its rows too
    cdef int64_t first_newer               # a monitor's serial number at the upgrade, or 0
    cdef double* gathered                  # targets, predictions and weights, only in `n` until `catch_up`
    cdef int gathered_count, unread

    def __dealloc__(self):
        PyMem_RawFree(self.gathered)
        self.clear()

    def _empty(self):
        self.gathered_count, self.first_newer, self._older = 0, 0, None
        self.clear()

    cdef void clear(self) noexcept:
        count_clear(&self.weighed)
        count_clear(&self.nonzero)
        self.overflowed = 0
        self.clear_from(0)

    cdef void clear_from(self, int first) noexcept:
        cdef int i
        bins_clear(&self.bins)
        for i in range(first, TOTALS):
            sum_clear(&self.sums[i])

    cdef inline int count(self, const Row* row, double weight) except -1 nogil:
        """Adds a row, or takes it back if `weight` is negative."""
        cdef double error = row.pred - row.truth, relative = relative_error(row.truth, error)
        cdef int status = count_add(&self.weighed, weight) | bins_add(&self.bins, error, weight)
        if row.truth != 0:
            status |= count_add(&self.nonzero, weight)
        if isinf(relative):
            self.overflowed += 1 if weight > 0 else -1
            relative = 0
        return allocated(status | add_terms_of_row(self.sums, row.truth, error, relative, weight))

    cdef int add_one(self, const Row* row) except -1 nogil:
        if self.gathered == NULL and self.unread == UNREAD:
            self.gathered = <double*>reallocate(NULL, 3 * GATHERED * sizeof(double))
        self.n += 1
        if not row.weight:
            return 0
        if self.gathered == NULL:
            self.unread += 1
            return self.count(row, 1) if row.weight == 1 else self.count(row, row.weight)
        cdef double* at = self.gathered + self.gathered_count
        at[0], at[GATHERED], at[2 * GATHERED] = row.truth, row.pred, row.weight
        self.gathered_count += 1
        return self.count_gathered() if self.gathered_count == GATHERED else 0

    cdef int count_gathered(self) except -1 nogil:
        cdef Row row
        cdef int i, n = self.gathered_count
        cdef double* weights = self.gathered + 2 * GATHERED
        self.gathered_count = 0
        if n < UNREAD or not self.count_block(
            self.gathered, self.gathered + GATHERED, NULL if all_within(weights, n, 1, 1) else weights, n
        ):
            for i in range(n):
                row.truth, row.pred = self.gathered[i], self.gathered[GATHERED + i]
                self.count(&row, weights[i])
        return 0

    cdef int catch_up(self) except -1:
        """Comes before anything but an addition."""
        self._encoder.lock.wait()
        self.unread = 0
        if self.gathered != NULL:
            self.count_gathered()
            PyMem_RawFree(self.gathered)
            self.gathered = NULL
        return 0

    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        cdef const double* weights = rows.weight + start if rows.weight != NULL else NULL
        if 2 * n <= GATHERED or not self.count_block(rows.truth + start, rows.pred + start, weights, n):
            return False
        self.n += n
        return True

    cdef bint count_block(self, const double* truth, const double* pred, const double* weights, int n) except -1 nogil:
        cdef double[BLOCK] kept
        cdef int i, kept_count = 0, zeros = 0
        if not allocated(add_terms_of_block(self.sums, &self.bins, truth, pred, weights, n, &zeros)):
            return False
        allocated(count_add_block(&self.weighed, weights, n))
        if weights != NULL and zeros:
            for i in range(n):
                kept[kept_count] = weights[i]
                kept_count += truth[i] != 0
            weights = kept
        allocated(count_add_block(&self.nonzero, weights, n - zeros))
        return True

    cdef bint sums_hold(self, const Row* row) except -1:
        """Whether the sums without this row could be those of the other rows."""
        cdef double weight, error = row.pred - row.truth
        cdef int[3] signs
        cdef int i, status = 0
        for i in range(2):
            # Taken out to look, then put back; both are exact.
            weight = row.weight if i else -row.weight
            status |= sum_add(&self.sums[<int>ABSOLUTE], fabs(error), weight)
            status |= sum_add_square(&self.sums[<int>ERROR_SQUARED], error, weight)
            status |= sum_add_square(&self.sums[<int>TARGET_SQUARED], row.truth, weight)
            if not i:
                signs[0] = sum_sign(&self.sums[<int>ABSOLUTE])
                signs[1] = sum_sign(&self.sums[<int>ERROR_SQUARED])
                signs[2] = sum_sign(&self.sums[<int>TARGET_SQUARED])
        allocated(status)
        if self.weighed.rows == 1:
            return signs[0] == signs[1] == signs[2] == 0
        return signs[0] == signs[1] and signs[0] >= 0 and signs[2] >= 0

    cdef bint totals_hold(self, const Row* row) except -1:
        if not (count_holds(&self.weighed, row.weight) and self.sums_hold(row)):
            return False
        if row.truth == 0:
            return self.weighed.rows > self.nonzero.rows
        if isinf(relative_error(row.truth, row.pred - row.truth)) and not self.overflowed:
            return False
        return count_holds(&self.nonzero, row.weight)

    cdef bint newer_hold(self, const Row* row) except -1:
        return allocated(bins_hold(&self.bins, row.pred - row.truth, row.weight)) and self.totals_hold(row)

    cdef bint older_hold(self, const Row* row) except -1:
        return self._older is not None and self._older.totals_hold(row)

    cdef bint holds(self, const Row* row) except -1:
        self.catch_up()
        if row.weight == 0:
            return self.n > self.weighed.rows + self._older_rows
        return self.newer_hold(row) or self.older_hold(row)

    cdef int remove(self, const Row* row) except -1:
        self.catch_up()
        cdef bint is_older = self._older is not None and row.weight and self.older_hold(row)
        if is_older and self.newer_hold(row):
            # It could be either. A wrong guess would spoil the bins for good, so all become older.
            self._older.add_totals(self, OLDER_TOTALS)
            self.clear()
        return self.remove_from(self._older if is_older else self, row)

    cdef int remove_from(self, RegressionKernel part, const Row* row) except -1:
        self.n -= 1
        self.removed += 1
        if row.weight:
            part.count(row, -row.weight)
        if not part.weighed.rows:
            part.clear()
        if part is not self:
            part.clear_from(OLDER_TOTALS)
            if not part.weighed.rows:
                self._older, self.first_newer = None, 0
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        """A monitor's row shows by its serial number which part has it, and stays there."""
        self.catch_up()
        cdef bint is_older = row.serial < self.first_newer
        if not (self.first_newer and row.weight and (self.older_hold(row) if is_older else self.newer_hold(row))):
            return Kernel.relabel(self, row, truth)
        cdef RegressionKernel part = self._older if is_older else self
        cdef Row corrected = row[0]
        corrected.truth = truth
        if not isnan(truth):
            self.n += 1
            part.count(&corrected, row.weight)
        return self.remove_from(part, row)

    cdef int scale(self, double factor) except -1:
        self.catch_up()
        cdef int i, status = count_scale(&self.weighed, factor) | count_scale(&self.nonzero, factor)
        for i in range(TOTALS):
            status |= sum_scale(&self.sums[i], factor)
        status |= sum_scale(&self.sums[<int>WEIGHED_SQUARED], factor) | bins_settle(&self.bins)
        self.bins.factor = factor
        if self._older is not None:
            self._older.scale(factor)
        return allocated(status)

    cdef int add_totals(self, RegressionKernel source, int totals) except -1:
        cdef int i
        self.overflowed += source.overflowed
        allocated(count_merge(&self.weighed, &source.weighed))
        allocated(count_merge(&self.nonzero, &source.nonzero))
        for i in range(totals):
            allocated(sum_merge(&self.sums[i], &source.sums[i]))
        return 0

    cpdef _absorb(self, Kernel other):
        cdef RegressionKernel source = <RegressionKernel?>other
        source.catch_up()
        self.n += source.n
        self.add_totals(source, TOTALS)
        allocated(bins_merge(&self.bins, &source.bins))
        if source._older is not None:
            if self._older is None:
                self._older = self._spawn()
            self._older.add_totals(source._older, OLDER_TOTALS)
            self.first_newer = max(self.first_newer, source.first_newer)

    @property
    def _older_rows(self):
        return 0 if self._older is None else self._older.weighed.rows

    @property
    def _zero_targets(self):
        """The rows that have a weight, and those of them whose target is 0."""
        cdef RegressionKernel rows = self.whole()
        return rows.weighed.rows, rows.weighed.rows - rows.nonzero.rows

    cdef RegressionKernel whole(self):
        """The counts and the first seven sums of older and newer rows together, to read."""
        self.catch_up()
        if self._older is None:
            return self
        cdef RegressionKernel whole = self._spawn()
        whole.add_totals(self, OLDER_TOTALS)
        whole.add_totals(self._older, OLDER_TOTALS)
        return whole

    def _whole(self):
        return self.whole()

    def _mean(self, unsigned int total, bint root=False):
        """The weighted mean of one of the first seven totals, or its square root."""
        cdef RegressionKernel rows = self.whole()
        if total >= OLDER_TOTALS:
            raise IndexError(total)
        if total != RELATIVE:
            return mean_of(&rows.sums[total], &rows.weighed, root)
        return INFINITY if rows.overflowed else mean_of(&rows.sums[total], &rows.nonzero, root)

    def _explained(self, bint forgive_bias=False):
        """1 less the errors' mean square, or their variance, over the targets' variance."""
        cdef RegressionKernel rows = self.whole()
        # Both are kept times the total weight squared, so only the last division rounds.
        cdef Sum weight = Sum(NULL, 0, 0, 0), variation = weight, explained = weight
        cdef Sum* sums = rows.sums
        cdef double share
        cdef int status = count_total(&rows.weighed, False, &weight)
        status |= sum_add_product(&variation, &weight, &sums[<int>TARGET_SQUARED], 1)
        status |= sum_add_product(&variation, &sums[<int>TARGET], &sums[<int>TARGET], -1)
        status |= sum_merge(&explained, &variation)
        status |= sum_add_product(&explained, &weight, &sums[<int>ERROR_SQUARED], -1)
        if forgive_bias:
            status |= sum_add_product(&explained, &sums[<int>ERROR], &sums[<int>ERROR], 1)
        status |= sum_ratio(&explained, &variation, False, &share)
        sum_clear(&weight)
        sum_clear(&variation)
        sum_clear(&explained)
        allocated(status)
        return share

    # The rest leave out the older rows.

    def _wape(self):
        self.catch_up()
        cdef double share
        allocated(sum_ratio(&self.sums[<int>ABSOLUTE], &self.sums[<int>TARGET_SIZE], False, &share))
        return share

    def _quantile(self, double share):
        self.catch_up()
        bins_quantiles(&self.bins, &share, 1)
        return share

    def _weights(self, bint nonzero=False):
        """The total weight and squared weight of the rows, or of those whose target is not 0."""
        self.catch_up()
        cdef Count* count = &self.nonzero if nonzero else &self.weighed
        return weight_of(count), weight_of(count, True)

    def _exact(self):
        """Each total, then the weight of the rows and of those whose target is not 0, as exact
        integers in a unit that they share."""
        self.catch_up()
        cdef int i, low = lowest_limb(self.weighed.excesses, lowest_limb(self.nonzero.excesses, 0))
        for i in range(TOTALS):
            low = lowest_limb(&self.sums[i], low)
        totals = [sum_integer(&self.sums[i], low) for i in range(TOTALS)]
        return totals + [count_integer(&self.weighed, low), count_integer(&self.nonzero, low)]

    cdef tuple dump_totals(self, int totals):
        sums = [dump_sum(&self.sums[i]) for i in range(totals)]
        return dump_count(&self.weighed), dump_count(&self.nonzero), self.overflowed, sums

    def _dump(self):
        cdef Octave octave
        cdef int i
        cdef list bins = []
        self.catch_up()
        allocated(bins_settle(&self.bins))
        for octave in self.bins.octaves[:self.bins.count]:
            for i in range(octave.count):
                digits = PyBytes_FromStringAndSize(<char*>octave.digits[i], sizeof(Digits))
                if digits != NO_DIGITS:
                    bins.append((octave.id, octave.low + i, digits))
        older = None if self._older is None else self._older.dump_totals(OLDER_TOTALS)
        return self.n, self.dump_totals(TOTALS), bins, older, self.first_newer

    cdef int load_totals(self, state, int totals) except -1:
        weighed, nonzero, overflowed, sums = state
        load_count(&self.weighed, weighed)
        load_count(&self.nonzero, nonzero)
        require(0 <= overflowed <= self.nonzero.rows <= self.weighed.rows, "its counts disagree")
        require(len(sums) == totals, "a sum is missing")
        self.overflowed = overflowed
        for i in range(totals):
            load_sum(&self.sums[i], sums[i])
            require(i in (TARGET, ERROR, TARGET_CUBED) or sum_sign(&self.sums[i]) >= 0, "a sum is out of range")
        return 0

    def _load(self, state):
        n, totals, bins, older, first_newer = state
        self.load_totals(totals, TOTALS)
        for octave, digit, digits in bins:
            require(0 <= octave < 1500 and -128 < digit < 40 and len(digits) == sizeof(Digits), "a bin is out of range")
            allocated(bins_add_digits(&self.bins, octave, digit, digits))
        require(0 <= first_newer < 2**62, "a count is out of range")
        if older is not None:
            self._older, self.first_newer = self._spawn(), first_newer
            self._older.load_totals(older, OLDER_TOTALS)
            if not self._older_rows:
                self._older, self.first_newer = None, 0
        require(self.weighed.rows + self._older_rows <= n < 2**62, "its counts disagree")
        self.n = n

    def __sizeof__(self):
        size = type(self).__basicsize__ + count_size(&self.weighed) + count_size(&self.nonzero)
        size += sum([sizeof(Octave) + self.bins.octaves[i].count * sizeof(Digits) for i in range(self.bins.count)])
        size += sum([sum_size(&self.sums[i]) for i in range(TOTALS)])
        size += 3 * GATHERED * sizeof(double) * (self.gathered != NULL)
        return size if self._older is None else size + self._older.__sizeof__()
