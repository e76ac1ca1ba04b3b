"""river's `update(y_true, y_pred, w)` over the accumulators' kernels, and a window over that.

A learner inside an ensemble can predict nothing, or NaN, and its host has to go on. So such a row
is kept in a counter beside the kernel: `skipped` or `diverged`. While a diverged row is counted
the metric reads as the worst that it can, and once that row is taken back, as if it never came.
"""

from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs, isfinite, isnan, log1p
from libc.string cimport memset

from streameval._kernels.input.columns cimport value_of
from streameval._kernels.state.losses cimport MOST_IN_ALL, binary_log_loss, is_probability, surprise
from streameval._kernels.input.numbers cimport LARGEST, number, weight_from
from .values cimport (
    is_comparable, is_plain, is_positive, plain, prediction_from, real, require_class,
    require_comparable, truth_from,
)

import warnings
from copy import copy

import numpy as np

from streameval._kernels.input.errors import Refused, bad, shown

# Worse than any real loss, yet finite when an ensemble adds up losses or multiplies by them.
cdef double WORST_LOSS = 1e250
WORST = WORST_LOSS

cdef enum:
    USABLE
    SKIPPED
    DIVERGED

cdef object ZERO = 0, ONE = 1


cdef struct ClassScores:
    double own    # of the class asked for; 0 if it is left out
    double total
    bint named    # that class is not left out
    bint proper   # each is a probability


cdef double read_weight(w) except? -1:
    if type(w) is float and PyFloat_AS_DOUBLE(w) == 1:
        return 1
    return weight_from("w", value_of(plain(w)))


cdef dict read_scores(dict scores, label, ClassScores* out):
    """Sums up ``{class: score}``, and returns it with plain keys. A score of None is left out."""
    cdef Py_ssize_t at = 0
    cdef PyObject* key
    cdef PyObject* value
    cdef double total = 0
    cdef bint proper = True
    while PyDict_Next(scores, &at, &key, &value):
        if not (type(<object>value) is float and is_plain(<object>key)):
            scores = {name: real("y_pred", p) for name, p in plain(scores).items() if p is not None}
            total, proper = sum(scores.values()), all([is_probability(p) for p in scores.values()])
            break
        total += PyFloat_AS_DOUBLE(<object>value)
        proper &= is_probability(PyFloat_AS_DOUBLE(<object>value))
    value = PyDict_GetItemWithError(scores, label)
    out[0] = ClassScores(PyFloat_AS_DOUBLE(<object>value) if value else 0, total, value != NULL, proper)
    if proper and total > MOST_IN_ALL:
        raise bad("y_pred", scores, f"class scores are probabilities, and these add up to {total:.3g}")
    return scores


cdef bint is_no_prediction(y_pred) noexcept:
    return y_pred is None or (isinstance(y_pred, dict) and not len(<dict>y_pred))


cdef double score_from(y_pred, pos_val) except? -1:
    """The score to rank a row by. One class's logit does not rank it, as the others' matter too."""
    if not isinstance(y_pred, dict):
        return real("y_pred", y_pred)
    cdef ClassScores read
    scores = read_scores(y_pred, pos_val, &read)
    if not read.named:
        for label in scores:
            require_comparable("y_pred", label, pos_val)
    if read.proper or len(scores) == 1:
        return read.own
    if isfinite(read.total):
        raise bad("y_pred", scores, "class scores are probabilities; apply a softmax, or give one score")
    return NAN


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
    """Threads may share one. `lock` is held wherever Python code could run amid a change or read."""

    def __cinit__(self):
        self.lock = Lock()

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        """Adds a row if `step` is 1, and takes back one that it holds if it is -1."""
        raise NotImplementedError

    cdef int require_held(self, y_true, y_pred, double weight) except -1:
        """For a view whose `count` does not itself refuse to take back a row that it lacks."""
        return 0

    def update(self, y_true, y_pred, w=1.0):
        """Counts one row. Bad input raises ValueError and changes nothing."""
        if is_plain(y_true) & is_plain(y_pred):
            self.count(y_true, y_pred, read_weight(w), 1)
        else:
            self.count(truth_from(y_true), prediction_from(y_pred), read_weight(w), 1)

    def revert(self, y_true, y_pred, w=1.0):
        """Takes back one earlier row, given as it was to `update`."""
        cdef double weight = read_weight(w)
        y_true, y_pred = truth_from(y_true), prediction_from(y_pred)
        self.lock.acquire()
        try:
            self.require_held(y_true, y_pred, weight)
            self.count(y_true, y_pred, weight, -1)
        finally:
            self.lock.release()


cdef class NumberView(View):
    """A metric of an accumulator. `read()` gives its value, which is multiplied by `scale`."""

    def _attach(self, Kernel rows not None, read, double scale, double worst):
        self.rows, self.read, self.scale, self.worst = rows, read, scale, worst
        self.skipped = self.diverged = 0

    @property
    def _rows(self):
        return self.rows

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        """Fills a zeroed row that has no score, unless the prediction is SKIPPED or DIVERGED."""
        raise NotImplementedError

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        cdef Row row
        cdef int kind = read_row(self, y_true, y_pred, weight, &row)
        self.lock.wait()
        if kind == USABLE:
            return self.take(&row, step)
        if kind == SKIPPED:
            self.skipped += step
            return 0
        if step > 0 and not self.diverged:
            warn_of_divergence(self, y_pred)
        self.diverged += step
        return 0

    cdef int take(self, const Row* row, int step) except -1:
        return self.rows.add(row) if step > 0 else self.rows.remove(row)

    cdef double measure(self) except? -1:
        return self.scale * <double>self.read()

    cdef int require_held(self, y_true, y_pred, double weight) except -1:
        cdef Row row
        cdef int kind = read_row(self, y_true, y_pred, weight, &row)
        if kind == USABLE:
            return require_counted(self.rows.holds(&row))
        return require_counted((self.skipped if kind == SKIPPED else self.diverged) > 0)

    def get(self):
        """The value; 0 while it is undefined."""
        cdef double value
        self.lock.acquire()
        try:
            value = self.worst if self.diverged else self.measure()
        finally:
            self.lock.release()
        return 0.0 if isnan(value) else max(-WORST_LOSS, min(value, WORST_LOSS))

    def _dump(self):
        with self.lock:
            return self.rows.copy(), self.skipped, self.diverged

    def _add_state(self, state):
        rows, skipped, diverged = state
        with self.lock:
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
        row.truth = PyFloat_AS_DOUBLE(y_true) if type(y_true) is float else NAN
        if not fabs(row.truth) <= LARGEST:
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


cdef class Surprises(NumberView):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if not isinstance(y_pred, dict):
            raise bad("y_pred", y_pred, "expected {class: probability}")
        cdef ClassScores read
        read_labelled(y_pred, y_true, &read)
        row.pred = surprise(read.own)
        return USABLE if read.proper else DIVERGED


cdef class BinarySurprises(Surprises):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        cdef ClassScores read
        if not isinstance(y_pred, dict):
            read.own = real("y_pred", y_pred)
            read.proper = is_probability(read.own)
            row.pred = binary_log_loss(is_true(y_true), read.own, False)
        else:
            scores = read_labelled(y_pred, y_true, &read)
            if read.named or not scores.keys() <= {False, True} or is_third_class(y_true):
                row.pred = surprise(read.own)
            else:
                row.pred = binary_log_loss(is_true(y_true), scores.get(True, 0.0), False)
        return USABLE if read.proper else DIVERGED


cdef bint is_third_class(y_true) except -1:
    return is_comparable(y_true, True) and y_true not in (1, 0, -1)


cdef inline bint is_true(y_true) except -1:
    if type(y_true) is not bool and not ((y_true is ZERO) | (y_true is ONE)):
        require_class("y_true", y_true)
        if y_true not in (1, 0, -1):
            why = "LogLoss has no pos_val, so give y_pred as {class: probability}, with this class"
            raise bad("y_true", y_true, why)
    return is_positive("y_true", y_true, True)


cdef inline dict read_labelled(dict scores, y_true, ClassScores* out):
    require_class("y_true", y_true)
    scores = read_scores(scores, y_true, out)
    if not out.named and y_true != y_true:
        raise bad("y_true", y_true, "not a class")
    return scores


cdef class Scores(NumberView):
    """Labels and the scores of `pos_val`, for a binary kernel."""

    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        row.truth = is_positive("y_true", y_true, self.pos_val)
        cdef double score = score_from(y_pred, self.pos_val)
        row.score = max(-LARGEST, min(score, LARGEST))
        return DIVERGED if isnan(score) else USABLE

    def _blurred(self):
        return self.rows.blurred()


cdef inline object unshared(value):
    return value if is_plain(value) else own_copy(value)


cdef object own_copy(value):
    """The value, or a copy if its owner could change it before it leaves a window."""
    value = plain(value)
    if type(value) is dict or is_plain(value):
        return value
    if hasattr(value, "detach"):
        return value.detach().clone()
    return copy(value) if isinstance(value, (list, np.ndarray)) else value


cdef class Window:
    """The last so many rows of any river metric, each reverted as it leaves."""

    cdef readonly object metric
    cdef readonly Py_ssize_t window_size
    cdef readonly Lock _guard
    cdef View view  # the metric, if its `update` and `revert` are the compiled ones
    cdef object read
    cdef list rows  # flat: y_true, y_pred and weight of each
    cdef Py_ssize_t oldest
    cdef public long long _left  # rows that have left since this was last set to 0

    def __cinit__(self):
        self._guard = Lock()

    def _attach(self, metric, Py_ssize_t window_size):
        """Empties the window."""
        kind = type(metric)
        compiled = kind.update is View.update and kind.revert is View.revert
        self.metric, self.window_size, self.read = metric, window_size, metric.get
        self.view = metric if compiled else None
        if compiled:
            self._guard = self.view.lock
        self.rows, self.oldest = [], 0

    cdef inline int count(self, y_true, y_pred, w, int step) except -1:
        cdef double weight = read_weight(w)
        if self.view is not None:
            # Someone may have changed the metric directly. Only a regression kernel, whose check
            # is slow, is safe to take back a row that it lacks.
            if step < 0 and not isinstance(self.view, (Errors, Surprises)):
                self.view.require_held(y_true, y_pred, weight)
            return self.view.count(y_true, y_pred, weight, step)
        method = self.metric.update if step > 0 else self.metric.revert
        # Some of river's metrics take no weight.
        method(y_true, y_pred) if weight == 1 else method(y_true, y_pred, w)
        return 0

    def update(self, y_true, y_pred, w=1.0):
        """Counts one row, and takes back the one that leaves."""
        if not is_plain(y_true) & is_plain(y_pred) & is_plain(w):
            y_true, y_pred, w = unshared(truth_from(y_true)), unshared(y_pred), unshared(w)
        self._guard.acquire()
        try:
            self.slide(y_true, y_pred, w)
        finally:
            self._guard.release()

    cdef inline int slide(self, y_true, y_pred, w) except -1:
        cdef list rows = self.rows
        cdef Py_ssize_t at = self.oldest
        self.count(y_true, y_pred, w, 1)
        if len(rows) // 3 < self.window_size:
            rows += (y_true, y_pred, w)
            return 0
        old_true, old_pred, old_weight = rows[at], rows[at + 1], rows[at + 2]
        rows[at], rows[at + 1], rows[at + 2] = y_true, y_pred, w
        self.oldest = at + 3 if at + 3 < len(rows) else 0
        self._left += 1
        return self.count(old_true, old_pred, old_weight, -1)

    def get(self):
        self._guard.acquire()
        try:
            return self.read()
        finally:
            self._guard.release()

    def _dump(self):
        with self._guard:
            rows = self.rows[self.oldest:] + self.rows[:self.oldest]
        return list(zip(rows[0::3], rows[1::3], rows[2::3]))

    def _add_state(self, rows):
        """A stored window may hold rows that are refused, and has to load all the same."""
        refusals = []
        with self._guard:
            for row in rows:
                try:
                    self.update(*row)
                except Refused as refusal:
                    refusals.append(str(refusal))
        if refusals:
            warnings.warn(f"Rolling left out {len(refusals):,} stored rows: {refusals[0]}", RuntimeWarning)
