"""What every accumulator does: summarise, merge, copy and turn into bytes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from streameval._kernels.input.classes import canonical
from streameval._kernels.state.accumulator import Kernel
from streameval._kernels.state.intervals import Interval
from streameval.accumulators import codec
from streameval.accumulators.catalogue import METRICS, Task

_MOST_ROWS = 2**62


class Accumulator(Kernel):
    """The exact, mergeable state of one task's metrics. ``n`` is the number of rows counted."""

    task: ClassVar[Task]
    _by_task: ClassVar[dict[str, type["Accumulator"]]] = {}

    def __init_subclass__(cls) -> None:
        Accumulator._by_task.setdefault(cls.task, cls)

    def summary(self) -> dict[str, float]:
        """Every metric of the task by name. An undefined one is NaN."""
        with self._encoder.lock:
            return {metric.name: getattr(self, metric.name) for metric in METRICS[self.task]}

    def intervals(self) -> dict[str, Interval]:
        """95% intervals, ``{name: (low, high)}``, for every metric.

        They take the rows to be independent draws. An undefined one is ``(nan, nan)``. A count or
        a bound is a fact about these rows and no estimate, so its interval has no width.
        """
        with self._encoder.lock:
            facts = (metric.name for metric in METRICS[self.task] if metric.is_fact)
            return self._intervals() | {name: (getattr(self, name),) * 2 for name in facts}

    def _intervals(self) -> dict[str, Interval]:
        raise NotImplementedError

    def merge(self, other: Self) -> None:
        """Adds the rows of another accumulator with the same settings."""
        if not isinstance(other, Accumulator) or other.task != self.task:
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        ours, theirs = self._meaning(), other._meaning()
        for name, value in ours.items():
            if value != theirs[name]:
                raise ValueError(f"cannot merge: {name} is {value} here and {theirs[name]} there")
        if self.n + other.n >= _MOST_ROWS:
            raise ValueError("cannot merge: together they hold over 2**62 rows")
        with _both(self, other):
            self._absorb(other)

    def copy(self) -> Self:
        twin = self._blank()
        with self._encoder.lock:
            twin._absorb(self)
        return twin

    def to_bytes(self) -> bytes:
        """The whole state, for `streameval.from_bytes`."""
        with self._encoder.lock:
            return codec.encode(self.task, self._encoder.settings, self._max_bins, self._dump())

    __bytes__ = to_bytes

    def _blank(self) -> Self:
        """An empty accumulator with these settings, which shares nothing with this one."""
        blank = type(self).__new__(type(self))
        Kernel.__init__(blank, type(self._encoder)(**self._encoder.settings), self._max_bins)
        return blank

    def _meaning(self) -> dict[str, Any]:
        """The settings, in the spelling by which they are compared."""
        settings = self._encoder.settings
        if "classes" in settings and (declared := self._encoder.codebook.declared):
            settings["classes"] = [canonical(label) for label in declared]
        return settings

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        total = self.copy()
        total.merge(other)
        return total

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        with _both(self, other):
            return (
                self.task == other.task
                and self._meaning() == other._meaning()
                and self._dump() == other._dump()
            )

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Callable[[bytes], "Accumulator"], tuple[bytes]]:
        return from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {headline(self)}>"


@contextmanager
def _both(a: Accumulator, b: Accumulator) -> Iterator[None]:
    """Holds two locks, taken in the one order that every thread agrees on."""
    first, second = sorted((a._encoder.lock, b._encoder.lock), key=id)
    with first, second:
        yield


def headline(accumulator: Accumulator) -> str:
    """The row count and the main metrics, on one line."""
    names = [metric.name for metric in METRICS[accumulator.task] if metric.headline]
    values = [f"{name}={getattr(accumulator, name):.4g}" for name in names]
    return " ".join([f"n={accumulator.n:,}", *values])


def from_bytes(data: bytes | bytearray | memoryview) -> Accumulator:
    """The accumulator whose `to_bytes` gave `data`. Anything else raises ValueError."""
    task, settings, max_bins, state = codec.decode(data)
    accumulator = Accumulator._by_task[task](**settings)._spawn(max_bins)
    accumulator._load(state)
    return accumulator
