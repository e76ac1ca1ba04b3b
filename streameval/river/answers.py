"""Reads what river's models take and answer, for a row or a mini-batch."""

from typing import Any

import numpy as np
from river import base, compose

from streameval._kernels.input.arrays import is_one_value, read_array
from streameval._kernels.input.errors import shown
from streameval.river._kernels.scoring import from_scores
from streameval.river._kernels.values import plain

Predictions = list[tuple[Any, Any]]
"""The ``y_pred`` and ``y_score`` of each row."""


def decides_by_scores(classifier: Any) -> bool:
    """Whether its ``predict_one`` is no more than the likeliest class of ``predict_proba_one``."""
    method = getattr(classifier.predict_one, "__func__", None)
    if method is compose.Pipeline.predict_one:
        return decides_by_scores(classifier._last_step)
    return method is base.Classifier.predict_one


def rows_of(values: Any) -> list[Any]:
    """Of a series, frame, array or tensor. numpy cannot take a tensor that has a gradient."""
    if hasattr(values, "requires_grad") or isinstance(values, list):
        return [plain(row) for row in values]
    array = np.asanyarray(values)
    if array.dtype.kind in "mMO" or array.shape[1:] == (1,):
        return [plain(row) for row in array]
    return list(array.tolist())


def labelled_rows(y: Any, weight: Any, tags: dict[str, Any]) -> list[Any]:
    """The label, weight and tags of each row of a batch."""
    count = len(labels := rows_of(y))
    columns = {tag: _for_each_row(f"the tag {shown(tag)}", tags[tag], count) for tag in tags}
    own = [{tag: column[at] for tag, column in columns.items()} for at in range(count)]
    return list(zip(labels, _for_each_row("w", weight, count), own, strict=True))


def _for_each_row(name: str, values: Any, count: int) -> list[Any]:
    """From a column, or from one value for all."""
    each = [plain(values)] * count if is_one_value(values) else read_array("tags", values).tolist()
    if len(each) != count:
        raise ValueError(f"{name} has length {len(each):,}, and the labels {count:,}")
    return each


def many_decisions(wrapper: Any, column: Any) -> Predictions:
    # A classifier that has learnt nothing answers with a frame that has no columns.
    return [(None if isinstance(row, list) else row, None) for row in rows_of(column)]


def many_scores(wrapper: Any, frame: Any) -> Predictions:
    classes, rows = list(frame.columns), np.asarray(frame).tolist()
    return [from_scores(dict(zip(classes, row, strict=True))) for row in rows]


def predict_many(model: Any, wrapper: Any, X: Any, options: dict[str, Any]) -> Predictions:
    if wrapper._classifies:
        return many_scores(wrapper, model.predict_proba_many(X))
    return many_decisions(wrapper, model.predict_many(X))
