"""The threshold that decides each model's scores, and those that did before it."""

cimport cython
from libc.math cimport INFINITY

cdef enum:
    MOST_REMEMBERED = 100


@cython.final
cdef class Threshold:
    """It decided predictions with times from `first` to `last`."""


@cython.final
cdef class Thresholds:
    """`used` has each model's, in the order that they first decided a prediction."""

    def __init__(self, Encoder pattern):
        self.pattern, self.used = pattern, {}
        self.configure(pattern.threshold, {})

    def configure(self, double usual, dict by_model):
        self.usual, self.by_model, self.encoders = usual, by_model, {}

    def of(self, str model):
        return self.by_model.get(model, self.usual)

    def make(self, double value, double first=INFINITY, double last=-INFINITY):
        cdef Threshold made = Threshold.__new__(Threshold)
        if value not in self.encoders:
            self.encoders[value] = type(self.pattern)(**self.pattern.settings | {"threshold": value})
        made.encoder, made.value, made.first, made.last = self.encoders[value], value, first, last
        return made

    cdef Threshold current(self, str model):
        """A new one is kept only once it is noted, so that a refused event leaves nothing."""
        cdef double value = self.by_model.get(model, self.usual) if self.by_model else self.usual
        cdef list used = self.used.get(model)
        if used and (<Threshold>used[len(used) - 1]).value == value:
            return <Threshold>used[len(used) - 1]
        return self.make(value)

    cdef int note(self, str model, Threshold threshold, double ts) except -1:
        """It has decided a prediction of that time, which in a log may be NaN."""
        ts = ts if ts == ts else 0
        if threshold.first > threshold.last:
            self.used[model] = [*self.used.get(model, []), threshold][-MOST_REMEMBERED:]
        threshold.first, threshold.last = min(threshold.first, ts), max(threshold.last, ts)
        return 0
