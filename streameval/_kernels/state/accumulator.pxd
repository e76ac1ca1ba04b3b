from ..input.encoders cimport Encoder
from ..input.rows cimport Entry, Row, Rows

cdef enum:
    FEWEST_IN_BLOCK = 16
    # Taking the GIL back can cost 5 ms beside a busy thread, so a run of up to so many rows keeps it.
    SHORT_RUN = 2048


cdef class RowCounter:
    cdef readonly Encoder _encoder
    cdef public long long _ignored

    cdef int add(self, const Row* row) except -1
    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef int relabel(self, const Row* row, double truth) except -1
    cpdef set _codes(self)

    cdef inline void begin_row(self) noexcept:
        """Another thread could free a new class's code before its row is added, so such an encoder
        is locked from here to `end_row`. For any other, waiting just ahead of the change will do."""
        if self._encoder.finds_classes:
            self._encoder.lock.acquire()

    cdef inline void end_row(self) noexcept:
        if self._encoder.finds_classes:
            self._encoder.lock.release()

    cdef bint leaves_out(self, y_true, int step) except -1
    cdef int free_codes(self) except -1
    cdef int encode(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1
    cdef tuple read_columns(self, y_true, y_pred, weight, y_score, ts)
    cdef Rows encode_many(self, tuple columns)


cdef class Kernel(RowCounter):
    cdef readonly long long n
    cdef long long removed
    cdef readonly int _max_bins
    cdef public int _many_class_bins  # see multiclass.pyx
    cdef dict memo
    cdef long long memo_stamp

    cdef int add_rows(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
    cdef int add_one(self, const Row* row) except -1 nogil
    cdef bint add_block(self, Rows rows, Py_ssize_t start, int n) except -1 nogil
    cdef int remove(self, const Row* row) except -1
    cdef bint holds(self, const Row* row) except -1
    cdef bint blurred(self) noexcept
    cdef int bins_each(self) noexcept
    cdef void begin_as_fine_as(self, Kernel other, bint first) noexcept
    cdef int scale(self, double factor) except -1
    cpdef Kernel _spawn(self, int max_bins=*)
    cpdef Kernel _adopt(self, Kernel other)
    cpdef _absorb(self, Kernel other)
