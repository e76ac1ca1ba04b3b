"""Checks a value that has to be a number."""

from libc.math cimport NAN

from .columns cimport object_of

from decimal import Decimal
from numbers import Real

import numpy as np

from .arrays import from_tensor
from .errors import bad

cdef tuple NUMBER_TYPES = (np.floating, np.integer, np.bool_, Real, Decimal)
# numpy takes a duration for an integer, whatever its unit.
cdef type DURATION = np.timedelta64

cdef tuple KNOWN = (0, 1, np.float64, np.float32, np.int64, np.int32, np.bool_)
cdef Known known = Known(
    <PyObject*>KNOWN[0], <PyObject*>KNOWN[1], <PyTypeObject*>KNOWN[2], <PyTypeObject*>KNOWN[3],
    <PyTypeObject*>KNOWN[4], <PyTypeObject*>KNOWN[5], <PyTypeObject*>KNOWN[6],
)


cdef double _other_number(str field, item) except? -1:
    if not isinstance(item, (int, float, np.generic)):
        item = from_tensor(field, item)
    if (isinstance(item, NUMBER_TYPES) and type(item) is not DURATION) or (
        getattr(item, "shape", None) == () and not np.ma.is_masked(item)
        and np.asarray(item).dtype.kind in "biuf"
    ):
        try:
            return float(item)
        except (OverflowError, TypeError, ValueError):
            return NAN
    raise bad(field, item, "expected a number")


cdef double any_number(str field, Value value) except? -1:
    cdef double x = value.number
    if value.item != NULL:
        x = _other_number(field, object_of(value))
    if not fabs(x) <= LARGEST:
        raise bad(field, object_of(value), "expected a finite number of size at most 1e100")
    return x


cdef int refuse_weight(str field, Value value) except -1:
    raise bad(field, object_of(value), "a weight cannot be negative")
