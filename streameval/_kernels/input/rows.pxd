cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t


cdef struct Entry:
    # One class's score in a multiclass row.
    double score
    int code


cdef struct Row:
    # A checked row of any task. Classes are their codes.
    double truth
    double pred
    double score          # NaN without one; any other number in a multiclass row that has entries
    double weight
    double ts
    int64_t serial        # rises in the order that a monitor scores rows
    const Entry* entries
    int entry_count
    bint backfilled       # it came long after its time


cdef enum:
    # An extent says where a row's entries start, and in its low bits how many there are.
    ENTRY_BITS = 10
    GATHERED = 2048


@cython.final
cdef class Rows:
    cdef Py_ssize_t count
    cdef const double* truth
    cdef const double* pred
    cdef const double* score     # NULL if no row has one
    cdef const double* weight    # NULL if every weight is 1
    cdef const int64_t* extents  # NULL without entries
    cdef const Entry* entries
    cdef Py_ssize_t entry_room
    cdef double* gathered
    cdef void** blocks
    cdef object source

    cdef void* allocate(self, size_t size) except NULL
    cdef double* new_column(self) except NULL
    cdef Entry* room_for_entries(self, Py_ssize_t used, Py_ssize_t more) except NULL
    cdef int gather(self, const Row* rows, const int* places, int count) except -1
    cdef Rows rearranged(self, const int64_t* places)


cdef inline int size_of(int64_t extent) noexcept nogil:
    return extent & ((1 << ENTRY_BITS) - 1)


cdef inline bint is_ignored(double truth) noexcept nogil:
    """A stream keeps the label `ignore` as infinity, which no code or target is."""
    return truth == INFINITY


cdef inline void get_row(Rows rows, Py_ssize_t at, Row* row) noexcept nogil:
    row.truth = rows.truth[at]
    row.pred = rows.pred[at]
    row.score = rows.score[at] if rows.score != NULL else NAN
    row.weight = rows.weight[at] if rows.weight != NULL else 1.0
    row.ts = row.serial = row.backfilled = row.entry_count = 0
    row.entries = NULL
    if rows.extents != NULL:
        row.entries, row.entry_count = rows.entries + (rows.extents[at] >> ENTRY_BITS), size_of(rows.extents[at])


cdef Rows new_rows(Py_ssize_t count, source)
cdef void* reallocate(void* block, size_t size) except NULL nogil
cdef int own_entries(Row* row) except -1
