from typing import Any

from ..state.accumulator import Kernel, RowCounter
from .predictions import Predictions
from .timeline import Timeline

class Slice:
    rows: Any
    pending: int
    expired: int
    saved: bool
    predictions: Predictions | None
    def __init__(
        self,
        rows: Kernel,
        pending: int = 0,
        expired: int = 0,
        predictions: Predictions | None = None,
    ) -> None: ...
    @property
    def count(self) -> int: ...
    def absorb(self, other: Slice) -> None: ...
    def __bytes__(self) -> bytes: ...

class Slices(RowCounter):
    _pattern: Any
    _timeline: Timeline
    _fine: dict[int, Slice]
    _coarse: dict[int, Slice]
    _past: dict[int, Slice]
    _cells: int
    _past_periods: int
    _follows_labels: bool
    def __init__(self, pattern: Kernel, timeline: Timeline, coarse_only: bool = False) -> None: ...
    def _in_order(self) -> list[tuple[float, Slice]]: ...
    def _absorb(self, ts: float, other: Slice) -> None: ...
    def _remember(self, period: int, left: Slice) -> None: ...
    def _slide(self) -> None: ...
    def _span(self, last: int) -> Slice: ...
    def _span_rows(self, last: int) -> Kernel: ...
    def _prepare_next(self, last: int, now: float, delay: float) -> None: ...
