from libc.stdint cimport int64_t

from ..input.rows cimport Row
from ..state.accumulator cimport Kernel, RowCounter
from ..state.ranks cimport Ranks


cdef class CountWindow(RowCounter):
    cdef readonly Py_ssize_t window_size
    cdef readonly Kernel _pattern
    cdef public bint _saved  # no row has changed since a checkpoint took them
    cdef public double _newest  # the time of the newest row that was not backfilled
    cdef Row* rows
    cdef Py_ssize_t count, room, oldest
    cdef bint owns_entries
    cdef Kernel live
    cdef Ranks ranks
    cdef Py_ssize_t unread, unranked  # rows since each was read

    cdef Row* row_at(self, Py_ssize_t age) noexcept
    cdef Ranks ranked(self)
    cpdef Kernel _view(self, bint ranked=*)
