"""The one exception for input that is not counted."""

import numpy as np

_SHOWN = 60


class Refused(ValueError):
    """Bad input. ``reason`` is a code from a small fixed set, fit to count by."""

    def __init__(self, text: str, reason: str = "") -> None:
        super().__init__(text)
        self.reason = reason

    def in_row(self, row: int) -> "Refused":
        return type(self)(f"row {row}: {self}", self.reason)


def shown(value: object) -> str:
    """A value for an error message: escaped, and short and quick whatever its size or depth."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        return f"a {type(value).__name__.replace('ndarray', 'numpy array')}"
    if isinstance(value, int) and value.bit_length() > 400:
        return f"an integer of {value.bit_length()} bits"
    text = repr(value[:_SHOWN] if isinstance(value, str | bytes) else value)
    if "\n" in text:
        return f"a {type(value).__name__}"
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "…"


def bad(field: str, value: object, why: str) -> Refused:
    """The refusal of one field's value."""
    found = "missing" if value is None else shown(value)
    return Refused(f"{field} is {found}: {why}", f"bad_{field}")
