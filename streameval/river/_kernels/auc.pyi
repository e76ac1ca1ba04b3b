from typing import Any

from .views import NumberView

class Scores(NumberView):
    pos_val: Any
    def _blurred(self) -> bool: ...

class Auc(Scores):
    decimals: int | None
    def _error(self) -> float: ...
