"""What makes river take a wrapper for the model inside it."""

import functools
from collections.abc import Iterator
from operator import methodcaller
from typing import Any, Self

from river import active, base, compose, linear_model

ActiveLearner = active.base.ActiveLearningClassifier
_KINDS = (ActiveLearner, base.Classifier, base.Regressor)


class Wrapper(base.Wrapper[Any], base.Estimator):
    """A subclass takes ``model`` first, and keeps each of its arguments under the same name.

    river tells kinds of model apart by their classes. So each wrapper becomes an instance of a
    subclass, of the same name, that is registered as its model's kind.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self._take_kind()

    def _take_kind(self) -> None:
        step = last_step(self.model)
        # A stored pipeline that river can no longer read has no kind, yet its metrics still load.
        kind = next((kind for kind in _KINDS if isinstance(step, kind)), None)
        declared = self._declared_class()
        self.__class__ = _of_kind(declared, kind) if kind else declared

    @classmethod
    def _declared_class(cls) -> type[Self]:
        declared: type[Self] = vars(cls).get("_declared", cls)
        return declared

    def __reduce__(self) -> tuple[Any, ...]:
        """A subclass's ``__setstate__`` has to call `_take_kind`."""
        declared = self._declared_class()
        return methodcaller("__new__", declared), (declared,), self.__getstate__()

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    def __getattr__(self, name: str) -> Any:
        # Every pipeline has a `forecast`, which river's checks would hold against a wrapper.
        if name.startswith("_") or name in ("model", "forecast"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.model, name)

    def __getitem__(self, key: Any) -> Any:
        return self.model[key]

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        self.model.mutate(new_attrs)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Unlike river's own, it shares the other arguments: a producer cannot be copied."""
        params = self._get_params() | (new_params or {})
        model = params.pop("model")
        if isinstance(model, tuple):
            model = self.model.clone(model[1], include_attributes)
        elif isinstance(model, dict):
            model = self.model.clone(model, include_attributes)
        return type(self)(model, **params)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        model: Any = linear_model.LogisticRegression()
        if issubclass(cls, ActiveLearner):
            model = active.EntropySampler(model)
        elif issubclass(cls, base.Regressor):
            model = linear_model.LinearRegression()
        yield {"model": model}

    def _unit_test_skips(self) -> Any:
        return self.model._unit_test_skips()


@functools.cache
def _of_kind(declared: Any, kind: Any) -> Any:
    members = {name: getattr(declared, name) for name in ("__module__", "__qualname__", "__doc__")}
    # river looks through `_last_step`, as through a pipeline. It would then query an active
    # learner directly, and the wrapper would never see those predictions.
    if kind is not ActiveLearner:
        members["_last_step"] = property(lambda self: last_step(self.model))
    subclass = type(declared)(declared.__name__, (declared,), members | {"_declared": declared})
    return kind.register(subclass)


def last_step(model: Any) -> Any:
    """The model itself, or what ends it if it is a pipeline."""
    while hasattr(model, "_last_step"):
        model = model._last_step
    return model


def through_pipelines(model: Any, x: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """The step that ends a model, and the features as they reach it."""
    while isinstance(model, compose.Pipeline):
        x, model = model._transform_one(x, options)
    return model, x
