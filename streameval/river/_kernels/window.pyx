"""The last so many rows of any river metric, each reverted as it leaves."""

from streameval._kernels.input.lock cimport Lock
from .values cimport is_plain, plain, plain_label
from .views cimport NumberView, View, read_weight

import warnings
from copy import copy

import numpy as np

from streameval._kernels.input.errors import Refused
from streameval._kernels.state.regression import RegressionKernel


cdef object unshared(value):
    """The value, or a copy if its owner could change it before it leaves a window."""
    value = plain(value)
    if type(value) is dict or is_plain(value):
        return value
    if hasattr(value, "detach"):
        return value.detach().clone()
    return copy(value) if isinstance(value, (list, np.ndarray)) else value


cdef class Window:
    cdef readonly object metric
    cdef readonly Py_ssize_t window_size
    cdef readonly Lock _guard
    cdef View view  # the metric, if its `update` and `revert` are the compiled ones
    cdef bint checks  # that the view holds a row, before taking it back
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
        # Someone may change the metric directly. Only a regression kernel, whose check is slow, is
        # safe to take back a row that it lacks.
        self.checks = not (isinstance(metric, NumberView) and isinstance(metric._rows, RegressionKernel))
        self.rows, self.oldest = [], 0

    cdef inline int count(self, y_true, y_pred, w, int step) except -1:
        cdef double weight = read_weight(w)
        if self.view is not None:
            if step < 0 and self.checks:
                self.view.require_held(y_true, y_pred, weight)
            return self.view.count(y_true, y_pred, weight, step)
        method = self.metric.update if step > 0 else self.metric.revert
        # Some of river's metrics take no weight.
        method(y_true, y_pred) if weight == 1 else method(y_true, y_pred, w)
        return 0

    def update(self, y_true, y_pred, w=1.0):
        """Counts one row, and takes back the one that leaves."""
        if not is_plain(y_true) & is_plain(y_pred) & is_plain(w):
            y_true, y_pred, w = unshared(plain_label(y_true)), unshared(y_pred), unshared(w)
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
