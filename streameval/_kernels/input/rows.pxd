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
    double score          # NaN without one; 0 in a multiclass row that has entries
    double weight
    double ts
    int64_t serial        # rises in the order that a monitor scores rows
    const Entry* entries
    int entry_count
    bint backfilled       # it came long after its time


cdef class Rows:
    cdef Py_ssize_t count
    cdef const double* truth
    cdef const double* pred
    cdef const double* score     # NULL if no row has one
    cdef const double* weight    # NULL if every weight is 1
    cdef const double* ts        # NULL without times
    cdef const int64_t* serial   # NULL outside a monitor
    cdef const char* backfilled  # NULL if none is
    cdef Py_ssize_t* offsets     # where each row's entries start, or NULL
    cdef Entry* entries
    cdef Py_ssize_t entry_room
    cdef list owned

    cdef double* new_column(self) except NULL
    cdef int put_matrix(self, const double* scores, int width, double* likeliest) except -1
    cdef int put_entries(self, Py_ssize_t at, const Row* row) except -1


cdef inline bint is_ignored(double truth) noexcept nogil:
    """A stream keeps the label `ignore` as infinity, which no code or target is."""
    return truth == INFINITY


cdef inline void get_row(Rows rows, Py_ssize_t at, Row* row) noexcept nogil:
    row.truth = rows.truth[at]
    row.pred = rows.pred[at]
    row.score = rows.score[at] if rows.score != NULL else NAN
    row.weight = rows.weight[at] if rows.weight != NULL else 1.0
    row.ts = rows.ts[at] if rows.ts != NULL else NAN
    row.serial = rows.serial[at] if rows.serial != NULL else 0
    row.backfilled = rows.backfilled != NULL and rows.backfilled[at]
    row.entries = NULL
    row.entry_count = 0
    if rows.offsets != NULL:
        row.entries = rows.entries + rows.offsets[at]
        row.entry_count = rows.offsets[at + 1] - rows.offsets[at]


cdef void* reallocate(void* block, size_t size) except NULL nogil
cdef int own_entries(Row* row) except -1
