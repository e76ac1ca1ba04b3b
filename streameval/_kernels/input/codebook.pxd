cimport cython

cdef enum:
    MAX_CLASSES = 1000
    MAX_CODES = 2 * MAX_CLASSES + 1  # in a stream, labels may come on top of as many wrong answers
    MAX_NAMES = 65000
    SMALL = 4096  # whole numbers under this find their code without a Python object


@cython.final
cdef class Codebook:
    cdef readonly list labels
    cdef readonly tuple declared
    cdef dict codes
    cdef list free
    cdef str advice
    cdef short* small  # by number, or -1
    cdef int small_count
    cdef tuple heading  # the names that `codes_of` was last given
    cdef bytearray heading_codes
    cdef public bint of_names

    cdef int code(self, str field, object label) except -1
    cdef const int* codes_of(self, tuple names) except NULL
    cdef bint are_codes(self, double least, double most) noexcept
    cdef int _enter(self, object name, int code) except -1
    cdef int _look_up(self, str field, object label) except -1
    cdef bint precedes(self, int a, int b) except -1
    cpdef keep_only(self, used)

    cdef inline int code_of_number(self, double number) noexcept:
        """-1 unless it is small, and a class already."""
        cdef unsigned int whole = <int>number if 0 <= number < SMALL else SMALL
        return self.small[whole] if whole < <unsigned int>self.small_count and whole == number else -1
