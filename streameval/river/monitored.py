"""A river learner that scores itself as it learns."""

import copy
import functools
import inspect
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from numbers import Real
from typing import Any, Protocol, Self

import numpy as np
from river import active, base, compose, linear_model

from streameval._kernels.errors import shown
from streameval._kernels.river_confusion import likeliest
from streameval.monitor import Monitor, check_name
from streameval.monitor.events import DEFAULT_NAME, Event
from streameval.river.pending import Pending, Prediction, fingerprint
from streameval.river.traceless import Traceless

_NOTHING = Prediction(None)
_MAX_PENDING_BATCHES = 8


class Sink(Protocol):
    """What is used of `streameval.consumers.Producer`."""

    def log(self, *, y_true: Any, y_pred: Any, y_score: Any, model: str | None) -> bool: ...


class Monitored(base.Wrapper[Any], base.Estimator):
    """Scores each row by the prediction made before it was learnt, and is otherwise its model.

    >>> from river import datasets, linear_model, preprocessing
    >>> model = Monitored(preprocessing.StandardScaler() | linear_model.LogisticRegression())
    >>> for x, y in datasets.Phishing():
    ...     model.learn_one(x, y)
    >>> round(model.snapshot()["windows"]["all"]["metrics"]["accuracy"], 4)
    0.8928

    Args:
        model: A river classifier or regressor, or a pipeline that ends in one.
        windows: The windows of `snapshot`, named as for a `Monitor`.
        producer: A `Producer` to log each scored row to.
        name: The model's name in snapshots. By default the producer's own is used.
        task: ``binary``, ``multiclass`` or ``regression``, if not what the model declares.
        classes: As for the task's accumulator.
        max_pending: How many predictions may wait for their labels.
        clock: Gives Unix seconds, for time windows. By default `time.time`.
    """

    def __init__(
        self,
        model: Any,
        windows: Iterable[str | int] = ("1000", "1h", "all"),
        *,
        producer: Sink | None = None,
        name: str | None = None,
        task: str | None = None,
        classes: Iterable[object] | None = None,
        max_pending: int = 10_000,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._classifies = isinstance(model, base.Classifier)
        if isinstance(model, base.MultiLabelClassifier | base.MultiTargetRegressor) or not (
            self._classifies or isinstance(model, base.Regressor)
        ):
            raise TypeError(
                f"model is {type(model).__name__}: expected a river classifier or regressor "
                "with one output, or a pipeline that ends in one"
            )
        if type(max_pending) is not int or max_pending < 1:
            raise ValueError(f"max_pending is {shown(max_pending)}: expected a count of 1 or more")
        if producer is not None and not hasattr(producer, "log"):
            raise TypeError(f"producer is {shown(producer)}: expected a Producer")
        if task is not None and (task == "regression") == self._classifies:
            raise ValueError(f"task is {shown(task)}, which does not fit {model}")
        self.model = model
        self.windows = _listed(windows)
        self.producer = producer
        self.name = name
        self.task = task
        self.classes = _listed(classes)
        self.max_pending = max_pending
        self.clock = clock

        declared = "regression"
        if self._classifies:
            declared = "multiclass" if model._multiclass else "binary"
        self._monitor = Monitor(task or declared, windows=self.windows, classes=self.classes)
        self._name = DEFAULT_NAME if name is None else check_name("name", name)
        self._monitor.add_model(self._name)
        self._asks = isinstance(model, active.base.ActiveLearningClassifier)
        self._pending = Pending(max_pending)
        self._pending_batches = Pending(_MAX_PENDING_BATCHES)
        self._traceless = Traceless()
        self._counts = dict.fromkeys(("scored", "skipped", "refused", "unasked"), 0)

    @property
    def counters(self) -> dict[str, int]:
        """Each row learnt is ``scored``, ``skipped`` (no prediction) or ``refused`` (a bad value).

        Of them, ``unasked`` had no prediction waiting. ``pending`` predictions wait for their
        labels, and ``forgotten`` ones were pushed out by ``max_pending``.
        """
        waiting = {"pending": len(self._pending), "forgotten": self._pending.forgotten}
        return self._counts | waiting

    def snapshot(self) -> dict[str, Any]:
        """The metrics of each window, as a `Monitor` gives them, with `counters` among its own."""
        snapshot = self._monitor.snapshot(self._name, self._now())
        snapshot["counters"] |= self.counters
        return snapshot

    def predict_one(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if self._classifies and _decides_by_scores(self.model):
            # The same single prediction, but this way its scores are seen too.
            return likeliest(self.predict_proba_one(x, *args, **kwargs))
        key = fingerprint(x)
        answer = self._call(self.model, "predict_one", x, *args, **kwargs)
        self._remember(x, key, self._as_decision(answer))
        return answer

    def predict_proba_one(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        key = fingerprint(x)
        answer = self._call(self.model, "predict_proba_one", x, *args, **kwargs)
        self._remember(x, key, self._as_scores(answer))
        return answer

    def learn_one(self, x: Any, y: Any, *args: Any, **kwargs: Any) -> None:
        prediction = self._pending.take(x, fingerprint(x))
        unasked = prediction is None
        if unasked:
            options = {name: value for name, value in kwargs.items() if name != "w"}
            prediction = self._unasked(lambda model: self._predict(model, copy.copy(x), options))
        self._call(self.model, "learn_one", x, y, *args, **kwargs)
        self._score(y, prediction or _NOTHING, unasked)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        key = fingerprint(X)
        answer = self.model.predict_many(X, **kwargs)
        self._remember_many(X, key, _decisions(answer))
        return answer

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        key = fingerprint(X)
        answer = self.model.predict_proba_many(X, **kwargs)
        self._remember_many(X, key, _scores(answer))
        return answer

    def learn_many(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> None:
        predictions = self._pending_batches.take(X, fingerprint(X))
        unasked = predictions is None
        if unasked:
            predictions = self._unasked(
                lambda model: (
                    _scores(model.predict_proba_many(X))
                    if self._classifies
                    else _decisions(model.predict_many(X))
                )
            )
        self.model.learn_many(X, y, *args, **kwargs)
        labels = np.asarray(y).tolist()
        for label, prediction in zip(labels, predictions or [_NOTHING] * len(labels), strict=True):
            self._score(label, prediction, unasked)

    @staticmethod
    def _call(model: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        """Like a pipeline, passes only the options that the model takes.

        river's hosts see from this wrapper's signatures that it takes any, such as ``w``.
        """
        if kwargs and (names := _option_names(getattr(type(model), method))) is not None:
            kwargs = {name: value for name, value in kwargs.items() if name in names}
        return getattr(model, method)(*args, **kwargs)

    def _as_decision(self, answer: Any) -> Prediction | None:
        """None for an answer that is no prediction as such: an interval, or a distribution."""
        y_pred = answer[0] if self._asks else answer
        if self._classifies or y_pred is None or isinstance(y_pred, Real):
            return Prediction(None if self._asks and y_pred == {} else y_pred)
        return None

    def _as_scores(self, answer: Any) -> Prediction:
        scores = dict((answer[0] if self._asks else answer) or {})
        return Prediction(likeliest(scores), scores or None)

    def _remember(self, x: Any, key: bytes | None, new: Prediction | None) -> None:
        if new is None:
            return
        if self._pending.is_latest(x, key):
            new = _combined(self._pending.take(x, key), new)
        self._pending.put(x, key, new)

    def _remember_many(self, X: Any, key: bytes | None, new: list[Prediction]) -> None:
        if self._pending_batches.is_latest(X, key):
            old = self._pending_batches.take(X, key)
            new = list(map(_combined, old, new))
        self._pending_batches.put(X, key, new)

    def _predict(self, model: Any, x: Any, options: dict[str, Any]) -> Prediction | None:
        scored = _NOTHING
        if self._classifies:
            with suppress(NotImplementedError):
                scored = self._as_scores(self._call(model, "predict_proba_one", x, **options))
            if _decides_by_scores(self.model):
                return scored
        decided = self._as_decision(self._call(model, "predict_one", x, **options))
        return decided and _combined(scored, decided)

    def _unasked(self, predict: Callable[[Any], Any]) -> Any:
        try:
            return self._traceless(self.model, predict)
        except Exception as error:
            # Many models raise until they have learnt a row, which is no cause for alarm.
            if any(self._counts.values()):
                _warn(f"skipped a row, for want of a prediction ({type(error).__name__})")
            return None

    def _score(self, y: Any, prediction: Prediction, unasked: bool) -> None:
        y_pred, y_score = prediction
        self._counts["unasked"] += unasked
        if y_pred is None:
            self._counts["skipped"] += 1
            return
        if self.producer is not None:
            self.producer.log(y_true=y, y_pred=y_pred, y_score=y_score, model=self.name)
        event = Event(model=self._name, y_true=y, y_pred=y_pred, y_score=y_score)
        refusals = self._monitor.observe_many([event], self._now())
        self._counts["refused" if refusals else "scored"] += 1
        if refusals and self._counts["refused"] == 1:
            _warn(f"refused a row, and counts any more without a word: {refusals[0].text}")

    def _now(self) -> float:
        return (self.clock or time.time)()

    # The rest makes river take the wrapper for its model.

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
        """A clone has empty windows, and logs to the same producer."""
        params = self._get_params() | (new_params or {})
        model = params.pop("model")
        if isinstance(model, tuple):
            model = self.model.clone(model[1], include_attributes)
        elif isinstance(model, dict):
            model = self.model.clone(model, include_attributes)
        return type(self)(model, **params)

    def __getstate__(self) -> tuple[dict[str, Any], bool]:
        """A producer is a connection, which a pickle cannot hold."""
        return vars(self) | {"producer": None}, self.producer is not None

    def __setstate__(self, state: tuple[dict[str, Any], bool]) -> None:
        vars(self).update(state[0])
        if state[1]:
            _warn("was pickled without its producer: set .producer to report again")

    def __copy__(self) -> Self:
        twin: Self = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        attributes, _ = self.__getstate__()
        vars(twin).update(copy.deepcopy(attributes, memo), producer=self.producer)
        return twin

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": linear_model.LogisticRegression()}

    def _unit_test_skips(self) -> Any:
        return self.model._unit_test_skips()


def _listed(values: Any) -> Any:
    """A list, so that an iterator survives cloning. The monitor refuses what is left as it is."""
    return list(values) if isinstance(values, Iterator | tuple | list) else values


def _decides_by_scores(classifier: Any) -> bool:
    """Whether its ``predict_one`` is no more than the likeliest class of ``predict_proba_one``."""
    method = getattr(classifier.predict_one, "__func__", None)
    if method is compose.Pipeline.predict_one:
        return _decides_by_scores(classifier._last_step)
    return method is base.Classifier.predict_one


@functools.lru_cache(256)
def _option_names(method: Callable[..., Any]) -> frozenset[str] | None:
    """None if the method takes any."""
    parameters = inspect.signature(method).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return None if takes_any else frozenset(parameters)


def _combined(old: Prediction, new: Prediction) -> Prediction:
    """Two answers for one row. A decision that the model made stands over one read off scores."""
    decided = old if new.y_score and not old.y_score and old.y_pred is not None else new
    return Prediction(decided.y_pred, new.y_score or old.y_score)


def _decisions(column: Any) -> list[Prediction]:
    values = np.asarray(column)
    # A classifier that has learnt nothing answers with a frame that has no columns.
    return [Prediction(value if values.ndim == 1 else None) for value in values.tolist()]


def _scores(frame: Any) -> list[Prediction]:
    classes = list(frame.columns)
    rows = [dict(zip(classes, row, strict=True)) for row in np.asarray(frame).tolist()]
    return [Prediction(likeliest(scores), scores or None) for scores in rows]


def _warn(text: str) -> None:
    warnings.warn(f"Monitored {text}", RuntimeWarning, stacklevel=4)
