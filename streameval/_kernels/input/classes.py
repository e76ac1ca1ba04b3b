"""Which values name the same class, and how classes sort."""

import re
from numbers import Integral, Real
from typing import Any

import numpy as np

Label = int | float | str

MAX_NAME_BYTES = 256
OTHER = "__other__"
"""The segment, or the class, of the values that have no room for one of their own."""

# Only the spellings that a program writes for a whole number: "01" and "1.50" may be codes.
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(\.0)?")
_BOOLEANS = {"false": 0, "true": 1}


def canonical(value: object) -> Label | None:
    """The one spelling of a class, or None if the value cannot name one.

    JSON keys and command-line flags are text, so ``1``, ``1.0``, ``True``, ``"1"``, ``"+1"`` and
    ``"true"`` all become ``1``. A fraction stays a float, and is a class only if it is declared.
    """
    if isinstance(value, str):
        if not is_name(value):
            return None
        if whole := _WHOLE.fullmatch(value):
            return int(whole[1])
        # str.__str__ gives the text of a subclass, such as an enum, rather than its name.
        return _BOOLEANS.get(value.lower(), str.__str__(value))
    if isinstance(value, np.timedelta64):  # numpy takes it for an integer, whatever its unit
        return None
    if isinstance(value, Integral | np.bool_):
        number = int(value)
    elif isinstance(value, Real) and np.isfinite(float(value)):
        if not float(value).is_integer():
            return float(value)
        number = int(float(value))
    else:
        return None
    return number if abs(number) < 10**18 else canonical_long(number)


def canonical_long(number: int) -> str | None:
    """Integers too long for every format to hold are named by their digits."""
    return str(number) if number.bit_length() <= 128 else None


def largest_whole(dtype: Any) -> float:
    """Up to this, no other whole number rounds to one that a type of float holds."""
    return 2.0 ** (int(np.finfo(dtype).nmant) + 1) - 1


def rounding_of(value: object) -> str | None:
    """Why a float32 or float16 cannot be an id or a class, if it is too large to be one."""
    if isinstance(value, np.float32 | np.float16) and abs(value) > largest_whole(value.dtype):
        return (
            f"a {value.dtype} rounds whole numbers over {largest_whole(value.dtype):,.0f}, so "
            "that different ones can become one: keep them as integers"
        )
    return None


def is_name(text: str) -> bool:
    """Whether text is 1 to 256 bytes of UTF-8."""
    try:
        return 0 < len(text) <= MAX_NAME_BYTES and len(text.encode()) <= MAX_NAME_BYTES
    except UnicodeEncodeError:
        return False


def sort_key(label: Label) -> tuple[bool, Label]:
    """Numbers come first, then text."""
    return isinstance(label, str), label
