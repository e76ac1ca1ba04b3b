"""Checks an event's names, id and tags."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.math cimport fabs, isnan
from libc.stdint cimport int64_t

from .columns cimport is_in_column, is_null, object_of, text_of
from ..join.ids cimport digest_of_integer, digest_of_text

from uuid import UUID

import numpy as np

from .errors import bad
from .classes import MAX_NAME_BYTES, is_name, rounding_of

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object)

cdef Py_ssize_t LONGEST = MAX_NAME_BYTES


cdef inline bint is_short_text(value) except -1:
    if type(value) is str and PyUnicode_IS_ASCII(value):
        return 0 < len(<str>value) <= LONGEST
    return isinstance(value, str) and is_name(value)


cpdef str check_name(str field, value):
    """The name of a stream, model or tag; ValueError unless it is 1 to 256 bytes of text."""
    if not is_short_text(value):
        raise bad(field, value, f"a name is 1 to {LONGEST} bytes of text")
    return value if type(value) is str else str.__str__(value)


cdef bint read_plain_id(Value value, Digest* digest) noexcept:
    """Reads an id that is ASCII text, or that lies in an array. False for any other."""
    cdef Py_ssize_t size
    cdef const char* text
    if is_in_column(value):
        text = text_of(value, &size)
        digest[0] = digest_of_text(text, size)
        return True
    if value.item == NULL:
        # A column of whole numbers with a gap in it comes as floats.
        if not (fabs(value.number) < 2.0**53 and value.number == <int64_t>value.number):
            return False
        digest[0] = digest_of_integer(<int64_t>value.number)
        return True
    given = <object>value.item
    if not (type(given) is str and PyUnicode_IS_ASCII(given) and 0 < PyUnicode_GET_LENGTH(given) <= LONGEST):
        return False
    digest[0] = digest_of_text(<const char*>PyUnicode_DATA(given), PyUnicode_GET_LENGTH(given))
    return True


cdef int read_id(Value value, Digest* digest) except -1:
    cdef Py_ssize_t size
    cdef const char* text
    if read_plain_id(value, digest):
        return 0
    given = object_of(value)
    if type(given) is not int and isinstance(given, (float, np.floating)):
        if why := rounding_of(given):
            raise bad("id", given, why)
        if read_plain_id(Value(NULL, given), digest):
            return 0
    elif value.item != NULL and type(given) is not np.timedelta64:
        if (type(given) is int and given.bit_length() <= 256) or isinstance(given, (UUID, np.integer)):
            given = str(given)
        if is_short_text(given):
            text = PyUnicode_AsUTF8AndSize(given, &size)
            digest[0] = digest_of_text(text, size)
            return 0
    raise bad("id", object_of(value), f"an id is an integer or 1 to {LONGEST} bytes of text")


cdef str tag_text(Value value):
    """A tag's value as the name of its segment, or None if the row lacks the tag."""
    given = object_of(value)
    if type(given) is not str:
        if isinstance(given, np.generic) and given.dtype.kind not in "mM":
            given = given.item()
        if isnan(given) if isinstance(given, float) else is_null(given):
            return None
        if isinstance(given, bool):
            return "true" if given else "false"
        if isinstance(given, float):
            return str(int(given) if given.is_integer() and abs(given) <= 2**53 else given)
        if isinstance(given, int) and given.bit_length() <= 256:
            return str(int(given))
    if is_short_text(given):
        return given if type(given) is str else str.__str__(given)
    if isinstance(given, str) and not given:
        return None
    raise bad("tags", given, f"a tag's value is a number, a boolean or up to {LONGEST} bytes of text")
