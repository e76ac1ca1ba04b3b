"""river's `update(y_true, y_pred, w)` over the accumulators' kernels, and a window over that.

A learner inside an ensemble can predict nothing, or NaN, and its host has to go on. So such a row
is kept in a counter beside the kernel: `skipped` or `diverged`. While a diverged row is counted
the metric reads as the worst that it can, and once that row is taken back, as if it never came.
"""

from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport INFINITY, NAN, fabs, isnan, log1p
from libc.string cimport memset

from .columns cimport value_of
from .losses cimport binary_log_loss, surprise
from .numbers cimport LARGEST, number, weight_from

import warnings
from copy import copy

import numpy as np

from .errors import bad, shown

# Worse than any real loss, yet finite when an ensemble adds up losses or multiplies by them.
cdef double WORST_LOSS = 1e250
WORST = WORST_LOSS
# How far rounding may carry a normalised probability outside [0, 1].
cdef double ROUNDING = 1e-6

cdef enum:
    USABLE
    SKIPPED
    DIVERGED

cdef object ZERO = 0, ONE = 1, UNIT = 1.0, TRUE = np.True_, FALSE = np.False_
cdef tuple MUTABLE = (dict, list, np.ndarray)


cdef inline double read_weight(w) except? -1:
    return 1 if w is UNIT else weight_from("w", value_of(w))


cdef double real(str field, item) except? -1:
    """A number of any size, or NaN."""
    if isinstance(item, float):
        return PyFloat_AS_DOUBLE(item)
    try:
        return item
    except OverflowError:
        return INFINITY if item > 0 else -INFINITY
    except TypeError:
        raise bad(field, item, "expected a number") from None


cdef bint is_positive(label, pos_val) except -1:
    if pos_val is True:
        if label is True or label is ONE or label is TRUE:
            return True
        if label is False or label is ZERO or label is FALSE:
            return False
    if label != label:
        raise bad("y_true", label, "not a class")
    return label == pos_val


cdef bint is_no_prediction(y_pred) noexcept:
    return y_pred is None or (isinstance(y_pred, dict) and not len(<dict>y_pred))


cdef double score_from(y_pred, pos_val) except? -1:
    return real("y_pred", y_pred.get(pos_val, 0.0) if isinstance(y_pred, dict) else y_pred)


cdef int require_counted(bint held) except -1:
    if not held:
        raise ValueError("cannot revert a row that was not counted, or was reverted already")
    return 0


cdef int warn_of_divergence(metric, y_pred) except -1:
    warnings.warn(
        f"{type(metric).__name__} cannot score the prediction {shown(y_pred)}: "
        "it reads as the worst value while it counts that row",
        RuntimeWarning,
    )
    return 0


cdef class View:
    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        """Adds a row if `step` is 1, and takes back one that it holds if it is -1."""
        raise NotImplementedError

    cdef int require_held(self, y_true, y_pred, double weight) except -1:
        return 0

    def update(self, y_true, y_pred, w=UNIT):
        """Counts one row. Bad input raises ValueError and changes nothing."""
        self.count(y_true, y_pred, read_weight(w), 1)

    def revert(self, y_true, y_pred, w=UNIT):
        """Takes back one earlier row, given as it was to `update`."""
        cdef double weight = read_weight(w)
        self.require_held(y_true, y_pred, weight)
        self.count(y_true, y_pred, weight, -1)


cdef class NumberView(View):
    """A metric of an accumulator. `read()` gives its value, which is multiplied by `scale`."""

    def _attach(self, Kernel rows not None, read, double scale, double worst):
        self.rows, self.read, self.scale, self.worst = rows, read, scale, worst

    @property
    def _rows(self):
        return self.rows

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        """Fills a zeroed row that has no score, unless the prediction is SKIPPED or DIVERGED."""
        raise NotImplementedError

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        cdef Row row
        cdef int kind = read_row(self, y_true, y_pred, weight, &row)
        if kind == USABLE:
            return self.rows.add(&row) if step > 0 else self.rows.remove(&row)
        if kind == SKIPPED:
            self.skipped += step
            return 0
        if step > 0 and not self.diverged:
            warn_of_divergence(self, y_pred)
        self.diverged += step
        return 0

    cdef int require_held(self, y_true, y_pred, double weight) except -1:
        cdef Row row
        cdef int kind = read_row(self, y_true, y_pred, weight, &row)
        if kind == USABLE:
            return require_counted(self.rows.holds(&row))
        return require_counted((self.skipped if kind == SKIPPED else self.diverged) > 0)

    def get(self):
        """The value; 0 while it is undefined."""
        if self.diverged:
            return self.worst
        cdef double value = self.scale * <double>self.read()
        return 0.0 if isnan(value) else max(-WORST_LOSS, min(value, WORST_LOSS))

    def _dump(self):
        return self.rows, self.skipped, self.diverged

    def _add_state(self, state):
        rows, skipped, diverged = state
        self.rows.merge(rows)
        self.skipped += skipped
        self.diverged += diverged


cdef inline int read_row(NumberView view, y_true, y_pred, double weight, Row* row) except -1:
    if view.rows is None:
        raise TypeError(f"{type(view).__name__} has not called its base class's __init__")
    if is_no_prediction(y_pred):
        return SKIPPED
    memset(row, 0, sizeof(Row))
    row.score, row.weight = NAN, weight
    cdef int kind = view.encode(y_true, y_pred, row)
    return SKIPPED if kind == DIVERGED and weight == 0 else kind


cdef class Errors(NumberView):
    """Targets and predictions, for a regression kernel."""

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        row.truth = number("y_true", value_of(y_true))
        row.pred = real("y_pred", y_pred)
        return USABLE if fabs(row.pred) <= LARGEST else DIVERGED


cdef class LogErrors(Errors):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if Errors.encode(self, y_true, y_pred, row) == DIVERGED:
            return DIVERGED
        if row.truth <= -1 or row.pred <= -1:
            field, value = ("y_true", y_true) if row.truth <= -1 else ("y_pred", y_pred)
            raise bad(field, value, "a logarithmic error needs values over -1")
        row.truth, row.pred = log1p(row.truth), log1p(row.pred)
        return USABLE


# The next three put a row's loss in `pred` and leave `truth` at 0, so that a regression kernel's
# mean absolute error is their mean loss.


cdef class SymmetricErrors(Errors):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        cdef int kind = Errors.encode(self, y_true, y_pred, row)
        cdef double size = fabs(row.truth) + fabs(row.pred)
        row.truth, row.pred = 0, 2 * fabs(row.pred - row.truth) / size if size else 0
        return kind


cdef inline bint is_probability(double p) noexcept:
    return -ROUNDING <= p <= 1 + ROUNDING


cdef class Surprises(NumberView):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if not isinstance(y_pred, dict):
            raise bad("y_pred", y_pred, "expected {class: probability}")
        given = y_pred.get(y_true)
        if given is None and y_true != y_true:
            raise bad("y_true", y_true, "not a class")
        cdef double p = 0 if given is None else real("y_pred", given)
        row.pred = surprise(p)
        return USABLE if is_probability(p) else DIVERGED


cdef class BinarySurprises(Surprises):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if isinstance(y_pred, dict) and (y_true in y_pred or not y_pred.keys() <= {False, True}):
            return Surprises.encode(self, y_true, y_pred, row)
        cdef bint positive = is_positive(y_true, True)
        if not (positive or y_true is False or y_true == 0 or y_true == -1):
            if isinstance(y_pred, dict):
                return Surprises.encode(self, y_true, y_pred, row)
            raise bad("y_true", y_true, "with this label, give y_pred as {class: probability}")
        cdef double p = score_from(y_pred, True)
        row.pred = binary_log_loss(positive, p, False)
        return USABLE if is_probability(p) else DIVERGED


cdef class Scores(NumberView):
    """Labels and the scores of `pos_val`, for a binary kernel."""

    cdef public object pos_val

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        row.truth = is_positive(y_true, self.pos_val)
        cdef double score = score_from(y_pred, self.pos_val)
        row.score = max(-LARGEST, min(score, LARGEST))
        return DIVERGED if isnan(score) else USABLE

    def _blurred(self):
        return self.rows.blurred()


cdef inline object unshared(value):
    """The value, or a copy if its owner could change it before it leaves a window."""
    if type(value) is float or type(value) is bool or type(value) is int or type(value) is str:
        return value
    if type(value) is dict:
        return (<dict>value).copy()
    return copy(value) if isinstance(value, MUTABLE) else value


cdef class Window:
    """The last so many rows of any river metric, each reverted as it leaves."""

    cdef readonly object metric
    cdef readonly Py_ssize_t window_size
    cdef View view  # the metric, if its `update` and `revert` are the compiled ones
    cdef object read
    cdef list rows  # flat: y_true, y_pred and weight of each
    cdef Py_ssize_t oldest

    def _attach(self, metric, Py_ssize_t window_size):
        """Empties the window."""
        kind = type(metric)
        compiled = kind.update is View.update and kind.revert is View.revert
        self.metric, self.window_size, self.read = metric, window_size, metric.get
        self.view = metric if compiled else None
        self.rows, self.oldest = [], 0

    cdef inline int count(self, y_true, y_pred, w, int step) except -1:
        cdef double weight
        if self.view is not None:
            weight = read_weight(w)
            # Someone may have changed the metric directly. Only a regression kernel, whose check
            # is slow, is safe to take back a row that it lacks.
            if step < 0 and not isinstance(self.view, (Errors, Surprises)):
                self.view.require_held(y_true, y_pred, weight)
            return self.view.count(y_true, y_pred, weight, step)
        method = self.metric.update if step > 0 else self.metric.revert
        # Some of river's metrics take no weight.
        method(y_true, y_pred) if w == 1 else method(y_true, y_pred, w)
        return 0

    def update(self, y_true, y_pred, w=UNIT):
        """Counts one row, and takes back the one that leaves."""
        cdef list rows = self.rows
        cdef Py_ssize_t at = self.oldest
        y_true, y_pred, w = unshared(y_true), unshared(y_pred), unshared(w)
        self.count(y_true, y_pred, w, 1)
        if len(rows) // 3 < self.window_size:
            rows += (y_true, y_pred, w)
            return
        old_true, old_pred, old_weight = rows[at], rows[at + 1], rows[at + 2]
        rows[at], rows[at + 1], rows[at + 2] = y_true, y_pred, w
        self.oldest = at + 3 if at + 3 < len(rows) else 0
        self.count(old_true, old_pred, old_weight, -1)

    def get(self):
        return self.read()

    def _dump(self):
        rows = self.rows[self.oldest:] + self.rows[:self.oldest]
        return list(zip(rows[0::3], rows[1::3], rows[2::3]))

    def _add_state(self, rows):
        for row in rows:
            self.update(*row)
