cimport cython
from libc.stdint cimport int64_t

from ..input.rows cimport Entry, Row, Rows


cdef struct Route:
    # Rows that go to one set of windows as one run. A slot without a set is empty.
    void* set
    int64_t moment
    double ts
    int what, count, end


cdef struct Link:
    int row, route


@cython.final
cdef class Router:
    cdef Rows memory
    cdef Row* rows
    cdef double* notes
    cdef Entry* entries
    cdef Link* links
    cdef Route* routes  # an open hash table
    cdef int* used      # its slots, in order of first use
    cdef int* places
    cdef int room, entry_room, row_count, entry_count, link_count, route_count
    cdef bint has_entries, any_backfilled
    cdef list sets

    cdef int resize(self, int room) except -1
    cdef int push(self, const Row* row, int what, double note, int64_t moment, void** sets, int count) except -1
    cdef int deliver(self, list names) except -1
    cdef int sort(self) except -1

    cdef inline bint is_full(self, const Row* row, int sets) noexcept:
        return (
            self.row_count == self.room or self.entry_count + row.entry_count > self.entry_room
            or self.link_count + sets > 4 * self.room or self.route_count + sets > self.room // 4
        )

    cdef int grow(self) except -1
