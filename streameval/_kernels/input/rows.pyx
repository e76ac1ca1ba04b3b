"""A batch of checked rows, as columns."""

cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.math cimport isnan
from libc.string cimport memcpy

cdef extern from "platform.h" nogil:
    void* with_huge_pages(void* block, size_t size)
    void __builtin_prefetch(const void*)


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

    cdef int gather(self, const Row* rows, const int* places, int count) except -1:
        """Becomes the rows at these places, which are at most `GATHERED`, and borrows their entries."""
        if self.gathered == NULL:
            self.gathered = <double*>self.allocate(5 * GATHERED * sizeof(double))
        cdef double* out = self.gathered
        cdef int64_t* extents = <int64_t*>out + 4 * GATHERED
        cdef int at, scored = 0, weighted = 0, entries = 0
        cdef const Row* row
        for at in range(count):
            __builtin_prefetch(&rows[places[min(at + 24, count - 1)]].pred)
            row = rows + places[at]
            out[at], out[GATHERED + at], out[2 * GATHERED + at], out[3 * GATHERED + at] = row.truth, row.pred, row.score, row.weight
            extents[at] = (<int64_t>row.entries - <int64_t>out) // <int64_t>sizeof(Entry) * (1 << ENTRY_BITS) + row.entry_count
            scored |= not isnan(row.score)
            weighted |= row.weight != 1
            entries |= row.entry_count
        self.count, self.truth, self.pred = count, out, out + GATHERED
        self.score = out + 2 * GATHERED if scored else NULL
        self.weight = out + 3 * GATHERED if weighted else NULL
        # Entries lie anywhere, and every block of memory starts at a multiple of their size.
        self.extents, self.entries = extents if entries else NULL, <const Entry*>out
        return 0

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
