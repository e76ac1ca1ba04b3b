from typing import Any

from .accumulator import Kernel

class ComparisonKernel:
    _champion: Kernel
    _challenger: Kernel
    _by_brier: dict[str, float]
    _by_outcome: dict[str, float]
    _rows: int
    _improper: int
    _late: int
    _waiting: int
    _weight: float
    _heaviest: float
    def __init__(self, pattern: Kernel) -> None: ...
    def update(self, y_true: Any, champion: Any, challenger: Any, weight: Any = 1.0) -> None: ...
    def update_many(
        self, y_true: Any, champion: Any, challenger: Any, weight: Any = 1.0
    ) -> None: ...
