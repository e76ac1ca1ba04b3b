from .views import Scores

class Auc(Scores):
    decimals: int | None
    def _error(self) -> float: ...
