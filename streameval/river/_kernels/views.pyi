from collections.abc import Callable
from typing import Any

from streameval._kernels.state.accumulator import Kernel

WORST: float

class View:
    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None: ...
    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None: ...

class NumberView(View):
    skipped: int
    diverged: int
    _rows: Any
    def _attach(
        self, rows: Kernel, read: Callable[[], float], scale: float, worst: float
    ) -> None: ...
    def get(self) -> float: ...
    def _dump(self) -> Any: ...
    def _add_state(self, state: Any) -> None: ...
