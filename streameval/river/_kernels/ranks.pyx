"""The rows behind RollingROCAUC and RollingPRAUC, in a `CountWindow`, which ranks them."""

from libc.math cimport isnan
from libc.string cimport memset

from streameval._kernels.windows.count cimport CountWindow
from .values cimport is_positive
from .views cimport View, is_no_prediction, score_from, warn_of_divergence
from streameval._kernels.input.rows cimport Row
from streameval._kernels.state.accumulator cimport Kernel

from streameval._kernels.input.errors import bad


cdef inline double or_zero(double value) noexcept:
    return 0 if isnan(value) else value


cdef class RankedWindow(View):
    """A row with a NaN score has its place in the window, and counts as `diverged` until it leaves."""

    cdef public object pos_val
    cdef readonly long long skipped, diverged
    cdef CountWindow ring

    def _attach(self, Py_ssize_t window_size):
        """Empties the window."""
        self.ring = CountWindow(Kernel.__new__(Kernel), window_size)
        self.diverged = 0

    cdef CountWindow attached(self):
        if self.ring is None:
            raise TypeError(f"{type(self).__name__} has not called its base class's __init__")
        return self.ring

    @property
    def window_size(self):
        return self.attached().window_size

    cdef int push(self, double truth, double score) except -1:
        cdef CountWindow ring = self.attached()
        cdef Row row
        memset(&row, 0, sizeof(Row))
        row.truth, row.score, row.weight = truth, score, 1
        if self.diverged and ring.count == ring.window_size:
            self.diverged -= isnan(ring.row_at(0).score) != 0
        self.diverged += isnan(score) != 0
        return ring.add(&row)

    cdef int drop(self, double truth, double score) except -1:
        """Takes out the oldest such row, unless it has left already."""
        cdef CountWindow old = self.attached()
        cdef Py_ssize_t age, found
        cdef const Row* row
        for found in range(old.count):
            row = old.row_at(found)
            if row.truth == truth and (row.score == score or isnan(row.score) and isnan(score)):
                self._attach(old.window_size)
                for age in range(old.count):
                    if age != found:
                        self.push(old.row_at(age).truth, old.row_at(age).score)
                break
        return 0

    cdef int count(self, y_true, y_pred, double weight, int step) except -1:
        if weight != 1:
            raise bad("w", weight, f"{type(self).__name__} takes no weights")
        if is_no_prediction(y_pred):
            self.skipped = max(self.skipped + step, 0)
            return 0
        cdef double truth = is_positive("y_true", y_true, self.pos_val)
        cdef double score = score_from(y_pred, self.pos_val)
        if step < 0:
            return self.drop(truth, score)
        if isnan(score) and not self.diverged:
            warn_of_divergence(self, y_pred)
        return self.push(truth, score)

    def _auc(self):
        return 0.0 if self.diverged else or_zero(self.attached().ranked().auc())

    def _average_precision(self):
        return 0.0 if self.diverged else or_zero(self.attached().ranked().average_precision())

    def _dump(self):
        cdef CountWindow ring = self.attached()
        cdef Py_ssize_t age
        return self.skipped, [(ring.row_at(age).truth, ring.row_at(age).score) for age in range(ring.count)]

    def _add_state(self, state):
        skipped, rows = state
        self.skipped += skipped
        for truth, score in rows:
            self.push(truth != 0, score)
