from enum import IntFlag
from typing import Any

from .confusion import Confusion
from .views import View

class Weighing(IntFlag):
    ALIKE = 0
    ALIKE_WITH_ROWS = 1
    BY_ROWS = 2

def decision(y_pred: Any) -> Any: ...

class Labels(View):
    _matrix: Confusion
    def _attach(self, matrix: object) -> None: ...
    def _rates(self) -> list[float]: ...

class Micro(Labels):
    def get(self) -> float: ...

class Mean(Labels):
    def get(self) -> float: ...

class Kappa(Labels):
    def get(self) -> float: ...

class Correlation(Labels):
    pos_val: Any
    def get(self) -> float: ...

class Positive(Labels):
    pos_val: Any
    def get(self) -> float: ...
