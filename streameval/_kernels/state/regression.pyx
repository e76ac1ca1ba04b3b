"""The state of a regression accumulator: exact weighted sums over targets and errors.

The error is `y_pred - y_true`, rounded once. Squares are exact, so a variance can be taken as
the mean square less the squared mean: for targets 1e9 ± 1 the two agree in 18 digits, and their
difference is still exactly 1.
"""

from libc.math cimport INFINITY, fabs, isinf
from libc.stdint cimport int64_t

from ..input.columns cimport Column, column
from .losses cimport fourth_power_term, regression_terms
from ..input.numbers cimport LARGEST
from ..input.rows cimport Row, Rows
from .accumulator cimport Kernel
from .sums cimport *

cdef extern from "regression_sums.h" nogil:
    enum: LANES
    int add_alike_rows(const double* truth, const double* pred, int n, Sum* sums, int* zeros)


cpdef enum Total:
    TARGET
    TARGET_SQUARED
    ERROR
    ERROR_SQUARED
    ERROR_FOURTH
    ABSOLUTE
    RELATIVE


cdef enum:
    TOTALS = 7


cdef class RegressionKernel(Kernel):
    cdef Count weighed       # rows with a weight over 0
    cdef Count nonzero       # of those, rows whose target is not 0
    cdef int64_t overflowed  # of those, rows whose relative error is past every double
    cdef Sum sums[TOTALS]

    def __dealloc__(self):
        self.clear()

    def _empty(self):
        self.clear()

    cdef void clear(self) noexcept:
        cdef int i
        count_clear(&self.weighed)
        count_clear(&self.nonzero)
        self.overflowed = 0
        for i in range(TOTALS):
            sum_clear(&self.sums[i])

    cdef inline int count(self, const Row* row, double weight) except -1 nogil:
        """Adds a row, or takes it back if `weight` is negative."""
        cdef double error = row.pred - row.truth, relative
        cdef int status = count_add(&self.weighed, weight)
        status |= sum_add(&self.sums[<int>TARGET], row.truth, weight)
        status |= sum_add_square(&self.sums[<int>TARGET_SQUARED], row.truth, weight)
        status |= sum_add(&self.sums[<int>ERROR], error, weight)
        status |= sum_add_square(&self.sums[<int>ERROR_SQUARED], error, weight)
        status |= sum_add_weighted(&self.sums[<int>ERROR_FOURTH], fourth_power_term(error), weight)
        status |= sum_add(&self.sums[<int>ABSOLUTE], fabs(error), weight)
        if row.truth != 0:
            status |= count_add(&self.nonzero, weight)
            relative = fabs(error) / fabs(row.truth)
            if isinf(relative):
                self.overflowed += 1 if weight > 0 else -1
            else:
                status |= sum_add(&self.sums[<int>RELATIVE], relative, weight)
        return allocated(status)

    cdef int add_one(self, const Row* row) except -1 nogil:
        self.n += 1
        if row.weight == 1:
            return self.count(row, 1)
        return self.count(row, row.weight) if row.weight else 0

    cdef bint add_arrays(self, y_true, y_pred) except -1:
        cdef Column truths = column("y_true", y_true), preds = column("y_pred", y_pred)
        if truths.numbers == NULL or preds.numbers == NULL:
            return False
        cdef Rows rows = Rows(truths.count)
        cdef RegressionKernel apart = self._spawn()
        cdef Py_ssize_t start = 0
        cdef int n
        rows.truth, rows.pred = truths.numbers, preds.numbers
        with nogil:
            while start < rows.count:
                n = min(rows.count - start, BLOCK)
                # Rows that are alike are in range, too.
                if not apart.add_alike(rows, start, n):
                    if not (
                        all_within(rows.truth + start, n, -LARGEST, LARGEST)
                        and all_within(rows.pred + start, n, -LARGEST, LARGEST)
                    ):
                        return False
                    apart.add_rows(rows, start, start + n)
                start += n
        self._encoder.lock.wait()
        self._absorb(apart)
        return True

    cdef bint add_alike(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        cdef int zeros = 0
        if rows.weight != NULL or n % LANES:
            return False
        if not allocated(add_alike_rows(rows.truth + start, rows.pred + start, n, self.sums, &zeros)):
            return False
        self.n += n
        self.weighed.rows += n
        self.nonzero.rows += n - zeros
        return True

    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil:
        if self.add_alike(rows, start, n):
            return True
        cdef const double* truth = rows.truth + start
        cdef const double* weights = rows.weight + start if rows.weight != NULL else NULL
        cdef double[BLOCK] error, absolute, relative, fourth, kept
        cdef int i, kept_count = 0
        cdef int zeros = regression_terms(truth, rows.pred + start, error, absolute, relative, fourth, n)
        if zeros < 0:
            return False
        self.n += n
        cdef int status = count_add_block(&self.weighed, weights, n)
        if weights != NULL:
            for i in range(n):
                kept[kept_count] = weights[i]
                kept_count += truth[i] != 0
        status |= count_add_block(&self.nonzero, &kept[0] if weights != NULL else NULL, n - zeros)
        status |= sum_add_block_with_squares(
            &self.sums[<int>TARGET], &self.sums[<int>TARGET_SQUARED], truth, weights, n
        )
        status |= sum_add_block_with_squares(
            &self.sums[<int>ERROR], &self.sums[<int>ERROR_SQUARED], error, weights, n
        )
        status |= sum_add_block(&self.sums[<int>ERROR_FOURTH], fourth, weights, n)
        status |= sum_add_block(&self.sums[<int>ABSOLUTE], absolute, weights, n)
        status |= sum_add_block(&self.sums[<int>RELATIVE], relative, weights, n)
        allocated(status)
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

    cdef bint holds(self, const Row* row) except -1:
        if row.weight == 0:
            return self.n > self.weighed.rows
        if not count_holds(&self.weighed, row.weight):
            return False
        if not self.sums_hold(row):
            return False
        if row.truth == 0:
            return self.weighed.rows > self.nonzero.rows
        if isinf(fabs(row.pred - row.truth) / fabs(row.truth)) and not self.overflowed:
            return False
        return count_holds(&self.nonzero, row.weight)

    cdef int remove(self, const Row* row) except -1:
        self.n -= 1
        self.removed += 1
        if row.weight:
            self.count(row, -row.weight)
        if not self.weighed.rows:
            self.clear()
        return 0

    cdef int scale(self, double factor) except -1:
        cdef int i, status = count_scale(&self.weighed, factor) | count_scale(&self.nonzero, factor)
        for i in range(TOTALS):
            status |= sum_scale(&self.sums[i], factor)
        return allocated(status)

    cpdef _absorb(self, Kernel other):
        cdef RegressionKernel source = <RegressionKernel?>other
        cdef int i
        self.n += source.n
        self.overflowed += source.overflowed
        allocated(count_merge(&self.weighed, &source.weighed))
        allocated(count_merge(&self.nonzero, &source.nonzero))
        for i in range(TOTALS):
            allocated(sum_merge(&self.sums[i], &source.sums[i]))

    def _mean(self, unsigned int total, bint root=False):
        """The weighted mean of one of the totals, or its square root."""
        self._encoder.lock.wait()
        if total >= TOTALS:
            raise IndexError(total)
        if total != RELATIVE:
            return mean_of(&self.sums[total], &self.weighed, root)
        return INFINITY if self.overflowed else mean_of(&self.sums[total], &self.nonzero, root)

    def _weight(self, bint squared=False):
        self._encoder.lock.wait()
        return weight_of(&self.weighed, squared)

    def _explained(self, bint forgive_bias=False):
        """1 less the errors' mean square, or their variance, over the targets' variance."""
        self._encoder.lock.wait()
        # Both are kept times the total weight squared, so only the last division rounds.
        cdef Sum weight = Sum(NULL, 0, 0, 0), variation = weight, explained = weight
        cdef Sum* sums = self.sums
        cdef double share
        cdef int status = count_total(&self.weighed, False, &weight)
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

    def _exact(self, *totals):
        """The total weight and then these totals, as exact integers in a unit that they share."""
        self._encoder.lock.wait()
        cdef unsigned int total
        cdef int low = lowest_limb(&self.weighed.excess, 0)
        for total in totals:
            if total >= TOTALS:
                raise IndexError(total)
            low = lowest_limb(&self.sums[total], low)
        return [count_integer(&self.weighed, low)] + [sum_integer(&self.sums[total], low) for total in totals]

    def _dump(self):
        sums = [dump_sum(&self.sums[i]) for i in range(TOTALS)]
        return self.n, dump_count(&self.weighed), dump_count(&self.nonzero), self.overflowed, sums

    def _load(self, state):
        n, weighed, nonzero, overflowed, sums = state
        load_count(&self.weighed, weighed)
        load_count(&self.nonzero, nonzero)
        require(
            0 <= overflowed <= self.nonzero.rows <= self.weighed.rows <= n < 2**62 and len(sums) == TOTALS,
            "its counts disagree",
        )
        self.n, self.overflowed = n, overflowed
        for i in range(TOTALS):
            load_sum(&self.sums[i], sums[i])
            require(i in (TARGET, ERROR) or sum_sign(&self.sums[i]) >= 0, "a sum is out of range")

    def __sizeof__(self):
        size = type(self).__basicsize__ + count_size(&self.weighed) + count_size(&self.nonzero)
        return size + sum([sum_size(&self.sums[i]) for i in range(TOTALS)])
