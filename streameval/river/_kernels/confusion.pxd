cimport cython

from streameval._kernels.input.lock cimport Lock
from streameval._kernels.state.sums cimport Count


@cython.final
cdef class Class:
    cdef object label
    cdef dict cells  # its row of the matrix, by the label predicted
    cdef Count hits, actual, predicted


@cython.final
cdef class Cell:
    cdef Class truth, pred
    cdef Count count


@cython.final
cdef class Confusion:
    cdef readonly long long n
    cdef dict classes, memo
    cdef Count hits, total
    cdef Lock lock

    cdef Class open_class(self, label)
    cdef Cell find_cell(self, y_true, y_pred)
    cdef Cell open_cell(self, y_true, y_pred)
    cdef int count(self, y_true, y_pred, double weight, int step) except -1
    cdef int add(self, Cell cell, double weight, int step) except -1
    cdef bint holds(self, Cell cell, double weight) except -1
    cdef object whole(self, Count* count)
    cdef tuple against_rest(self, Class one)
    cdef Class find(self, pos_val)
    cpdef tuple margins(self)


cdef inline bint is_real(Class one) noexcept:
    """None stands for no decision, and is a class only if some row is of it."""
    return one.label is not None or one.actual.rows > 0
