"""Weights that halve every so many rows.

Rather than shrink every earlier weight, each new row gets a larger one: with a half-life of 1,000,
row 3,000 weighs 8 times what row 0 does. No ratio can tell the difference.

That cannot go on for ever, so rows come in generations of 64 half-lives. `held` has this
generation and the last, and `young` this one alone. When a generation ends, `young` is scaled
down to become `held`. Nothing is subtracted or cut short, so the sums stay exact: after a billion
rows of a constant target, its variance is still exactly 0.
"""

from libc.math cimport ceil, exp2
from libc.stdint cimport int64_t

from ..input.rows cimport Row, Rows
from ..state.accumulator cimport Kernel, RowCounter

cdef enum:
    HALF_LIVES = 64


cdef class FadingWindow(RowCounter):
    cdef readonly double half_life
    cdef readonly Kernel _pattern
    cdef public Kernel _held, _young
    cdef Kernel rescaled
    cdef int64_t generation  # its length in rows

    def __init__(self, Kernel pattern not None, double half_life):
        if self._pattern is not None:
            raise TypeError("a window is set up once")
        self._pattern = pattern
        self._encoder = pattern._encoder
        self.half_life = half_life
        self.generation = <int64_t>ceil(HALF_LIVES * half_life)
        self._clear()

    def _clear(self):
        self._held, self._young, self.rescaled = self._pattern._spawn(), self._pattern._spawn(), None

    cdef inline double boost(self, int64_t place) noexcept:
        """The factor for a generation's row, centred so that no weight leaves a double's range."""
        return exp2(place / self.half_life - HALF_LIVES // 2)

    cdef int make_room(self) except -1:
        self.rescaled = None
        if self._young.n == self.generation:
            self._young.scale(exp2(-self.generation / self.half_life))
            self._young.n = self._held.n  # the rows dropped count in `n` alone, as rows of weight 0 do
            self._held, self._young = self._young, self._pattern._spawn()
        return 0

    cdef int add(self, const Row* row) except -1:
        cdef Row boosted = row[0]
        self.make_room()
        boosted.weight *= self.boost(self._young.n)
        self._held.add(&boosted)
        return self._young.add(&boosted)

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef const double* given = rows.weight
        cdef double* boosted = rows.new_column()
        cdef Py_ssize_t at, end
        rows.weight = boosted
        while start < stop:
            self.make_room()
            end = min(stop, start + self.generation - self._young.n)
            for at in range(start, end):
                boosted[at] = (given[at] if given != NULL else 1.0) * self.boost(self._young.n + at - start)
            self._held.add_run(rows, start, end)
            self._young.add_run(rows, start, end)
            start = end
        rows.weight = given
        return 0

    cpdef set _codes(self):
        return self._held._codes()

    def _view(self):
        """The rows with the newest at its own weight, to read and not to keep."""
        if self.rescaled is None:
            self.rescaled = self._pattern._adopt(self._held)
            self.rescaled.scale(1 / self.boost(self._young.n - 1))
        return self.rescaled

    def __sizeof__(self):
        parts = [self._held, self._young, self.rescaled]
        return type(self).__basicsize__ + sum([part.__sizeof__() for part in parts])
