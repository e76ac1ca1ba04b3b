"""How the engine reads and names values, for code that brings events to it."""

from streameval._kernels.input.arrays import (
    Array,
    by_name,
    check_aligned,
    from_text,
    is_null,
    is_one_value,
    read_array,
    rows_by_name,
    unix_seconds,
)
from streameval._kernels.input.classes import MAX_NAME_BYTES, Label, canonical, rounding_of
from streameval._kernels.input.errors import Refused, bad, shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.input.lists import kinds_of
from streameval._kernels.input.times import LATEST, to_seconds
from streameval._kernels.libraries import require

__all__ = [
    "LATEST",
    "MAX_NAME_BYTES",
    "Array",
    "Label",
    "Refused",
    "bad",
    "by_name",
    "canonical",
    "check_aligned",
    "check_name",
    "from_text",
    "is_null",
    "is_one_value",
    "kinds_of",
    "read_array",
    "require",
    "rounding_of",
    "rows_by_name",
    "shown",
    "to_seconds",
    "unix_seconds",
]
