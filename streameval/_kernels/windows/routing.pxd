cimport cython
from libc.stdint cimport int64_t

from ..input.rows cimport Entry, Row, Rows
from .runs cimport MAX_TAGS, Place
from .sets cimport WindowSet


cdef struct Route:
    # Rows that go to one set of windows as one run.
    int64_t key  # its model, its tag and the code of its segment, and `what`; 0 in an empty slot
    int64_t moment
    double ts
    int count, number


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
    cdef int with_sets  # so many of the routes are known to have theirs
    cdef bint has_entries, any_backfilled

    cdef int resize(self, int room) except -1
    cdef int grow(self) except -1
    cdef int release(self) except -1
    cdef bint lacks_a_set(self, list sets) except -1
    cdef int push(self, const Row* row, int what, double note, int64_t moment, const Place* place, int tags) except -1
    cdef int deliver(self, owner, list sets, list names) except -1
    cdef int sort(self, list by_route) except -1

    cdef inline bint is_full(self, const Row* row) noexcept:
        return (
            (self.row_count == self.room) | (self.entry_count + row.entry_count > self.entry_room)
            | (self.link_count + MAX_TAGS >= 4 * self.room) | (self.route_count + MAX_TAGS >= self.room // 4)
        )


cdef WindowSet set_at(owner, list sets, int model, int tag, int code)
