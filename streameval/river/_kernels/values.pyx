"""What a river program hands to a metric, as plain Python values.

A tensor hashes by its identity and can change in place, so it can neither name a class nor wait in
a window. Arrays of any library are known by their `shape`, and no library is imported for that.
"""

from cpython.dict cimport PyDict_Next
from cpython.long cimport PyLong_AsDouble
from cpython.number cimport PyNumber_Index as index
from cpython.ref cimport PyObject
from libc.math cimport INFINITY

from streameval._kernels.input.columns cimport is_null

from math import prod
from numbers import Number

import numpy as np

from streameval._kernels.input.errors import bad, shown

cdef object TRUE = np.True_, FALSE = np.False_, MASKED = np.ma.masked
cdef type INTEGER = np.integer, FLOATING = np.floating, DURATION = np.timedelta64
cdef type SCALAR = np.generic, ARRAY = np.ndarray, INT64 = np.int64, FLOAT64 = np.float64
# `float` takes some of these, and drops the unit or the imaginary part.
cdef tuple NOT_REAL = (np.datetime64, np.complexfloating)


cpdef plain(value):
    """An array of one value as that value, a missing one as None, and a dict as a new one of such."""
    if is_plain(value):
        return value
    if type(value) is FLOAT64:
        return PyFloat_AS_DOUBLE(value)
    if type(value) is INT64:
        return index(value)
    if isinstance(value, dict):
        return plain_dict(value)
    if value is TRUE or value is FALSE:
        return value is TRUE
    if isinstance(value, SCALAR):
        if isinstance(value, DURATION):
            # numpy takes it for an integer, and `item` makes one of nanoseconds.
            return value.astype("timedelta64[us]").item()
        if isinstance(value, INTEGER):
            return index(value)
        return float(value) if isinstance(value, FLOATING) else value
    if type(value) is tuple:
        return tuple([plain(part) for part in <tuple>value])
    if value is MASKED or is_null(value):
        return None
    if size_of(value) == 1:
        return plain(value.flat[0] if isinstance(value, ARRAY) else value.item())
    return value


cdef dict plain_dict(given):
    cdef Py_ssize_t at = 0
    cdef PyObject* name
    cdef PyObject* score
    cdef bint already = type(given) is dict
    while already and PyDict_Next(given, &at, &name, &score):
        already = is_plain(<object>name) & is_plain(<object>score)
    if already:
        return (<dict>given).copy()
    out = {plain(key): plain(value) for key, value in given.items()}
    if len(out) < len(given):
        raise bad("y_pred", given, "it names a class twice")
    return out


cdef Py_ssize_t size_of(value) except -2:
    """How many values an array holds; -1 for anything else."""
    shape = getattr(value, "shape", None)
    return prod(shape) if isinstance(shape, tuple) and hasattr(value, "item") else -1


cpdef plain_label(y_true):
    """None can be a class, and a library's mark for a missing value cannot."""
    label = plain(y_true)
    if label is None and y_true is not None:
        raise bad("y_true", y_true, "the label is missing")
    return label


cdef int require_one(str field, label) except -1:
    if type(label).__hash__ is None or size_of(label) not in (-1, 1):
        raise bad(field, label, "expected one class")
    return 0


cdef enum Kind:
    WHOLE
    FRACTION
    TEXT
    MISSING
    OTHER


cdef Kind kind_of(label) except *:
    if isinstance(label, int):
        return WHOLE
    if isinstance(label, str):
        return TEXT
    if label is None or label != label:
        return MISSING
    if isinstance(label, (float, Number)):
        return WHOLE if label % 1 == 0 else FRACTION
    return OTHER


cdef bint is_comparable(label, pos_val) except -1:
    """Whether both could be classes of one problem. `pos_val` may come late, so only kinds can tell."""
    cdef Kind kind = kind_of(label), wanted = kind_of(pos_val)
    return kind == wanted or (kind == WHOLE and wanted == FRACTION)


cdef int require_comparable(str field, label, pos_val) except -1:
    require_class(field, label)
    if is_comparable(label, pos_val):
        return 0
    cdef Kind kind = kind_of(label)
    advice = "give the positive class as pos_val"
    if kind == FRACTION:
        advice = "this metric takes a class, not a probability"
    elif kind == MISSING:
        advice = "it is no class"
    raise bad(field, label, f"not of the same kind as pos_val={shown(pos_val)}; {advice}")


cdef double other_real(str field, item) except? -1:
    if type(item) is not int and (isinstance(item, NOT_REAL) or size_of(item) not in (-1, 1)):
        raise bad(field, item, "expected a number")
    try:
        return PyLong_AsDouble(item) if type(item) is int else <double>item
    except OverflowError:
        return INFINITY if item > 0 else -INFINITY
    except TypeError:
        raise bad(field, item, "expected a number") from None
