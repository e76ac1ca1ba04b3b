from typing import Any

from .sinks import Kernel, Sink

STEPS: int

class Steps(Sink):
    period: float
    too_old: int
    _pattern: Kernel
    _steps: dict[int, Kernel]
    _now: float
    _first_kept: int
    _first_serial: int
    def __init__(self, pattern: Kernel, period: float) -> None: ...
    def advance(self, now: Any) -> None: ...
    def update(  # type: ignore[override]
        self, y_true: Any, y_pred: Any = None, weight: Any = 1.0, *, y_score: Any = None, ts: Any
    ) -> None: ...
    def update_many(  # type: ignore[override]
        self, y_true: Any, y_pred: Any = None, weight: Any = 1.0, *, y_score: Any = None, ts: Any
    ) -> None: ...
    def _drop_before(self, first: int) -> None: ...
    def _index(self, ts: float) -> int: ...
    def _span(self, last: int) -> Kernel: ...
