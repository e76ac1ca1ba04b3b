"""What makes river take a wrapper for the model inside it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Self

from river import base, linear_model


class Wrapper(base.Wrapper[Any], base.Estimator):
    """A subclass takes ``model`` first, and keeps each of its arguments under the same name."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    @property
    def _last_step(self) -> Any:
        """river's ``isinstance`` looks through this, as it does through a pipeline."""
        step = self.model
        while hasattr(step, "_last_step"):
            step = step._last_step
        return step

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
        yield {"model": linear_model.LogisticRegression()}

    def _unit_test_skips(self) -> Any:
        return self.model._unit_test_skips()


def call(model: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """Like a pipeline, passes only the options that the model takes.

    river's hosts see from a wrapper's signatures that it takes any, such as ``w``.
    """
    if kwargs and (names := _option_names(getattr(type(model), method))) is not None:
        kwargs = {name: value for name, value in kwargs.items() if name in names}
    return getattr(model, method)(*args, **kwargs)


@functools.lru_cache(256)
def _option_names(method: Callable[..., Any]) -> frozenset[str] | None:
    """None if the method takes any."""
    parameters = inspect.signature(method).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return None if takes_any else frozenset(parameters)
