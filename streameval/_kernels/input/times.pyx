"""A time, however it was given, as Unix seconds."""

from libc.math cimport fabs, isfinite

from .columns cimport object_of, value_of
from .numbers cimport number

from datetime import UTC, datetime

import numpy as np

from .arrays import unix_seconds
from .errors import bad

# The year 5138 in seconds, and 1973 in milliseconds.
LATEST = 1e11
cdef double latest = LATEST


cdef double any_time(str field, Value value) except? -1:
    cdef double ts = value.number
    if value.item != NULL:
        given = <object>value.item
        if isinstance(given, float):
            ts = given
        elif isinstance(given, (str, datetime, np.datetime64)):
            ts = _moment(field, given)
        elif given is None or isinstance(given, (bool, np.bool_)):
            raise bad(field, given, "expected Unix seconds, a datetime or ISO 8601 text")
        else:
            ts = number(field, value)
    if not fabs(ts) <= latest:
        why = "too large for Unix seconds; is it in milliseconds?" if isfinite(ts) else "not a time"
        raise bad(field, object_of(value), why)
    return ts


cdef double _moment(str field, given) except? -1:
    if isinstance(given, np.datetime64):
        return unix_seconds(given)
    try:
        moment = given
        if isinstance(given, str):
            # Some runs of digits would pass as a compact date, though they were Unix time.
            if len(given) > 64 or given.replace(".", "").isdigit():
                raise ValueError
            moment = datetime.fromisoformat(given)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise bad(field, given, "expected Unix seconds as a number, or ISO 8601 text") from None


def to_seconds(str field, value):
    """Unix seconds from a number, a datetime or ISO 8601 text. A time without a zone is UTC."""
    return seconds(field, value_of(value))
