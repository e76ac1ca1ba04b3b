"""The window of the last so many rows."""

import sys
from numbers import Integral
from typing import Any, cast

from streameval._kernels.input.errors import shown
from streameval._kernels.windows.count import CountWindow
from streameval.accumulators.catalogue import TRAITS
from streameval.accumulators.upgrade import respellings
from streameval.windows.base import A, Window, pattern_of, with_ignored

_RANKED = {None, "ece", *(name for name, each in TRAITS.items() if each.source == "histogram")}


class Rolling(Window[A], CountWindow):
    """The metrics of exactly the last ``window_size`` rows.

    >>> from streameval import RegressionMetrics
    >>> w = Rolling(RegressionMetrics(), window_size=2)
    >>> w.update_many([0, 0, 0], [1e9, 1, 1])
    >>> w.n, w.mse
    (2, 1.0)
    """

    auc = CountWindow.auc

    def __init__(self, accumulator: A, window_size: int) -> None:
        if (
            isinstance(window_size, bool)
            or not isinstance(window_size, Integral)
            or not 0 < window_size <= sys.maxsize
        ):
            raise ValueError(f"window_size is {shown(window_size)}: expected a count of 1 or more")
        CountWindow.__init__(self, pattern_of(accumulator), window_size)

    def _read(self, only: str | None = None) -> A:
        return cast(A, self._view(only in _RANKED))

    def _extent(self) -> str:
        return f"of {self.window_size:,} rows:"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._encoder.lock:
            codebook = self._encoder.codebook
            state = (list(codebook.labels) if codebook else None, self._dump(), self.ignored)
            return type(self), (self._pattern, self.window_size), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        labels, rows, self._ignored = with_ignored(state, 3)
        if labels is not None:
            names = respellings(labels)
            self._encoder.codebook.restore([names.get(label, label) for label in labels])
        self._load(rows)
