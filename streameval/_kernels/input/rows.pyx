"""A batch of checked rows, as columns."""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.string cimport memcpy


cdef void* reallocate(void* block, size_t size) except NULL nogil:
    cdef void* grown = PyMem_RawRealloc(block, size)
    if grown == NULL:
        with gil:
            raise MemoryError
    return grown


cdef int own_entries(Row* row) except -1:
    """Gives a row its own copy of its entries, for its holder to free."""
    cdef size_t size = row.entry_count * sizeof(Entry)
    row.entries = <Entry*>memcpy(reallocate(NULL, size), row.entries, size) if size else NULL
    return 0


cdef class Rows:
    def __cinit__(self, Py_ssize_t count):
        self.count = count
        self.owned = []

    def __dealloc__(self):
        PyMem_RawFree(self.offsets)
        PyMem_RawFree(self.entries)

    cdef double* new_column(self) except NULL:
        memory = PyByteArray_FromStringAndSize(NULL, (self.count + 1) * sizeof(double))
        self.owned.append(memory)
        return <double*>PyByteArray_AS_STRING(memory)

    cdef int put_matrix(self, const double* scores, int width, double* likeliest) except -1:
        """Gives every row a score for each code in turn, and finds the first of its highest."""
        cdef double* zeros = self.new_column()
        cdef double score, highest
        cdef Py_ssize_t at
        cdef int code, best
        self.offsets = <Py_ssize_t*>reallocate(NULL, (self.count + 1) * sizeof(Py_ssize_t))
        self.entries = <Entry*>reallocate(NULL, self.count * width * sizeof(Entry))
        for at in range(self.count):
            highest, best = scores[at * width], 0
            for code in range(width):
                score = scores[at * width + code]
                self.entries[at * width + code].score = score
                self.entries[at * width + code].code = code
                best += (code - best) * (score > highest)
                highest = score if score > highest else highest
            self.offsets[at], zeros[at], likeliest[at] = at * width, 0, best
        self.offsets[self.count], self.score = self.count * width, zeros
        return 0

    cdef int put_entries(self, Py_ssize_t at, const Row* row) except -1:
        """Called for every row in turn, or for none."""
        if at == 0:
            self.offsets = <Py_ssize_t*>reallocate(NULL, (self.count + 1) * sizeof(Py_ssize_t))
            self.offsets[0] = 0
        cdef Py_ssize_t start = self.offsets[at], end = start + row.entry_count
        if end > self.entry_room:
            self.entries = <Entry*>reallocate(self.entries, 2 * end * sizeof(Entry))
            self.entry_room = 2 * end
        if row.entry_count:
            memcpy(self.entries + start, row.entries, row.entry_count * sizeof(Entry))
        self.offsets[at + 1] = end
        return 0
