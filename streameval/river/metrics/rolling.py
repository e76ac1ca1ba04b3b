"""Any metric over the last so many rows."""

from typing import Any, NoReturn, Self

from river.metrics import base

from streameval.river._kernels.auc import Scores
from streameval.river._kernels.window import Window
from streameval.river.metrics.protocol import Metric, Metrics, check_window_size, flat
from streameval.river.metrics.ranking import BinnedMetric

# Filling bins anew takes a step for each row. So bins that rows long gone made coarse are kept
# until this share of the window has left, or they put the AUC in more doubt than this.
_TOLERATED_SHARE = 1 / 64
_TOLERATED_ERROR = 1e-3


class _OfItsKind(Window):
    """Apart from `Rolling`, whose signature is then that of its ``__init__``."""

    def __new__(cls, metric: Any = None, *args: Any, **kwargs: Any) -> Self:
        kind: Any = cls
        if kind is Rolling:
            # river's `+` and its forests tell the kinds of metric apart by their base classes.
            classes = [each if isinstance(each, type) else type(each) for each in flat([metric])]
            for parent, special in _KINDS.items():
                if any(issubclass(each, parent) for each in classes):
                    kind = special
                    break
        window: Self = super().__new__(kind)
        return window


class Rolling(_OfItsKind, Metric):
    """A metric of exactly the last ``window_size`` rows, which is itself a metric of that kind.

    ``metric`` is a pattern, of which the window keeps an empty clone, or a class to call with
    ``kwargs``. It may be river's own, or a sum of metrics.

    >>> from streameval.river import metrics
    >>> recent = Rolling(metrics.MSE(), window_size=2)
    >>> for error in (1e9, 1, 1):
    ...     recent.update(0, error)
    >>> recent
    Rolling(MSE): 1.
    """

    def __init__(self, metric: Any, window_size: int, **kwargs: Any) -> None:
        if isinstance(metric, type):
            metric = metric(**kwargs)
        elif kwargs:
            raise TypeError(f"{', '.join(kwargs)} can only go with a metric's class")
        if isinstance(metric, base.Metrics):
            metric = Metrics(metric, metric.str_sep)
        for member in flat([metric]):
            if not isinstance(member, base.Metric) or isinstance(member, Rolling):
                raise TypeError(
                    f"Rolling takes a metric that can revert a row, not {type(member).__name__}"
                )
        self._attach(metric.clone(), check_window_size(window_size))

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> NoReturn:
        raise NotImplementedError("rows leave a window by themselves")

    def works_with(self, model: Any) -> bool:
        return bool(self.metric.works_with(model))

    bigger_is_better = property(lambda self: self.metric.bigger_is_better)
    works_with_weights = property(lambda self: self.metric.works_with_weights)
    requires_labels = property(lambda self: self.metric.requires_labels)
    cm = property(lambda self: self.metric.cm)
    _fmt = property(lambda self: self.metric._fmt)

    def _settings(self) -> dict[str, Any]:
        members = flat([self.metric])
        kinds = [(type(member).__name__, Metric._settings(member)) for member in members]
        return {"window_size": self.window_size, "metric": kinds}

    def __getstate__(self) -> Any:
        return vars(self), self.metric.clone(), self.window_size, self._dump()

    def __setstate__(self, state: Any) -> None:
        attributes, metric, window_size, rows = state
        vars(self).update(attributes)
        self._attach(metric, window_size)
        self._add_state(rows)

    def __repr__(self) -> str:
        if isinstance(self.metric, Metrics):
            return str(self.metric.str_sep.join(map(_shown, self.metric)))
        return _shown(self.metric)


def _shown(metric: Any) -> str:
    name, text = type(metric).__name__, repr(metric)
    return f"Rolling({name}){text[len(name) :]}" if text.startswith(f"{name}:") else text


class _RollingRegression(Rolling, base.RegressionMetric):
    pass


class _RollingClassification(Rolling, base.ClassificationMetric):
    pass


class _RollingBins(_RollingClassification):
    def get(self) -> Any:
        if isinstance(self.metric, Scores) and not self.metric._blurred():
            return Window.get(self)
        with self._guard:
            members = flat([self.metric])
            coarse = [m for m in members if isinstance(m, BinnedMetric) and m._blurred()]
            if coarse and (
                self._left >= self.window_size * _TOLERATED_SHARE
                or any(each._rows.auc_error > _TOLERATED_ERROR for each in coarse)
            ):
                self._left = 0
                for each in coarse:
                    each._start()
                    for row in self._dump():
                        each.update(*row)
            return self.metric.get()

    def __repr__(self) -> str:
        self.get()
        return super().__repr__()


_KINDS: dict[type, type] = {
    BinnedMetric: _RollingBins,
    base.RegressionMetric: _RollingRegression,
    base.ClassificationMetric: _RollingClassification,
}
# river names a metric in its reports by its class. Pickles go by `__qualname__`.
for _kind in _KINDS.values():
    _kind.__name__ = "Rolling"
