"""river's `update` and `get` over a confusion matrix."""

from libc.math cimport isnan, sqrt

from streameval._kernels.state.sums cimport Count, weight_of
from .confusion cimport Class, Confusion, is_real
from .values cimport is_positive, plain, real, require_class
from .views cimport View

from math import fsum

from streameval._kernels.input.errors import bad
from streameval.accumulators.formulas import kappa, mcc


cpdef enum Weighing:
    ALIKE
    ALIKE_WITH_ROWS
    BY_ROWS


cpdef inline decision(y_pred):
    """The class that a prediction names, or None."""
    if type(y_pred) is bool or type(y_pred) is int or type(y_pred) is str:
        return y_pred
    if isinstance(y_pred, dict):
        return likeliest(y_pred)
    require_class("y_pred", y_pred)
    return None if y_pred != y_pred else y_pred


cdef object likeliest(dict scores):
    """As river chooses, the first of the most probable. None if there is none, or a score is NaN."""
    cdef double score, highest = 0
    cdef bint found = False
    best = None
    for label, given in scores.items():
        if type(given) is not float:
            given = plain(given)
            if given is None:
                continue
        score = real("y_pred", given)
        if isnan(score):
            return None
        if score > highest or not found:
            best, highest, found = label, score, True
    return plain(best)


cdef double rate(tuple terms, Count* hits, Count* actual, Count* predicted) except -1:
    """Precision, recall, an F-score or the Jaccard index; 0 if it is undefined.

    Each divides by a sum of a class's weights, of which `terms` has the factors. It divides that
    sum as it would be if all the rows were hits, so that rounding cannot take it over 1.
    """
    cdef double on_actual, on_predicted, on_hits, right = weight_of(hits)
    on_actual, on_predicted, on_hits = terms
    cdef double whole = on_actual * weight_of(actual) + on_predicted * weight_of(predicted) + on_hits * right
    return (on_actual * right + on_predicted * right + on_hits * right) / whole if whole else 0


cdef inline double defined(double value) noexcept:
    """river's hosts compare, add and multiply values, so an undefined one reads as 0."""
    return 0 if isnan(value) else value


cdef class Labels(View):
    """Labels and decisions, for a `Confusion` or else for one of river's own matrices."""

    cdef Confusion matrix
    cdef object foreign

    def __cinit__(self):
        self._attach(Confusion())

    def _attach(self, matrix):
        ours = isinstance(matrix, Confusion)
        self.matrix, self.foreign = (matrix, None) if ours else (None, matrix)
        if ours:
            self.lock = self.matrix.lock

    @property
    def _matrix(self):
        return self.current()

    cdef inline Confusion current(self):
        if self.matrix is not None:
            return self.matrix
        cdef Confusion mirror = Confusion()
        for y_true, row in self.foreign.data.items():
            for y_pred, weight in row.items():
                # Rounding can leave a cell of river's a little under 0.
                mirror.count(y_true, y_pred, max(weight, 0.0), 1)
        return mirror

    cdef object truth_of(self, y_true):
        require_class("y_true", y_true)
        return y_true

    cdef object decision_of(self, y_pred):
        return decision(y_pred)

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        y_true, y_pred = self.truth_of(y_true), self.decision_of(y_pred)
        if self.matrix is not None:
            return self.matrix.count(y_true, y_pred, weight, step)
        if y_true != y_true:
            raise bad("y_true", y_true, "not a class")
        with self.lock:
            (self.foreign.update if step > 0 else self.foreign.revert)(y_true, y_pred, weight)
        return 0

    def _rates(self):
        cdef Class one
        with self.lock:
            return [
                rate(self._terms, &one.hits, &one.actual, &one.predicted)
                for one in self.current().classes.values() if is_real(one)
            ]


cdef class Micro(Labels):
    def get(self):
        cdef Confusion matrix = self.current()
        return rate(self._terms, &matrix.hits, &matrix.total, &matrix.total)


cdef class Mean(Labels):
    """The mean of the classes' rates. `_weighing` says how much each counts."""

    def get(self):
        cdef tuple terms = self._terms
        cdef Weighing by = self._weighing
        cdef list parts = [], weights = []
        cdef Class one
        cdef double weight
        with self.lock:
            for one in self.current().classes.values():
                if by == BY_ROWS:
                    weight = weight_of(&one.actual)
                else:
                    weight = is_real(one) if by == ALIKE else one.actual.rows > 0
                parts.append(weight * rate(terms, &one.hits, &one.actual, &one.predicted))
                weights.append(weight)
        return fsum(parts) / (fsum(weights) or 1)


cdef class Kappa(Labels):
    def get(self):
        return defined(kappa(*self.current().margins()))


cdef class Correlation(Labels):
    """Keeps every class apart. Unless `pos_val` is True, each has to be of its kind."""

    cdef public object pos_val

    cdef object truth_of(self, y_true):
        if self.pos_val is not True:
            is_positive("y_true", y_true, self.pos_val)
        return Labels.truth_of(self, y_true)

    cdef object decision_of(self, y_pred):
        y_pred = decision(y_pred)
        if self.pos_val is not True and y_pred is not None:
            is_positive("y_pred", y_pred, self.pos_val)
        return y_pred

    def get(self):
        cdef Confusion matrix = self.current()
        cdef dict classes = matrix.classes
        # Rows without a decision do not make a third class.
        if self.pos_val is True and len(classes) - (True in classes) - (None in classes) > 1:
            return defined(mcc(*matrix.margins()))
        # `mcc` to the bit, in a third of the time.
        tn, fp, fn, tp = matrix.counts(True) if self.pos_val is True else matrix.counts_of_positive(self.pos_val)
        covariance, variances = tp * tn - fp * fn, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        cdef double size = sqrt(covariance * covariance / variances) if variances else 0
        return -size if covariance < 0 else size


cdef class Positive(Labels):
    """Keeps `pos_val` apart, and pools every other class as False (or True, if that is taken)."""

    cdef object chosen, positive, negative

    @property
    def pos_val(self):
        return self.chosen

    @pos_val.setter
    def pos_val(self, value):
        self.chosen = value = plain(value)
        self.positive = True if value == True else value
        self.negative = bool(value == False)

    cdef object truth_of(self, y_true):
        return self.positive if is_positive("y_true", y_true, self.positive) else self.negative

    cdef object decision_of(self, y_pred):
        y_pred = decision(y_pred)
        positive = y_pred is not None and is_positive("y_pred", y_pred, self.positive)
        return self.positive if positive else self.negative

    def get(self):
        cdef Class one = self.current().find(self.chosen)
        return rate(self._terms, &one.hits, &one.actual, &one.predicted)
