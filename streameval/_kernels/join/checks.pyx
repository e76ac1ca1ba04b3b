"""Checks of an event's shape, and the words for what is wrong with it."""

from ..input.columns cimport object_of

import numpy as np

from ..input.errors import Refused, bad

# Clocks differ; past this many seconds ahead, a time is a mistake.
FARTHEST_AHEAD = 300


cdef bint is_true(str field, Value value, bint fits, str rule) except -1:
    """Reads a field that is true or false, and may be true only if the rest of its event `fits`."""
    given = object_of(value)
    if not isinstance(given, (int, float, np.bool_, np.number)) or given not in (0, 1):
        raise bad(field, given, "expected true or false")
    if given and not fits:
        raise bad(field, given, rule)
    return given


cdef object too_early(Value given, double ts, double now):
    why = f"{ts - now:,.0f} s ahead of now, and the most is {FARTHEST_AHEAD}"
    if abs(ts / 1000 - now) < abs(ts - now) / 2:
        why += "; is it in milliseconds?"
    return bad("ts", object_of(given), why)


cdef object incomplete(bint has_label, bint has_prediction):
    if has_label or has_prediction:
        half, other = ("label", "`y_pred` or `y_score`") if has_label else ("prediction", "`y_true`")
        return Refused(f"a {half} without {other} needs an `id` by which to be joined", "incomplete")
    return Refused("an event needs `y_true`, `y_pred` or `y_score`", "incomplete")
