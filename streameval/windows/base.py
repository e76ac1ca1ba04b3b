"""What every window does: read as an accumulator of its rows."""

from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from streameval._kernels.input.encoders import Encoder
from streameval.accumulators import Accumulator
from streameval.accumulators.base import headline, html_table

A = TypeVar("A", bound=Accumulator)

_CHANGES_STATE = frozenset({"merge", "revert", "copy", "to_bytes"})


class Window(Generic[A]):
    """Reads as a fresh accumulator of the window's rows would: ``w.n``, ``w.f1``, ``w.classes``."""

    def _read(self, only: str | None = None) -> A:
        """The window's own accumulator, valid until the next row. Given the name of a property,
        it need be right for that one alone."""
        raise NotImplementedError

    def _extent(self) -> str:
        raise NotImplementedError

    def current(self) -> A:
        """An accumulator of the window's rows, which is the caller's to keep or change."""
        with self._encoder.lock:
            return self._read().copy()

    def summary(self) -> dict[str, float]:
        """Every metric of the task by name. An undefined one is NaN."""
        with self._encoder.lock:
            return self._read().summary()

    if TYPE_CHECKING:
        _pattern: Any
        _encoder: Encoder

    def __getattr__(self, name: str) -> Any:
        kind = type(self._pattern)
        if name.startswith("_") or name in _CHANGES_STATE or not hasattr(kind, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if callable(getattr(kind, name)):
            # Looked up at each call, so that a method kept in a variable follows the window.
            return partial(self._call, name)
        with self._encoder.lock:
            return getattr(self._read(only=name), name)

    def _call(self, name: str, /, *args: Any, **options: Any) -> Any:
        with self._encoder.lock:
            return getattr(self._read(), name)(*args, **options)

    def __repr__(self) -> str:
        with self._encoder.lock:
            return f"<{type(self).__name__} {self._extent()} {headline(self._read())}>"

    def _repr_html_(self) -> str:
        return html_table(self.current(), f"{type(self).__name__} {self._extent()}")


def pattern_of(accumulator: A) -> A:
    """A window's own empty accumulator, with the settings of the one that it was given."""
    if not isinstance(accumulator, Accumulator):
        raise TypeError(
            f"a window takes an accumulator such as BinaryMetrics(), not {accumulator!r}"
        )
    if accumulator.n:
        raise ValueError(f"a window starts empty, and this accumulator has {accumulator.n:,} rows")
    return accumulator._blank()


def with_ignored(state: tuple[Any, ...], length: int) -> tuple[Any, ...]:
    """A pickled window's state ends with `ignored`, which version 1 lacks."""
    return (*state, 0)[:length]
