cimport cython

cdef enum:
    MAX_CLASSES = 1000
    MAX_CODES = 2 * MAX_CLASSES + 1  # in a stream, labels may come on top of as many wrong answers
    MAX_NAMES = 65000
    SMALL = 128  # whole numbers under this find their code without a Python object


@cython.final
cdef class Codebook:
    cdef readonly list labels
    cdef readonly tuple declared
    cdef dict codes
    cdef list free
    cdef str advice
    cdef int small[SMALL]
    cdef public bint of_names

    cdef int code(self, str field, object label) except -1
    cdef int code_of_number(self, str field, double number) except -1
    cdef int codes_of_numbers(self, str field, const double* numbers, double* codes, Py_ssize_t count) except -1
    cdef int _look_up(self, str field, object label) except -1
    cdef bint precedes(self, int a, int b) except -1
    cpdef keep_only(self, used)
