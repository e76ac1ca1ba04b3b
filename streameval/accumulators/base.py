"""What every accumulator does: summarise, merge, copy and turn into bytes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, ClassVar, Self

from msgspec import Struct

from streameval._kernels.input.classes import canonical
from streameval._kernels.state.accumulator import Kernel
from streameval._kernels.state.intervals import Interval
from streameval.accumulators import codec, plots
from streameval.accumulators.catalogue import METRICS, Task

_MOST_ROWS = 2**62


class Finding(Struct, frozen=True, gc=False):
    """One sentence, where a number would mislead."""

    code: str
    text: str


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

    def findings(self) -> list[Finding]:
        """Where these numbers would mislead, each as a ``code`` and a sentence of ``text``."""
        from streameval.accumulators.findings import of_rows  # which reads the subclasses

        with self._encoder.lock:
            return list(of_rows(self, self.summary(), self.intervals()))

    def plot(
        self,
        kind: str | None = None,
        ax: Any = None,
        *,
        label: str | None = None,
        classes: Iterable[object] | None = None,
        **style: Any,
    ) -> Any:
        """Draws on a matplotlib Axes, by default a new one, and returns it.

        Args:
            kind: ``roc``, ``pr``, ``calibration``, ``confusion`` or ``scores``; for regression,
                ``errors``.
            label: The model's name in the legend.
            classes: In a multiclass task, those to draw a curve for: by default the ten commonest.
            style: Goes to matplotlib, as ``color="red"``.
        """
        return plots.plot(self.copy(), kind, ax, label, classes, style)

    def merge(self, other: Self) -> None:
        """Adds the rows of another accumulator with the same settings."""
        if not isinstance(other, Accumulator) or other.task != self.task:
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        ours, theirs = self._meaning(), other._meaning()
        for name in ours | theirs:
            if (here := ours.get(name)) != (there := theirs.get(name)):
                raise ValueError(f"cannot merge: {name} is {here} here and {there} there")
        if self.n + other.n + self.ignored + other.ignored >= _MOST_ROWS:
            raise ValueError("cannot merge: together they hold over 2**62 rows")
        with _both(self, other):
            self._absorb(other)
            self._ignored += other.ignored

    def copy(self) -> Self:
        twin = self._blank()
        with self._encoder.lock:
            twin._absorb(self)
            twin._ignored = self.ignored
        return twin

    def to_bytes(self) -> bytes:
        """The whole state, for `streameval.from_bytes`."""
        with self._encoder.lock:
            fields = self._encoder.settings | ({"ignored": self.ignored} if self.ignored else {})
            return codec.encode(self.task, fields, self._max_bins, self._dump())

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
                and self.ignored == other.ignored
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

    def _repr_html_(self) -> str:
        with self._encoder.lock:
            return html_table(self, type(self).__name__)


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


def html_table(accumulator: Accumulator, title: str) -> str:
    """Its metrics with their intervals, and then its findings, for a notebook."""

    def number(value: float) -> str:
        return (
            "undefined"
            if value != value
            else f"{value:,.0f}"
            if 1e3 <= abs(value) < 1e15
            else f"{value:.4g}"
        )

    intervals, rows = accumulator.intervals(), []
    for name, value in accumulator.summary().items():
        low, high = intervals[name]
        interval = f"{number(low)} to {number(high)}" if low < high else ""
        rows.append(f"<tr><th>{name}</th><td>{number(value)}</td><td>{interval}</td></tr>")
    notes = "".join(f"<p>{escape(each.text)}</p>" for each in accumulator.findings())
    return (
        f"<table><caption>{escape(title)} n={accumulator.n:,}</caption><thead><tr><th>metric</th>"
        f"<th>value</th><th>95% interval</th></tr></thead><tbody>{''.join(rows)}</tbody></table>"
        f"{notes}"
    )


def from_bytes(data: bytes | bytearray | memoryview) -> Accumulator:
    """The accumulator whose `to_bytes` gave `data`. Anything else raises ValueError."""
    task, settings, max_bins, state = codec.decode(data)
    ignored = settings.pop("ignored", 0)
    accumulator = Accumulator._by_task[task](**settings)._spawn(max_bins)
    accumulator._ignored = ignored
    accumulator._load(state)
    return accumulator
