from .rows cimport Entry, Row, Rows
from .sinks cimport Sink


cdef class Addressee(Sink):
    cdef int due, first, last  # how many of the backlog's rows are for it, and its links to them


cdef struct Held:
    Row row
    Py_ssize_t first_entry


cdef struct Link:
    int row
    int next


cdef class Backlog:
    cdef Held* held
    cdef Link* links
    cdef Entry* entries
    cdef Py_ssize_t row_count, link_count, entry_count
    cdef list addressees

    cdef int push(self, const Row* row, int addressees) except -1
    cdef int address(self, Addressee addressee) except -1
    cdef int deliver(self) except -1
    cdef Row* row_of(self, int link) noexcept
    cdef Rows columns_for(self, Addressee addressee)


cdef Backlog borrow()
cdef int give_back(Backlog backlog) except -1
