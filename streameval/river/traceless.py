"""Makes a prediction that the model's owner did not ask for, and leaves no trace of it.

Predicting can change a model: it may draw random numbers, give a new feature its weights, or
learn. So the prediction is made on a copy, unless the model is built wholly from those parts of
river that are known not to, or to draw only on a generator that can be wound back.
"""

import copy
import random
from collections import UserDict, UserList
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from river import base, compose, neighbors

T = TypeVar("T")

UNCHANGED_BY_PREDICTING = tuple(
    f"river.{module}"
    for module in (
        "bandit.",
        "compose.",
        "conf.",
        "drift.",
        "dummy",
        "ensemble.",
        "feature_extraction.agg",
        "feature_extraction.poly",
        "feature_extraction.vectorize",
        "forest.",
        "imblearn.",
        "linear_model.alma",
        "linear_model.lin_reg",
        "linear_model.log_reg",
        "linear_model.pa",
        "linear_model.perceptron",
        "linear_model.softmax",
        "model_selection.",
        "multiclass.",
        "naive_bayes.bernoulli",
        "naive_bayes.complement",
        "naive_bayes.gaussian",
        "naive_bayes.multinomial",
        "neighbors.",
        "preprocessing.feature_hasher",
        "preprocessing.impute",
        "preprocessing.one_hot",
        "preprocessing.pred_clipper",
        "preprocessing.scale",
        "rules.",
        "tree.",
    )
)


class Traceless:
    def __init__(self) -> None:
        self._calls = 0
        self._in_place = False
        self._draws = True

    def __call__(self, model: Any, predict: Callable[..., T], *args: Any) -> T:
        """``predict(model, *args)``, after which the model behaves as if it had not run."""
        self._calls += 1
        generators: list[Any] = []
        # An ensemble makes its members on first use, and may replace them later.
        if self._calls <= 2 or (self._in_place and self._draws):
            parts = list(_parts(model, set()))
            self._in_place = self._calls > 1 and all(map(_is_known, parts))
            generators = [part._rng for part in parts if isinstance(part, neighbors.SWINN)]
            if any(isinstance(part, compose.FuncTransformer) for part in parts):
                generators.append(random)
            self._draws = bool(generators)
        if not self._in_place or compose.Pipeline._LEARN_UNSUPERVISED_DURING_PREDICT:
            model, generators = copy.deepcopy(model), [random]
        if not generators:
            return predict(model, *args)
        states, numpy_state = [rng.getstate() for rng in generators], np.random.get_state()
        try:
            return predict(model, *args)
        finally:
            np.random.set_state(numpy_state)
            for rng, state in zip(generators, states, strict=True):
                rng.setstate(state)


def _is_known(part: Any) -> bool:
    if isinstance(part, compose.FuncTransformer) and not isinstance(part.func, FunctionType):
        return False
    return type(part).__module__.startswith(UNCHANGED_BY_PREDICTING)


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """The estimators in a value, and all those within them."""
    if id(value) in seen:
        return
    members: Any = ()
    kind = type(value)
    # A tree's nodes and a rule learn too, but hold only clones of what their owner holds.
    inner = kind.__module__.startswith(("river.tree.", "river.rules."))
    if issubclass(kind, base.Estimator) or (hasattr(kind, "learn_one") and not inner):
        yield value
        members = getattr(value, "__dict__", {}).values()
    elif isinstance(value, dict | UserDict):
        members = value.values()
    elif isinstance(value, list | tuple | UserList):
        members = value
    if members:
        seen.add(id(value))
    for member in members:
        yield from _parts(member, seen)
