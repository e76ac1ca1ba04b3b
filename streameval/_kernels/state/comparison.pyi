from typing import Any

from .accumulator import Kernel
from .differences import Differences

PAIR_WIDTH: int

class ComparisonKernel:
    _champion: Kernel
    _challenger: Kernel
    _differences: tuple[Differences, ...]
    _improper: int
    _changes: int
    _late: int
    _waiting: int
    _early: int
    _last_truth: float
    _unordered: bytearray | None
    def __init__(self, pattern: Kernel) -> None: ...
    def _extend(self, pairs: Any) -> None: ...
    def update(self, y_true: Any, champion: Any, challenger: Any, weight: Any = 1.0) -> None: ...
    def update_many(
        self, y_true: Any, champion: Any, challenger: Any, weight: Any = 1.0
    ) -> None: ...
