from ..input.rows cimport Entry, Row, Rows
from ..state.accumulator cimport RowCounter


cdef class Recipient(RowCounter):
    cdef int due, first, last  # how many of the router's rows are for it, and its links to them


cdef struct Held:
    Row row
    Py_ssize_t first_entry


cdef struct Link:
    int row
    int next


cdef class Router:
    cdef Held* held
    cdef Link* links
    cdef Entry* entries
    cdef Py_ssize_t row_count, link_count, entry_count
    cdef list recipients

    cdef int push(self, const Row* row, int recipients) except -1
    cdef int address(self, Recipient recipient) except -1
    cdef int deliver(self) except -1
    cdef Row* row_of(self, int link) noexcept
    cdef Rows columns_for(self, Recipient recipient)


cdef Router borrow()
cdef int give_back(Router router) except -1
