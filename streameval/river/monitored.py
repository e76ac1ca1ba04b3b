"""A river learner that scores itself as it learns."""

import copy
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, Protocol, Self

from river import base

from streameval._kernels.input.classes import canonical
from streameval._kernels.input.errors import shown
from streameval.accumulators import Comparison
from streameval.monitor import Monitor, check_name
from streameval.monitor.events import DEFAULT_NAME, Event
from streameval.river._kernels.values import plain
from streameval.river.answers import (
    decides_by_scores,
    for_each_row,
    from_scores,
    likeliest,
    many_decisions,
    many_scores,
    rows_of,
)
from streameval.river.pairs import Side
from streameval.river.pending import Pending, Prediction, fingerprint
from streameval.river.traceless import Traceless
from streameval.river.wrapper import ActiveLearner, Wrapper, call, last_step, through_pipelines

_NOTHING = Prediction(None)
_ToPredictions = Callable[[Any], list[Prediction]]
_BOOKS = threading.RLock()
"""Held briefly, while a wrapper changes its own state. A lock of its own would not pickle."""


class RowCounter(Protocol):
    """What is used of `streameval.consumers.Producer`."""

    def log(
        self, *, y_true: Any, y_pred: Any, y_score: Any, model: str | None, **more: Any
    ) -> bool: ...


class Monitored(Wrapper):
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
        weighted: Whether the metrics weigh each row by the ``w`` that it is learnt with.
        segments: The tags by whose values `snapshot` breaks the metrics down. A row's are those of
            ``learn_one(x, y, tags={...})``, or else its features of these names.
        max_pending: How many predictions may wait for their labels.
        clock: Gives Unix seconds, for time windows. By default `time.time`.
    """

    # For wrappers that were pickled without these.
    weighted = False
    segments: Any = ()
    _sides: tuple[Side, ...] = ()

    def __init__(
        self,
        model: Any,
        windows: Iterable[str | int] = ("1000", "1h", "all"),
        *,
        producer: RowCounter | None = None,
        name: str | None = None,
        task: str | None = None,
        classes: Iterable[object] | None = None,
        weighted: bool = False,
        segments: Iterable[str] = (),
        max_pending: int = 10_000,
        clock: Callable[[], float] | None = None,
    ) -> None:
        step = last_step(model)
        self._classifies = isinstance(step, base.Classifier)
        if isinstance(step, base.MultiLabelClassifier | base.MultiTargetRegressor) or not (
            self._classifies or isinstance(step, base.Regressor)
        ):
            raise TypeError(
                f"model is {type(model).__name__}: expected a river classifier or regressor "
                "with one output, or a pipeline that ends in one"
            )
        if type(max_pending) is not int or max_pending < 1:
            raise ValueError(f"max_pending is {shown(max_pending)}: expected a count of 1 or more")
        if not isinstance(weighted, bool):
            raise ValueError(f"weighted is {shown(weighted)}: expected True or False")
        if producer is not None and not hasattr(producer, "log"):
            raise TypeError(f"producer is {shown(producer)}: expected a Producer")
        if task is not None and (task == "regression") == self._classifies:
            raise ValueError(f"task is {shown(task)}, which does not fit {model}")
        super().__init__(model)
        self.windows = _listed(windows)
        self.producer = producer
        self.name = name
        self.task = task
        self.classes = _listed(classes)
        self.weighted = weighted
        self.segments = _listed(segments)
        self.max_pending = max_pending
        self.clock = clock

        declared = "regression"
        if self._classifies:
            declared = "multiclass" if model._multiclass else "binary"
        self._monitor = Monitor(
            task or declared, windows=self.windows, segments=self.segments, classes=self.classes
        )
        self._name = DEFAULT_NAME if name is None else check_name("name", name)
        self._monitor.add_model(self._name)
        self._asks = isinstance(step, ActiveLearner)
        self._pending = Pending(max_pending)
        self._traceless = Traceless()
        self._counts = dict.fromkeys(("scored", "skipped", "refused", "unasked"), 0)

    @property
    def counters(self) -> dict[str, int]:
        """Each row learnt is ``scored``, ``skipped`` (no prediction) or ``refused`` (a bad value).

        Of them, ``unasked`` had no prediction waiting. ``pending`` predictions wait for their
        labels, and ``forgotten`` ones were pushed out by ``max_pending``.
        """
        waiting = {"pending": self._pending.rows, "forgotten": self._pending.forgotten}
        return self._counts | waiting

    def snapshot(self) -> dict[str, Any]:
        """The metrics of each window, as a `Monitor` gives them, with `counters` among its own."""
        with _BOOKS:
            snapshot = self._monitor.snapshot(self._name, self._now())
            snapshot["counters"] |= self.counters
        return snapshot

    def compare_with(self, champion: "Monitored", *, loss: str | None = None) -> Comparison:
        """This learner against a champion, on the rows that both learn from now on.

        The result keeps itself up to date: read its ``verdict`` and ``reason`` at any time.
        """
        if not isinstance(champion, Monitored) or champion is self:
            raise ValueError(f"champion is {shown(champion)}: expected another Monitored learner")
        if champion._classifies != self._classifies:
            raise ValueError("cannot compare a classifier with a regressor")
        # A tree declares itself multiclass whatever its labels are.
        settings = (self if self._monitor.task == "binary" else champion)._monitor.settings
        comparison = Comparison(settings.task, classes=settings.classes, loss=loss)
        with _BOOKS:
            ours = Side(comparison, self._pending, is_champion=False)
            theirs = Side(comparison, champion._pending, is_champion=True)
            ours.other, theirs.other = theirs, ours
            self._sides += (ours,)
            champion._sides += (theirs,)
        return comparison

    def predict_one(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if self._classifies and decides_by_scores(self.model):
            # The same single prediction, but this way its scores are seen too.
            return likeliest(self.predict_proba_one(x, *args, **kwargs))
        return self._ask("predict_one", self._decision, x, *args, **kwargs)

    def predict_proba_one(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return self._ask("predict_proba_one", self._scores, x, *args, **kwargs)

    def query_one(self, x: Any, **kwargs: Any) -> Any:
        """An active learner's decision, and whether it wants the label."""
        if type(last_step(self.model)).query_one is ActiveLearner.query_one:
            scores, wanted = self.query_proba_one(x, **kwargs)
            return likeliest(scores), wanted
        return self._query("query_one", self._decision, x, kwargs)

    def query_proba_one(self, x: Any, **kwargs: Any) -> Any:
        """An active learner's scores, and whether it wants the label."""
        return self._query("query_proba_one", self._scores, x, kwargs)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        return self._ask("predict_many", many_decisions, X, **kwargs)

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        return self._ask("predict_proba_many", many_scores, X, **kwargs)

    def learn_one(self, x: Any, y: Any, *args: Any, **kwargs: Any) -> None:
        key, serial, waiting = self._take(x)
        weight, tags = self._weight(args, kwargs), self._tags_of(x, kwargs)
        predictions = waiting or self._unasked(lambda model: self._predict_one(model, x, kwargs))
        call(self.model, "learn_one", x, y, *args, **kwargs)
        self._score(
            key,
            serial,
            [Event(y_true=plain(y), weight=plain(weight), tags=tags or None)],
            predictions,
            unasked=not waiting,
        )

    def learn_many(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> None:
        key, serial, waiting = self._take(X)
        labels, weight, tags = rows_of(y), self._weight(args, kwargs), self._tags_of(X, kwargs)
        columns = {
            tag: for_each_row(f"the tag {shown(tag)}", of, len(labels)) for tag, of in tags.items()
        }
        rows = [
            Event(y_true=label, weight=w, tags={x: of[at] for x, of in columns.items()} or None)
            for at, (label, w) in enumerate(
                zip(labels, for_each_row("w", weight, len(labels)), strict=True)
            )
        ]
        predictions = waiting or self._unasked(lambda model: self._predict_many(model, X))
        call(self.model, "learn_many", X, y, *args, **kwargs)
        self._score(key, serial, rows, predictions, unasked=not waiting)

    def _weight(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return (args[0] if args else options.get("w")) if self.weighted else None

    def _take_tags(self, options: dict[str, Any]) -> dict[str, Any]:
        """Out of the options, as they are not for the model."""
        given = options.pop("tags", None) if self.segments else None
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"tags is {shown(given)}: expected {{tag: value}}")
        return dict(given or {})

    def _tags_of(self, x: Any, options: dict[str, Any]) -> dict[str, Any]:
        names = getattr(x, "columns", x)
        return {tag: x[tag] for tag in self.segments if tag in names} | self._take_tags(options)

    def _ask(self, method: str, read: _ToPredictions, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        key = fingerprint(x)  # First, as the model may change the features.
        self._take_tags(kwargs)
        answer = call(self.model, method, x, *args, **kwargs)
        self._put(x, key, read(answer))
        return answer

    def _query(self, method: str, read: _ToPredictions, x: Any, options: dict[str, Any]) -> Any:
        """A pipeline has no such method, so the learner that ends it is asked."""
        key = fingerprint(x)
        self._take_tags(options)
        learner, features = through_pipelines(self.model, x, options)
        answer = call(learner, method, features, **options)
        self._put(x, key, read(answer))
        return answer

    def _put(self, x: Any, key: Any, predictions: list[Prediction]) -> None:
        with _BOOKS:
            self._pending.put(x, key, predictions)

    def _take(self, x: Any) -> tuple[bytes | None, int, list[Prediction]]:
        key = fingerprint(x)
        with _BOOKS:
            return key, *self._pending.take(x, key)

    def _decision(self, answer: Any) -> list[Prediction]:
        """Empty for an answer that is no prediction as such: an interval, or a distribution."""
        y_pred = plain(self._predicted(answer))
        if self._classifies or y_pred is None or isinstance(y_pred, Real):
            return [Prediction(None if self._asks and y_pred == {} else y_pred)]
        return []

    def _scores(self, answer: Any) -> list[Prediction]:
        return [from_scores(dict(self._predicted(answer) or {}))]

    def _predicted(self, answer: Any) -> Any:
        """An active learner may add whether it wants the label."""
        return answer[0] if self._asks and isinstance(answer, tuple) else answer

    def _predict_one(self, model: Any, x: Any, kwargs: dict[str, Any]) -> list[Prediction]:
        x, options = copy.copy(x), {name: value for name, value in kwargs.items() if name != "w"}
        scored = [_NOTHING]
        if self._classifies:
            with suppress(NotImplementedError):
                scored = self._scores(call(model, "predict_proba_one", x, **options))
            if decides_by_scores(self.model):
                return scored
        decided = self._decision(call(model, "predict_one", x, **options))
        return list(map(Prediction.combined, scored, decided))

    def _predict_many(self, model: Any, X: Any) -> list[Prediction]:
        if self._classifies:
            return many_scores(model.predict_proba_many(X))
        return many_decisions(model.predict_many(X))

    def _unasked(self, predict: _ToPredictions) -> list[Prediction]:
        try:
            return self._traceless(self.model, predict)
        except Exception as error:
            # Many models raise until they have learnt a row, which is no cause for alarm.
            if any(self._counts.values()):
                _warn(f"skipped a row, for want of a prediction ({type(error).__name__})")
            return []

    def _score(
        self,
        key: bytes | None,
        serial: int,
        rows: list[Event],
        predictions: list[Prediction],
        *,
        unasked: bool,
    ) -> None:
        predictions = predictions or [_NOTHING] * len(rows)
        for each, prediction in zip(rows, predictions, strict=True):
            each.model, (each.y_pred, each.y_score) = self._name, prediction
        events = [each for each in rows if each.y_pred is not None]
        with _BOOKS:
            refusals = self._monitor.observe_many(events, self._now())
            counts = self._counts
            counts["scored"] += len(events) - len(refusals)
            counts["skipped"] += len(rows) - len(events)
            counts["refused"] += len(refusals)
            counts["unasked"] += unasked * len(rows)
            if self._sides and key is not None:
                self._pair(key, serial, rows)
        if self.producer is not None:
            for each in events:
                more = {x: of for x in ("weight", "tags") if (of := getattr(each, x)) is not None}
                self.producer.log(
                    y_true=each.y_true,
                    y_pred=each.y_pred,
                    y_score=each.y_score,
                    model=self.name,
                    **more,
                )
        if refusals and counts["refused"] == len(refusals):
            _warn(f"refused a row, and counts any more without a word: {refusals[0].text}")

    def _pair(self, key: bytes, serial: int, rows: list[Event]) -> None:
        for side in self._sides:
            for at, each in enumerate(rows):
                # A comparison would take a class that is a float for a score.
                decision = canonical(each.y_pred) if self._classifies else each.y_pred
                row, weight = (key, at, canonical(each.y_true)), each.weight
                side.add(
                    serial,
                    row,
                    each.y_true,
                    each.y_score or decision,
                    1.0 if weight is None else weight,
                )
            side.take_turns(serial)

    def _now(self) -> float:
        return (self.clock or time.time)()

    def __getstate__(self) -> tuple[dict[str, Any], bool]:
        """A producer is a connection, which a pickle cannot hold."""
        return vars(self) | {"producer": None}, self.producer is not None

    def __setstate__(self, state: tuple[dict[str, Any], bool]) -> None:
        vars(self).update(state[0])
        self._take_kind()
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


def _listed(values: Any) -> Any:
    """A list, so that an iterator survives cloning. The monitor refuses what is left as it is."""
    return list(values) if isinstance(values, Iterator | tuple | list) else values


def _warn(text: str) -> None:
    warnings.warn(f"Monitored {text}", RuntimeWarning, stacklevel=4)
