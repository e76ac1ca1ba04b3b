"""What every metric here adds to river's protocol, and the container that ``+`` makes."""

import copyreg
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from river.metrics import base

from streameval._kernels.input.errors import bad
from streameval.accumulators import RegressionMetrics
from streameval.river._kernels.labels import decision
from streameval.river._kernels.values import plain, plain_label
from streameval.windows import Rolling


class Metric(base.Metric):
    """A subclass keeps its rows outside ``__dict__``, and has ``_dump`` and ``_add_state``."""

    _fmt: str

    if TYPE_CHECKING:

        def _dump(self) -> Any: ...
        def _add_state(self, state: Any) -> None: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_eval" in vars(cls):
            raise TypeError(
                f"{cls.__name__} defines _eval, which a compiled metric never calls: "
                "derive it from river's own class"
            )

    def _start(self) -> None:
        """Makes what keeps its rows, unless it has that from the first."""

    def merge(self, other: Self) -> None:
        """Adds the rows of another metric of the same class and settings."""
        self._check_merge(other)
        self._add_state(other._dump())

    def _check_merge(self, other: Self) -> None:
        if type(other) is not type(self):
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        ours, theirs = self._settings(), other._settings()
        for name, value in ours.items():
            if value != theirs[name]:
                raise ValueError(
                    f"cannot merge: {name} is {value!r} here and {theirs[name]!r} there"
                )

    def _settings(self) -> dict[str, Any]:
        """The arguments that decide what a row means."""
        names = ["pos_val", "beta", "window_size"]
        if isinstance(self, base.BinaryMetric):  # A report's decimals only say how it prints.
            names.append("decimals")
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        twin: Self = super().clone(new_params, include_attributes)
        if include_attributes:
            twin._add_state(self._dump())
        return twin

    def __add__(self, other: Any) -> "Metrics":
        return Metrics([])._joined(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> Any:
        return vars(self) | self._settings(), self._dump()

    def __setstate__(self, state: Any) -> None:
        self._start()
        for name, value in state[0].items():
            setattr(self, name, value)
        self._add_state(state[1])

    def __repr__(self) -> str:
        name = type(self).__name__
        if diverged := getattr(self, "diverged", 0):
            return f"{name}: diverged ({diverged:,} of its predictions cannot be scored)"
        value = format(self.get(), self._fmt)
        return f"{name}: {value if 'e' in value else value.rstrip('0')}"


def _is_regression(metric: Any) -> bool:
    if isinstance(metric, base.Metrics):
        return any(map(_is_regression, metric))
    return isinstance(metric, base.RegressionMetric)


class Metrics(base.Metrics):
    """Several metrics behind one ``update``, as ``a + b`` makes them, river's own included.

    A row counts once in each, even if a metric is listed twice or several share a matrix. If one
    refuses it, the others give it back. A window cannot, so windows are the last to be given it.

    >>> from streameval.river import metrics
    >>> both = metrics.Accuracy() + metrics.ROCAUC()
    >>> both.update(True, {False: 0.6, True: 0.4})
    >>> both.update(False, {False: 0.9, True: 0.1})
    >>> both.get()
    [0.5, 1.0]
    """

    def __init__(self, metrics: Iterable[Any], str_sep: str = "\n") -> None:
        super().__init__(flat(metrics), str_sep)
        self._plan()

    def _plan(self) -> None:
        """Finds what to update, and whether each takes a class rather than probabilities."""
        self._planned = list(self.data)
        takers: dict[int, tuple[Any, bool]] = {}
        regression = _is_regression(self)
        for metric in flat(self.data):
            labels = not regression and getattr(metric, "requires_labels", True)
            holder = _holder(metric)
            taker, _ = takers.get(id(holder), (metric, labels))
            takers[id(holder)] = metric if taker is metric else holder, labels
        self._takers = sorted(takers.values(), key=lambda taker: _is_window(taker[0]))
        self._mixed = len({labels for _, labels in self._takers}) == 2

    def _each(self, method: str, y_true: Any, y_pred: Any, w: float) -> None:
        if self._planned != self.data:
            self._plan()
        # river's own members need plain values as much as ours do.
        y_true, y_pred, w = plain_label(y_true), plain(y_pred), plain(w)
        label = y_pred
        if self._mixed:
            if isinstance(y_pred, dict):
                label = decision(y_pred)
            elif isinstance(y_pred, float) and y_pred % 1:
                raise bad("y_pred", y_pred, "these metrics together need {class: probability}")
        # Some of river's metrics take no weight.
        weight = () if w == 1 else (w,)
        done = 0
        try:
            for taker, labels in self._takers:
                getattr(taker, method)(y_true, label if labels else y_pred, *weight)
                done += 1
        except Exception:
            for taker, labels in self._takers[:done]:
                if not _is_window(taker):
                    undo = taker.revert if method == "update" else taker.update
                    undo(y_true, label if labels else y_pred, *weight)
            raise

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        self._each("update", y_true, y_pred, w)

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        self._each("revert", y_true, y_pred, w)

    def merge(self, other: Iterable[Any]) -> None:
        """Adds the rows of the same metrics, in the same order."""
        ours, theirs = flat(self), flat([other])
        if len(ours) != len(theirs):
            raise ValueError(f"cannot merge {len(theirs)} metrics into {len(ours)}")
        states = {}
        for metric, source in zip(ours, theirs, strict=True):
            if not isinstance(metric, Metric):
                raise ValueError(f"cannot merge {type(metric).__name__}, which is river's own")
            metric._check_merge(source)
            states[id(_holder(metric))] = metric, source._dump()
        for metric, state in states.values():
            metric._add_state(state)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        twins = (metric.clone(include_attributes=include_attributes) for metric in flat(self))
        params: dict[str, Any] = {"metrics": twins, "str_sep": self.str_sep}
        return type(self)(**params | (new_params or {}))

    @property
    def metrics(self) -> list[Any]:
        """river's ``clone`` of a model finds each argument of its metric under the same name."""
        return list(self)

    def __add__(self, other: Any) -> Self:
        return self._joined(self, other)

    def __radd__(self, other: Any) -> Self:
        return self._joined(other, self)

    __iadd__ = __add__

    def _joined(self, *sides: Any) -> Self:
        members = flat(sides)
        for member in members:
            kind = (
                base.RegressionMetric if _is_regression(members[0]) else base.ClassificationMetric
            )
            if not isinstance(member, kind):
                names = f"{type(members[0]).__name__} and {type(member).__name__}"
                raise ValueError(f"{names} metrics are not compatible")
        return type(self)(members, self.str_sep)


def flat(metrics: Iterable[Any]) -> list[Any]:
    return [
        member
        for metric in metrics
        for member in (flat(metric) if isinstance(metric, base.Metrics) else [metric])
    ]


def _holder(metric: Any) -> Any:
    """What keeps a metric's rows. A window's matrix takes rows from that window alone."""
    return metric if _is_window(metric) else getattr(metric, "cm", metric)


def _is_window(metric: Any) -> bool:
    return hasattr(metric, "window_size")


def check_window_size(window_size: int) -> int:
    """By the rule, and in the words, of the engine's own window."""
    return Rolling(RegressionMetrics(), window_size).window_size
