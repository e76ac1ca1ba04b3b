"""river's `update(y_true, y_pred, w)` over the accumulators' kernels.

A learner inside an ensemble can predict nothing, or NaN, and its host has to go on. So such a row
is kept in a counter beside the kernel: `skipped` or `diverged`. While a diverged row is counted
the metric reads as the worst that it can, and once that row is taken back, as if it never came.
"""

from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport PyObject
from libc.math cimport NAN, isfinite, isnan
from libc.string cimport memset

from streameval._kernels.input.columns cimport value_of
from streameval._kernels.state.losses cimport MOST_IN_ALL, is_probability
from streameval._kernels.input.numbers cimport weight_from
from .values cimport is_plain, plain, plain_label, real, require_comparable

import warnings

from streameval._kernels.input.errors import bad, shown

# Worse than any real loss, yet finite when an ensemble adds up losses or multiplies by them.
cdef double WORST_LOSS = 1e250
WORST = WORST_LOSS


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


cdef inline object prediction_from(y_pred):
    """A dict is left for whatever reads it, so that it is walked once."""
    return y_pred if type(y_pred) is dict else plain(y_pred)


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
        if not is_plain(y_true) & is_plain(y_pred):
            y_true, y_pred = plain_label(y_true), prediction_from(y_pred)
        self.count(y_true, y_pred, read_weight(w), 1)

    def revert(self, y_true, y_pred, w=1.0):
        """Takes back one earlier row, given as it was to `update`."""
        cdef double weight = read_weight(w)
        y_true, y_pred = plain_label(y_true), prediction_from(y_pred)
        self.lock.acquire()
        try:
            self.require_held(y_true, y_pred, weight)
            self.count(y_true, y_pred, weight, -1)
        finally:
            self.lock.release()


cdef class NumberView(View):
    """A metric of an accumulator. `read()` gives its value, which is multiplied by `scale`."""

    def _attach(self, Kernel rows not None, read, double scale, double worst):
        self._rows, self.read, self.scale, self.worst = rows, read, scale, worst
        self.skipped = self.diverged = 0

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
        return self._rows.add(row) if step > 0 else self._rows.remove(row)

    cdef double measure(self) except? -1:
        return self.scale * <double>self.read()

    cdef int require_held(self, y_true, y_pred, double weight) except -1:
        cdef Row row
        cdef int kind = read_row(self, y_true, y_pred, weight, &row)
        if kind == USABLE:
            return require_counted(self._rows.holds(&row))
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
            return self._rows.copy(), self.skipped, self.diverged

    def _add_state(self, state):
        rows, skipped, diverged = state
        with self.lock:
            self._rows.merge(rows)
            self.skipped += skipped
            self.diverged += diverged


cdef inline int read_row(NumberView view, y_true, y_pred, double weight, Row* row) except -1:
    if view._rows is None:
        raise TypeError(f"{type(view).__name__} has not called its base class's __init__")
    if is_no_prediction(y_pred):
        return SKIPPED
    memset(row, 0, sizeof(Row))
    row.score, row.weight = NAN, weight
    cdef int kind = view.encode(y_true, y_pred, row)
    return SKIPPED if kind == DIVERGED and weight == 0 else kind
