from collections.abc import Callable
from typing import Any

from streameval._kernels.input.lock import Lock

_Options = dict[str, Any]
_Predictions = list[tuple[Any, Any]]
_Predicts = Callable[..., _Predictions]

BOOKS: Lock

class Scoring:
    _sides: tuple[Any, ...]
    def predict_one(self, x: Any, *args: Any, **kwargs: Any) -> Any: ...
    def predict_proba_one(self, x: Any, *args: Any, **kwargs: Any) -> Any: ...
    def learn_one(self, x: Any, y: Any, *args: Any, **kwargs: Any) -> None: ...

def likeliest(scores: dict[Any, float] | None) -> Any: ...
def from_scores(scores: dict[Any, float]) -> tuple[Any, Any]: ...
def decision_in(wrapper: Scoring, answer: Any) -> _Predictions: ...
def scores_in(wrapper: Scoring, answer: Any) -> _Predictions: ...
def tags_of(wrapper: Scoring, x: Any, names: Any, options: _Options) -> dict[str, Any]: ...
def ask(
    wrapper: Scoring, method: str, read: _Predicts, x: Any, args: Any, options: _Options, reach: Any
) -> Any: ...
def learn(
    wrapper: Scoring,
    method: str,
    predict: _Predicts,
    x: Any,
    y: Any,
    args: Any,
    options: _Options,
    rows: Any,
) -> None: ...
