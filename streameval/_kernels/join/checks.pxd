from ..input.columns cimport Value


cdef bint is_true(str field, Value value, bint fits, str rule) except -1
cdef object too_early(Value given, double ts, double now)
cdef object incomplete(bint has_label, bint has_prediction)
