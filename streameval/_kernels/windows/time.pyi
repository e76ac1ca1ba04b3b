from typing import Any

from ..state.accumulator import Kernel
from .slices import Slices

class TimeWindow(Slices):
    period: float
    too_old: int
    _now: float
    def __init__(self, pattern: Kernel, period: float) -> None: ...
    def advance(self, now: Any) -> None: ...
    def update(  # type: ignore[override]
        self, y_true: Any, y_pred: Any = None, weight: Any = 1.0, *, y_score: Any = None, ts: Any
    ) -> None: ...
    def update_many(  # type: ignore[override]
        self, y_true: Any, y_pred: Any = None, weight: Any = 1.0, *, y_score: Any = None, ts: Any
    ) -> None: ...
