"""Reads what river's models take and answer, for a row or a mini-batch."""

from typing import Any

import numpy as np
from river import base, compose

from streameval._kernels.input.arrays import is_one_value, read_array
from streameval.river._kernels.values import plain
from streameval.river.pending import Prediction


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


def for_each_row(name: str, values: Any, count: int) -> list[Any]:
    """One for each row of a batch, from a column or from one value for all."""
    each = [plain(values)] * count if is_one_value(values) else read_array("tags", values).tolist()
    if len(each) != count:
        raise ValueError(f"{name} has length {len(each):,}, and the labels {count:,}")
    return each


def many_decisions(column: Any) -> list[Prediction]:
    # A classifier that has learnt nothing answers with a frame that has no columns.
    return [Prediction(None if isinstance(row, list) else row) for row in rows_of(column)]


def many_scores(frame: Any) -> list[Prediction]:
    classes, rows = list(frame.columns), np.asarray(frame).tolist()
    return [from_scores(dict(zip(classes, row, strict=True))) for row in rows]


def from_scores(scores: dict[Any, float]) -> Prediction:
    scores = plain(scores)
    return Prediction(likeliest(scores), scores or None)


def likeliest(scores: dict[Any, float] | None) -> Any:
    """Just as river decides, even among scores that are NaN."""
    return max(scores, key=scores.__getitem__) if scores else None
