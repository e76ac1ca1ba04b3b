"""A batch as a model gives it, such as (batch, sequence, classes), laid out as columns."""

from typing import Any

import numpy as np

from streameval._kernels.input.arrays import Array, from_tensor
from streameval._kernels.input.errors import Refused


def flattened(columns: dict[str, Any], codebook: Any, *, binary: bool) -> list[Any]:
    """The columns with a row for each label. What is no array or tensor stays as it is."""
    given = {field: from_tensor(field, values) for field, values in columns.items()}
    arrays = {field: each for field, each in given.items() if isinstance(each, np.ndarray)}
    labels = arrays.pop("y_true", None)
    if labels is None or (labels.ndim and arrays.keys().isdisjoint({"y_pred", "y_score"})):
        return list(given.values())
    # By shape and never by value, so that every batch of a loop is read alike.
    width, shape = labels.shape[-1] if labels.ndim > 1 else 1, labels.shape
    if codebook is not None and width > 1:
        if "y_score" in arrays and arrays["y_score"].shape == shape and (width == 2 or not binary):
            given["y_true"], shape = _from_one_hot(labels, codebook.declared), shape[:-1]
        elif given["y_score"] is None and all(map(_is_one_hot, (labels, given["y_pred"]))):
            raise Refused(
                "y_true and y_pred look one-hot: give the `argmax` of each, or `flatten` them if "
                "every value is a row",
                "bad_y_true",
            )
    if not isinstance(given["y_true"], Array):
        given["y_true"] = labels.reshape(-1)
    for field, array in arrays.items():
        if not array.ndim and field in ("weight", "ts"):
            continue  # one value for every row
        if _squeezed(array.shape) == _squeezed(shape):
            given[field] = array.reshape(-1)
        elif field == "y_score" and _squeezed(array.shape[:-1]) == _squeezed(shape):
            given[field] = array.reshape(len(given["y_true"]), array.shape[-1])
        elif array.ndim > 2 or (array.ndim and len(_squeezed(shape)) > 1):
            advice = ", with any classes last, as `movedim(1, -1)` puts them" * (field == "y_score")
            raise Refused(
                f"{field} has shape {array.shape}: expected that of y_true, {shape}{advice}",
                f"bad_{field}",
            )
    return list(given.values())


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _one_hot_rows(matrix: Any) -> Any:
    values = np.asarray(matrix)
    rows = ((values == 1).sum(axis=-1) == 1) & ((values != 0).sum(axis=-1) == 1)
    return (rows & ~np.ma.getmaskarray(matrix).any(axis=-1)).reshape(-1)


def _is_one_hot(values: Any) -> bool:
    return getattr(values, "ndim", 0) > 1 and values.size and bool(_one_hot_rows(values).all())


def _from_one_hot(matrix: Any, classes: tuple[Any, ...] | None) -> Array:
    if len(classes or ()) != matrix.shape[-1]:
        raise Refused(
            f"y_true is one-hot over {matrix.shape[-1]:,} columns: give as many `classes`",
            "bad_y_true",
        )
    if not (good := _one_hot_rows(matrix)).all():
        raise Refused(
            "y_true has the shape of y_score, so it has to be one-hot, with one 1 among 0s: give "
            "the `argmax` of soft labels, or `flatten` both if every value is a row",
            "bad_y_true",
        ).in_row(int(good.argmin()))
    return Array(np.asarray(matrix).argmax(axis=-1).reshape(-1), None, list(classes or ()))
