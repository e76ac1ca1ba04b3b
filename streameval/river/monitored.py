"""A river learner that scores itself as it learns."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

from river import base

from streameval._kernels.input.errors import shown
from streameval.accumulators import Comparison
from streameval.monitor import DEFAULT_NAME, Monitor, check_name
from streameval.river import answers
from streameval.river._kernels import scoring
from streameval.river._kernels.feed import Feed
from streameval.river._kernels.scoring import BOOKS, Scoring, ask
from streameval.river.pairs import Side
from streameval.river.pending import Pending
from streameval.river.traceless import Traceless
from streameval.river.wrapper import ActiveLearner, Wrapper, last_step, through_pipelines

_IN_KERNEL = ("weighted", "segments", "clock", "_classifies", "_asks", "_pending", "_sides")
"""The attributes that `vars` lacks, less the producer and what `_start` makes."""


class Monitored(Scoring, Wrapper):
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

    def __init__(
        self,
        model: Any,
        windows: Iterable[str | int] = ("1000", "1h", "all"),
        *,
        producer: Any = None,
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
        self._start()

    def _start(self) -> None:
        self._feed = Feed(self._monitor, self._name, self._counts)
        # A stored pipeline that river can no longer read still gives its metrics.
        with suppress(AttributeError):
            self._decides_by_scores = answers.decides_by_scores(self.model)

    @property
    def counters(self) -> dict[str, int]:
        """Each row learnt is ``scored``, ``skipped`` (no prediction) or ``refused`` (a bad value).

        Of them, ``unasked`` had no prediction waiting. ``pending`` predictions wait for their
        labels, and ``forgotten`` ones were pushed out by ``max_pending``.
        """
        with BOOKS:
            self._feed.flush()
            waiting = {"pending": self._pending.rows, "forgotten": self._pending.forgotten}
            return self._counts | waiting

    def snapshot(self) -> dict[str, Any]:
        """The metrics of each window, as a `Monitor` gives them, with `counters` among its own."""
        with BOOKS:
            counters = self.counters
            self._feed.advance((self.clock or time.time)())
            snapshot = self._monitor.snapshot(self._name, self._feed.now)
        snapshot["counters"] |= counters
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
        with BOOKS:
            ours = Side(comparison, self._pending, is_champion=False)
            theirs = Side(comparison, champion._pending, is_champion=True)
            ours.other, theirs.other = theirs, ours
            self._sides += (ours,)
            champion._sides += (theirs,)
        return comparison

    def query_one(self, x: Any, **kwargs: Any) -> Any:
        """An active learner's decision, and whether it wants the label."""
        if type(last_step(self.model)).query_one is ActiveLearner.query_one:
            scores, wanted = self.query_proba_one(x, **kwargs)
            return scoring.likeliest(scores), wanted
        return ask(self, "query_one", scoring.decision_in, x, (), kwargs, through_pipelines)

    def query_proba_one(self, x: Any, **kwargs: Any) -> Any:
        """An active learner's scores, and whether it wants the label."""
        return ask(self, "query_proba_one", scoring.scores_in, x, (), kwargs, through_pipelines)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        return ask(self, "predict_many", answers.many_decisions, X, (), kwargs, None)

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        return ask(self, "predict_proba_many", answers.many_scores, X, (), kwargs, None)

    def learn_many(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> None:
        weight = (args[0] if args else kwargs.get("w")) if self.weighted else None
        tags = scoring.tags_of(self, X, getattr(X, "columns", X), kwargs) if self.segments else {}
        rows = answers.labelled_rows(y, weight, tags)
        scoring.learn(self, "learn_many", answers.predict_many, X, y, args, kwargs, rows)

    def __getstate__(self) -> tuple[dict[str, Any], bool]:
        """A producer is a connection, which a pickle cannot hold."""
        with BOOKS:
            self._feed.flush()
        compiled = {name: getattr(self, name) for name in _IN_KERNEL}
        return vars(self) | compiled, self.producer is not None

    def __setstate__(self, state: tuple[dict[str, Any], bool]) -> None:
        attributes, had_producer = state
        for name, value in attributes.items():
            setattr(self, name, value)
        self._take_kind()
        self._start()
        # A clock that is behind the stored time would make backfills of new rows.
        if (now := self._monitor.read(self._name).time) > -math.inf:
            self._feed.advance(now)
        if had_producer:
            text = "Monitored was pickled without its producer: set .producer to report again"
            warnings.warn(text, RuntimeWarning, stacklevel=2)

    def __copy__(self) -> Self:
        twin = self.__new__(type(self))
        for name in (*vars(self), *_IN_KERNEL, "producer", "_feed", "_decides_by_scores"):
            setattr(twin, name, getattr(self, name))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        twin.__setstate__((copy.deepcopy(self.__getstate__()[0], memo), False))
        return twin


def _listed(values: Any) -> Any:
    """A list, so that an iterator survives cloning. The monitor refuses what is left as it is."""
    return list(values) if isinstance(values, Iterator | tuple | list) else values
