"""What every window does: read as an accumulator of its rows."""

from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from streameval._kernels.input.encoders import Encoder
from streameval.accumulators import Accumulator
from streameval.accumulators.base import headline, html_table

A = TypeVar("A", bound=Accumulator)

_OWN = {"update", "update_many", "reset", "ignored", "merge", "revert", "copy", "to_bytes"}
"""What a window does in its own way, or not at all."""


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

        def __getattr__(self, name: str) -> Any: ...

    def _get(self, name: str) -> Any:
        with self._encoder.lock:
            return getattr(self._read(name), name)

    def _call(self, name: str, /, *args: Any, **options: Any) -> Any:
        with self._encoder.lock:
            return getattr(self._read(), name)(*args, **options)

    def __repr__(self) -> str:
        with self._encoder.lock:
            return f"<{type(self).__name__} {self._extent()} {headline(self._read())}>"

    def _repr_html_(self) -> str:
        return html_table(self.current(), f"{type(self).__name__} {self._extent()}")


def _passed_on(name: str, member: object) -> property:
    """A window has it only if its accumulator does. A method that is kept follows the rows."""

    def method(window: Window[Any]) -> Any:
        getattr(window._pattern, name)
        return partial(window._call, name)

    return property(method if callable(member) else methodcaller("_get", name), doc=member.__doc__)


for _kind in Accumulator._by_task.values():
    for _name in set(dir(_kind)) - set(dir(Window)) - _OWN:
        if not _name.startswith("_"):
            setattr(Window, _name, _passed_on(_name, getattr(_kind, _name)))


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
