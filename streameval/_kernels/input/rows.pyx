"""A batch of checked rows, as columns."""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.string cimport memcpy

cdef extern from "platform.h" nogil:
    void* with_huge_pages(void* block, size_t size)


cdef void* reallocate(void* block, size_t size) except NULL nogil:
    cdef void* grown = PyMem_RawRealloc(block, size)
    if grown == NULL:
        with gil:
            raise MemoryError
    return with_huge_pages(grown, size)


cdef int own_entries(Row* row) except -1:
    """Gives a row its own copy of its entries, for its holder to free."""
    cdef size_t size = row.entry_count * sizeof(Entry)
    row.entries = <Entry*>memcpy(reallocate(NULL, size), row.entries, size) if size else NULL
    return 0


cdef Rows new_rows(Py_ssize_t count, source):
    """`source` holds any memory that they point into and do not own."""
    cdef Rows rows = Rows.__new__(Rows)
    rows.count, rows.source = count, source
    return rows


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Rows:
    def __dealloc__(self):
        cdef void** block
        while self.blocks != NULL:
            block, self.blocks = self.blocks, <void**>self.blocks[0]
            PyMem_RawFree(block)

    cdef void* allocate(self, size_t size) except NULL:
        """Memory that lasts as long as the rows do. Each block begins with a link to the one before."""
        cdef void** block = <void**>reallocate(NULL, 16 + size)
        block[0], self.blocks = self.blocks, block
        return block + 2

    cdef double* new_column(self) except NULL:
        return <double*>self.allocate(self.count * sizeof(double))

    cdef Entry* room_for_entries(self, Py_ssize_t used, Py_ssize_t more) except NULL:
        """Where the next go, after the `used` ones."""
        if used + more > self.entry_room:
            self.entry_room = max(2 * used, used + more)
            grown = <Entry*>self.allocate(self.entry_room * sizeof(Entry))
            self.entries = <Entry*>memcpy(grown, self.entries, used * sizeof(Entry)) if used else grown
        return <Entry*>self.entries + used

    cdef Rows rearranged(self, const int64_t* places):
        """The same rows, each moved to its place."""
        cdef Rows rows = new_rows(self.count, self)
        rows.truth, rows.pred = moved(rows, self.truth, places), moved(rows, self.pred, places)
        rows.score, rows.weight = moved(rows, self.score, places), moved(rows, self.weight, places)
        rows.extents, rows.entries = <const int64_t*>moved(rows, <const double*>self.extents, places), self.entries
        return rows


cdef const double* moved(Rows rows, const double* column, const int64_t* places) except? NULL:
    if column == NULL:
        return NULL
    cdef double* out = rows.new_column()
    cdef Py_ssize_t at
    for at in range(rows.count):
        memcpy(out + places[at], column + at, sizeof(double))
    return out
