"""The window in which old rows count for less and less."""

from numbers import Real
from typing import Any, cast

from streameval._kernels.input.errors import shown
from streameval._kernels.windows.fading import FadingWindow
from streameval.windows.base import A, Window, pattern_of, with_ignored

# Every other property is a count of rows or a ratio, which the scale of the weights cannot change.
_WEIGHTS = frozenset({"tp", "fp", "tn", "fn", "confusion_matrix"})


class Fading(Window[A], FadingWindow):
    """The metrics of all rows, with weights that halve every ``half_life`` rows.

    >>> from streameval import RegressionMetrics
    >>> w = Fading(RegressionMetrics(), half_life=1)
    >>> w.update_many([0, 0], [4, 1])
    >>> w.mae  # (4/2 + 1) / (1/2 + 1)
    2.0
    """

    def __init__(self, accumulator: A, half_life: float) -> None:
        if (
            isinstance(half_life, bool)
            or not isinstance(half_life, Real)
            or not 0.1 <= half_life <= 1e15
        ):
            raise ValueError(f"half_life is {shown(half_life)}: expected 0.1 to 1e15 rows")
        FadingWindow.__init__(self, pattern_of(accumulator), half_life)

    def _read(self, only: str | None = None) -> A:
        return cast(A, self._view() if only is None or only in _WEIGHTS else self._held)

    def _extent(self) -> str:
        return f"by half in {self.half_life:,g} rows:"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._encoder.lock:
            state = cast(A, self._held).copy(), cast(A, self._young).copy(), self.ignored
            return type(self), (self._pattern, self.half_life), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *kept, self._ignored = with_ignored(state, 3)
        self._held, self._young = map(self._pattern._adopt, kept)
