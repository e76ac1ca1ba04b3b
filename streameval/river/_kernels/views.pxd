from streameval._kernels.input.lock cimport Lock
from streameval._kernels.input.rows cimport Row
from streameval._kernels.state.accumulator cimport Kernel


cdef enum:
    USABLE
    SKIPPED
    DIVERGED


cdef struct ClassScores:
    double own    # of the class asked for; 0 if it is left out
    double total
    bint named    # that class is not left out
    bint proper   # each is a probability


cdef class View:
    cdef Lock lock

    cdef int count(self, y_true, y_pred, double weight, int step) except -1
    cdef int require_held(self, y_true, y_pred, double weight) except -1


cdef class NumberView(View):
    cdef readonly long long skipped, diverged
    cdef readonly Kernel _rows
    cdef object read
    cdef double scale, worst

    cdef int encode(self, y_true, y_pred, Row* row) except -1
    cdef int take(self, const Row* row, int step) except -1
    cdef double measure(self) except? -1


cdef double read_weight(w) except? -1
cdef dict read_scores(dict scores, label, ClassScores* out)
cdef bint is_no_prediction(y_pred) noexcept
cdef double score_from(y_pred, pos_val) except? -1
cdef int require_counted(bint held) except -1
cdef int warn_of_divergence(metric, y_pred) except -1
