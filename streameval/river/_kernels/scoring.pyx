"""What a `Monitored` learner does for each row: keeps its prediction, and scores it by its label."""

from cpython.object cimport PyObject, PyObject_CallMethodObjArgs

from streameval._kernels.input.lock cimport Lock
from .feed cimport Feed
from .pending cimport Calls, combined, fingerprint
from .values cimport plain

import copy
import functools
import inspect
import time
import warnings
from collections.abc import Mapping
from numbers import Real

from streameval._kernels.input.errors import shown

# Held briefly, while a wrapper changes its own state, or that of one it is compared with.
cdef Lock books = Lock()
BOOKS = books


cpdef likeliest(scores):
    """Just as river decides, even among scores that are NaN."""
    best = highest = None
    if scores:
        for label, score in scores.items():
            if highest is None or score > highest:
                best, highest = label, score
    return best


cpdef tuple from_scores(dict scores):
    scores = plain(scores)
    return likeliest(scores), scores or None


cdef object call(model, str method, x, PyObject* y, tuple args, dict options):
    """Like a pipeline, passes only the options that the model takes. `y` is NULL in a prediction.

    river's hosts see from a wrapper's signatures that it takes any, such as `w`.
    """
    if not (args or options):
        return PyObject_CallMethodObjArgs(model, method, <PyObject*>x, y, NULL)
    if (names := option_names(getattr(type(model), method))) is not None:
        options = {name: value for name, value in options.items() if name in names}
    return getattr(model, method)(x, *(() if y == NULL else (<object>y,)), *args, **options)


@functools.lru_cache(256)
def option_names(method):
    """None if the method takes any."""
    parameters = inspect.signature(method).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return None if takes_any else frozenset(parameters)


cdef class Scoring:
    """The attributes are those of `Monitored` that each row needs."""

    cdef public object producer, segments, clock
    cdef public bint weighted, _classifies, _decides_by_scores, _asks
    cdef public Calls _pending
    cdef public Feed _feed
    cdef public tuple _sides

    def __cinit__(self):
        self.segments = self._sides = ()

    def predict_one(self, x, *args, **kwargs):
        if self._decides_by_scores:
            # The same single prediction, but this way its scores are seen too.
            return likeliest(call(self, "predict_proba_one", x, NULL, args, kwargs))
        return ask(self, "predict_one", decision_in, x, args, kwargs, None)

    def predict_proba_one(self, x, *args, **kwargs):
        return ask(self, "predict_proba_one", scores_in, x, args, kwargs, None)

    def learn_one(self, x, y, *args, **kwargs):
        weight = (args[0] if args else kwargs.get("w")) if self.weighted else None
        tags = tags_of(self, x, x, kwargs) if self.segments else None
        learn(self, "learn_one", predict_one, x, y, args, kwargs, [(plain(y), plain(weight), tags)])


cpdef ask(Scoring wrapper, str method, read, x, tuple args, dict options, reach):
    """The model's answer, of which it keeps the predictions that `read` finds.

    `reach`, unless it is None, gives the part of the model to ask and the features as they come to it.
    """
    key = fingerprint(x)  # First, as the model may change the features.
    if options and wrapper.segments:
        tags_of(wrapper, x, (), options)
    model, features = wrapper.model, x
    if reach is not None:
        model, features = reach(model, x, options)
    answer = call(model, method, features, NULL, args, options)
    predictions = read(wrapper, answer)
    books.acquire()
    try:
        wrapper._pending.put(x, key, predictions)
    finally:
        books.release()
    return answer


cpdef learn(Scoring wrapper, str method, predict, x, y, tuple args, dict options, list rows):
    """Each row is a label, a weight and tags. `predict` serves if no prediction is waiting."""
    key = fingerprint(x)
    books.acquire()
    try:
        serial, waiting = wrapper._pending.take(x, key)
    finally:
        books.release()
    cdef list predictions = waiting or unasked(wrapper, predict, x, options) or [(None, None)] * len(rows)
    if len(predictions) != len(rows):
        raise ValueError(f"there are {len(rows):,} labels for {len(predictions):,} rows of features")
    call(wrapper.model, method, x, <PyObject*>y, args, options)
    cdef Feed feed = wrapper._feed
    books.acquire()
    try:
        feed.advance((wrapper.clock or time.time)())
        if not waiting:
            feed.counts["unasked"] += len(rows)
        for at, (y_true, weight, tags) in enumerate(rows):
            y_pred, y_score = predictions[at]
            feed.add(y_true, y_pred, y_score, weight, tags or None)
        if key is not None:
            for side in wrapper._sides:
                side.add_call(serial, key, rows, predictions, wrapper._classifies)
    finally:
        books.release()
    if wrapper.producer is not None:
        log(wrapper, rows, predictions)


cdef log(Scoring wrapper, list rows, list predictions):
    for (y_true, weight, tags), (y_pred, y_score) in zip(rows, predictions):
        if y_pred is not None:
            more = {name: value for name, value in (("weight", weight), ("tags", tags or None)) if value is not None}
            wrapper.producer.log(y_true=y_true, y_pred=y_pred, y_score=y_score, model=wrapper.name, **more)


cpdef dict tags_of(Scoring wrapper, x, names, dict options):
    """Those that are given come out of the options, as they are not for the model."""
    tags = {tag: x[tag] for tag in wrapper.segments if tag in names}
    if (given := options.pop("tags", None)) is not None:
        if not (isinstance(given, dict) or isinstance(given, Mapping)):
            raise TypeError(f"tags is {shown(given)}: expected {{tag: value}}")
        tags.update(given)
    return tags


cdef list unasked(Scoring wrapper, predict, x, dict options):
    try:
        return wrapper._traceless(wrapper.model, predict, wrapper, x, options)
    except Exception as error:
        # Many models raise until they have learnt a row, which is no cause for alarm.
        if wrapper._feed.events or any(wrapper._feed.counts.values()):
            text = f"Monitored skipped a row, for want of a prediction ({type(error).__name__})"
            warnings.warn(text, RuntimeWarning)
        return []


def predict_one(model, Scoring wrapper, x, dict options):
    x = (<dict>x).copy() if type(x) is dict else copy.copy(x)
    options = {name: value for name, value in options.items() if name != "w"}
    cdef list scored = [(None, None)]
    if wrapper._classifies:
        try:
            scored = scores_in(wrapper, call(model, "predict_proba_one", x, NULL, (), options))
        except NotImplementedError:
            pass
        if wrapper._decides_by_scores:
            return scored
    decided = decision_in(wrapper, call(model, "predict_one", x, NULL, (), options))
    return [combined(scored[0], each) for each in decided]


cdef inline object predicted(Scoring wrapper, answer):
    """An active learner may add whether it wants the label."""
    return answer[0] if wrapper._asks and isinstance(answer, tuple) else answer


def decision_in(Scoring wrapper, answer):
    """Empty for an answer that is no prediction as such: an interval, or a distribution."""
    y_pred = plain(predicted(wrapper, answer))
    if wrapper._classifies or y_pred is None or isinstance(y_pred, float) or isinstance(y_pred, Real):
        return [(None if wrapper._asks and y_pred == {} else y_pred, None)]
    return []


def scores_in(Scoring wrapper, answer):
    scores = predicted(wrapper, answer)
    return [from_scores(scores if type(scores) is dict else dict(scores or {}))]
