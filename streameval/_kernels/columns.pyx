"""A column of a batch, whatever container it came in, read one row at a time."""

from cpython.tuple cimport PyTuple_GET_ITEM

from collections.abc import Mapping

import numpy as np

from .errors import Refused, bad


cdef object object_of(Value value):
    """The value as the caller would recognise it in a message."""
    if value.item != NULL:
        return <object>value.item
    if value.vector != NULL:
        return []
    cdef object number = value.number
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


cdef class Column:
    cdef Value at(self, Py_ssize_t row) noexcept:
        if self.numbers == NULL:
            if self.count < 0:
                return value_of(self.constant)
            return Value(PyTuple_GET_ITEM(self.items, row), NAN, NULL, 0, NULL)
        if self.width < 0:
            return Value(NULL, self.numbers[row], NULL, 0, NULL)
        return Value(NULL, NAN, self.numbers + row * self.width, self.width, <PyObject*>self.names)

    cdef int _read_array(self, str field, array) except -1:
        if array.ndim == 2 and array.shape[1] == 1 and self.names is None:
            array = array[:, 0]
        if array.ndim != 1 and not (array.ndim == 2 and field == "y_score"):
            if array.ndim == 2 and field == "y_pred":
                raise bad(field, array, "it has several columns; did you mean `y_score=`?")
            raise Refused(f"{field} has shape {array.shape}: expected one column", f"bad_{field}")
        self.count = len(array)
        kind = array.dtype.kind
        if np.ma.is_masked(array):
            self.items = tuple(array.tolist())
            return 0
        if kind == "M" and field == "ts":
            array = (array.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        elif kind in "mM":
            raise Refused(f"{field} is a column of {array.dtype}", f"bad_{field}")
        elif kind not in "biuf" or not array.size or (kind in "iu" and _beyond_doubles(array)):
            self.items = tuple(array.tolist())
            return 0
        self.array = np.require(array, float, "CA")
        cdef const double[::1] flat = self.array.reshape(-1)
        self.numbers = &flat[0]
        if array.ndim == 2:
            self.width = array.shape[1]
        return 0

    cdef int _read_by_class(self, str field, dict columns) except -1:
        """Reads ``{class: column}``."""
        cdef Column first, other
        cdef list parts = []
        for values in columns.values():
            other = column(field, values, first.count if parts else -1)
            first = other
            parts.append(other)
        if not parts:
            raise bad(field, columns, "it names no class")
        self.names = tuple(columns)
        if all([(<Column>part).numbers != NULL and (<Column>part).width < 0 for part in parts]):
            return self._read_array(field, np.column_stack([(<Column>part).array for part in parts]))
        self.count = first.count
        self.items = tuple([
            dict(zip(self.names, [object_of((<Column>part).at(row)) for part in parts]))
            for row in range(self.count)
        ])
        return 0


cdef bint _beyond_doubles(array) except -1:
    return array.itemsize == 8 and (array.max() > 2**53 or array.min() < -(2**53))


cpdef Column constant(value):
    """A column that has one value in every row; None makes an absent column."""
    cdef Column out = Column.__new__(Column)
    out.count = out.width = -1
    out.constant = value
    return out


cdef Column ABSENT = constant(None)


cpdef Column column(str field, values, Py_ssize_t count=-1):
    """Reads a list, array, series or iterable, which has `count` rows unless that is -1."""
    if values is None:
        return ABSENT
    cdef Column out = Column.__new__(Column)
    out.width = -1
    if field == "y_score":
        values = _by_class(values)
    if isinstance(values, (list, tuple)):
        # Copied, as the caller's list might change while its items are borrowed.
        out.items = tuple(values)
        out.count = len(out.items)
    elif field == "y_score" and isinstance(values, Mapping):
        out._read_by_class(field, dict(values))
    elif _is_one_value(values) or isinstance(values, (Mapping, set, frozenset)):
        raise bad(field, values, "expected a column of values")
    elif hasattr(values, "__array__"):
        out._read_array(field, np.asanyarray(values))
    else:
        return column(field, list(values), count)
    if count >= 0 and out.count != count:
        raise Refused(
            f"{field} has length {out.count:,}, and the other columns {count:,}", "unequal_lengths"
        )
    return out


cpdef Column column_or_constant(str field, values, Py_ssize_t count):
    return constant(values) if _is_one_value(values) else column(field, values, count)


cdef bint _is_one_value(value) except -1:
    return (
        isinstance(value, (str, bytes, bytearray))
        or not (hasattr(value, "__iter__") or hasattr(value, "__array__"))
        or getattr(value, "ndim", 1) == 0
    )


cdef object _by_class(values):
    """A data frame's columns by name; anything else as it is."""
    if not hasattr(type(values), "columns"):
        return values
    names = list(getattr(values, "column_names", None) or values.columns)
    if len(names) == 1:
        return values[names[0]]
    return {name: values[name] for name in names}
