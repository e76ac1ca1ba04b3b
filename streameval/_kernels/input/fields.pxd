from .columns cimport Value
from ..join.ids cimport Digest


cpdef str check_name(str field, value)
cdef bint read_plain_id(Value value, Digest* digest) noexcept
cdef int read_id(Value value, Digest* digest) except -1
cdef str tag_text(Value value)
