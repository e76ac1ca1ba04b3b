"""The metrics of a data frame, for each model, group and period."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.groups import sort_by_code
from streameval._kernels.windows.grids import CalendarGrid
from streameval.accumulators import METRICS
from streameval.monitor import DEFAULT_NAME, Calendar, Duration, Event, LogMonitor, Settings
from streameval.values import LATEST, Array, Refused, read_array, require, shown, to_seconds

Scores = str | Mapping[Any, str]
"""A column's name, or ``{class: column}``."""
_Fields = dict[str, Any]
"""An `Array` for each field of an event, or for class scores one for each class."""


class _Groups(NamedTuple):
    places: NDArray[np.int64] | None
    """Where each row goes when they are sorted by group; None if they stay."""
    members: NDArray[np.int64]
    """One row of each group."""
    ends: NDArray[np.int64]


def evaluate(
    frame: Any,
    task: str = "binary",
    *,
    y_true: str = "y_true",
    y_score: Scores | Sequence[Scores] | None = None,
    y_pred: str | Sequence[str] | None = None,
    weight: str | None = None,
    by: str | Sequence[str] = (),
    ts: str = "ts",
    every: Duration | None = None,
    timezone: str = "UTC",
    threshold: float | None = None,
    classes: Iterable[object] | None = None,
    logits: bool = False,
    ignore: object = None,
) -> Any:
    """Takes a pandas, polars or Arrow table, and returns one of the same kind.

    That has a row for each model, group and period: ``model``, the ``by`` columns, ``start``,
    ``n``, and each metric with its 95% interval, as ``auc``, ``auc_low`` and ``auc_high``.

    >>> import pyarrow as pa
    >>> frame = pa.table({"paid": [0, 1, 1], "v1": [0.2, 0.9, 0.4], "v2": [0.1, 0.7, 0.8]})
    >>> result = evaluate(frame, y_true="paid", y_score=["v1", "v2"])
    >>> result.select(["model", "recall"]).to_pylist()
    [{'model': 'v1', 'recall': 0.5}, {'model': 'v2', 'recall': 1.0}]

    Args:
        y_score: A column, or ``{class: column}``; a list of those is a model for each.
        y_pred: A column, or one for each model. With neither of the two, the columns of their own
            names are used.
        weight: By default the column ``weight``, if there is one.
        by: The columns whose values together make a group. A column ``model`` always does.
        every: The length of a period of the column ``ts``, such as ``1d``, ``1w`` or ``1mo``.
        timezone: Where days begin. A time without a zone is still UTC.
        threshold, classes, logits, ignore: As for the task's accumulator.
    """
    require("evaluate", "narwhals", "pyarrow")
    import narwhals as nw
    import pyarrow as pa

    options = {"threshold": threshold, "classes": classes, "logits": logits, "ignore": ignore}
    settings = Settings.of(task=task, timezone=timezone, **options)
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise TypeError(
            f"frame is a {type(frame).__name__}: expected a pandas, polars or Arrow table in memory"
        )
    by = _listed(by)
    by = ["model"] * ("model" in table.columns and "model" not in by) + by
    if y_score is None and y_pred is None:
        y_pred = "y_pred" if "y_pred" in table.columns or task == "regression" else None
        y_score = "y_score" if "y_score" in table.columns or y_pred is None else None
    weight = "weight" if weight is None and "weight" in table.columns else weight
    models = _models(_listed(y_score), _listed(y_pred))
    metrics = [metric.name for metric in METRICS[task]]
    names = [f"{name}{end}" for name in metrics for end in ("", "_low", "_high")]
    own = [*["model"] * (len(models) > 1), *["start"] * (every is not None), "n", *names]
    if len(models) > 1 and by[:1] == ["model"]:
        raise ValueError("the frame has a column model, and a column for each model: rename it")
    if clash := next((name for name in by if name in own or by.count(name) > 1), None):
        raise ValueError(f"by has {shown(clash)}, which the result would then have twice")

    keys = [_column(table, "by", name).to_arrow() for name in by]
    if every is not None:
        times = _seconds(read_array("ts", _moments(_column(table, "ts", ts), timezone)))
        keys.append(pa.array(CalendarGrid(Calendar(every, timezone).bounds).indexes(times)))
    groups = _grouped(keys, len(table))
    shared = {"y_true": _read(table, "y_true", y_true), "weight": _read(table, "weight", weight)}
    rows: list[list[float]] = []
    for model, columns in models.items():
        fields = shared | {field: _read(table, field, name) for field, name in columns.items()}
        rows += _measured(settings, model, fields, groups)

    members = np.tile(groups.members, len(models))
    numbers = np.array(rows, float).reshape(len(rows), 1 + len(names)).T
    result = {"model": pa.array([x for x in models for _ in groups.ends], pa.string())}
    if every is not None:
        result["start"] = keys[-1].take(members).cast(pa.timestamp("ms", timezone))
    result["n"] = pa.array(numbers[0].astype(np.int64))
    result |= {x: pa.array(of, from_pandas=True) for x, of in zip(names, numbers[1:], strict=True)}
    found = nw.from_arrow(pa.table(result), backend=table.implementation)
    # Not by `select`, to which polars would read some names as patterns.
    values = {name: nw.maybe_reset_index(table.get_column(name)[members]) for name in by}
    figures = {name: found.get_column(name) for name in result}
    return nw.from_dict({"model": figures.pop("model")} | values | figures).to_native()


def _listed(names: Any) -> list[Any]:
    if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def _models(scores: list[Any], decisions: list[Any]) -> dict[str, dict[str, Any]]:
    """The columns of each, by its name, which is that of its column."""
    count = max(len(scores), len(decisions))
    if not count or {len(scores), len(decisions)} - {0, count}:
        raise ValueError(
            f"y_score has {len(scores)} entries and y_pred {len(decisions)}: give one a model"
        )
    models = {}
    for score, decision in zip(scores or [None] * count, decisions or [None] * count, strict=True):
        name = decision if score is None else score
        if isinstance(name, Mapping):
            name = decision or (",".join(map(str, name.values())) if count > 1 else DEFAULT_NAME)
        if str(name) in models:
            raise ValueError(f"the model {shown(name)} is given twice")
        models[str(name)] = {"y_score": score, "y_pred": decision}
    return models


def _column(table: Any, field: str, name: Any) -> Any:
    if not isinstance(name, str | int) or name not in table.columns:
        some = ", ".join(map(shown, table.columns[:20])) + ", …" * (len(table.columns) > 20)
        raise ValueError(f"{field} is {shown(name)}: expected the name of a column, among {some}")
    return table.get_column(name)


def _read(table: Any, field: str, name: Any) -> Any:
    if isinstance(name, Mapping) and field == "y_score":
        return {label: _read(table, field, each) for label, each in name.items()}
    return None if name is None else read_array(field, _column(table, field, name).to_native())


def _moments(column: Any, timezone: str) -> Any:
    """A date is that day wherever it is read."""
    import narwhals as nw
    import pyarrow as pa

    # pandas holds dates as objects.
    if column.dtype == nw.Object and all(type(each) is date for each in column.to_native()):
        days = pa.chunked_array([column.to_list()], pa.date32())
        column = nw.from_native(days, series_only=True)
    if column.dtype == nw.Date:
        column = column.cast(nw.Datetime).dt.replace_time_zone(timezone)
    return column.to_native()


def _seconds(times: Array) -> NDArray[np.float64]:
    if times.is_plain and times.values.dtype.kind != "b":
        seconds = np.asarray(times.values, float)
        if -LATEST <= seconds.min(initial=0) <= seconds.max(initial=0) <= LATEST:
            return seconds
    seconds = np.empty(len(times))
    for row, value in enumerate(times.tolist()):
        try:
            seconds[row] = to_seconds("ts", value)
        except Refused as refused:
            raise refused.in_row(row) from None
    return seconds


def _grouped(keys: list[Any], count: int) -> _Groups:
    """In the order of their keys, a missing one last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not keys:
        return _Groups(None, np.array([0]), np.array([count]))
    codes, size = np.zeros(count, np.int64), 1
    for key in keys if count else ():
        coded = pc.dictionary_encode(_sortable(key), null_encoding="encode")
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        ranks = pc.rank(coded.dictionary, tiebreaker="dense").to_numpy().astype(np.int64) - 1
        codes *= len(ranks)
        codes += ranks.take(coded.indices.to_numpy())
        if (size := size * len(ranks)) > count:
            used, codes = np.unique(codes, return_inverse=True)
            size = len(used)
    return _Groups(*sort_by_code(codes))


def _sortable(key: Any) -> Any:
    """Ordered categories, such as those of ``pandas.cut``, keep their order."""
    import pyarrow as pa

    if pa.types.is_dictionary(key.type):
        key = key.combine_chunks() if isinstance(key, pa.ChunkedArray) else key
        is_opaque = isinstance(key.type.value_type, pa.BaseExtensionType)
        key = key.indices if key.type.ordered or is_opaque else key.cast(key.type.value_type)
    if isinstance(key.type, pa.BaseExtensionType):
        key = key.cast(key.type.storage_type)
    if pa.types.is_nested(key.type):
        raise ValueError(f"by has a column of {key.type}: expected one value in each row")
    if key.type == pa.string_view() or pa.types.is_null(key.type):
        key = key.cast(pa.large_string())
    return key


def _changed(column: Any, change: Callable[[Any], Any]) -> Any:
    """An `Array`, or a dict of them, with a change made to each of its parts that has rows."""
    if not isinstance(column, Array):
        return column and {name: _changed(each, change) for name, each in column.items()}
    nulls = None if column.nulls is None else change(column.nulls)
    nulls = nulls if nulls is not None and nulls.any() else None
    return Array(change(column.values), nulls, column.labels)


def _moved(places: NDArray[np.int64], values: Any) -> Any:
    if isinstance(values, list):
        return _moved(places, np.fromiter(values, object, len(values))).tolist()
    moved = np.empty_like(values)
    moved[places] = values
    return moved


def _measured(
    settings: Settings, model: str, fields: _Fields, groups: _Groups
) -> Iterator[list[float]]:
    """For each group ``n``, and then each metric and its interval."""
    monitor = LogMonitor(settings)
    monitor.add_model(DEFAULT_NAME)
    ordered = fields if groups.places is None else _changed(fields, partial(_moved, groups.places))
    # To a monitor a missing weight is 1, and a missing label is one that has yet to come.
    if (weights := fields["weight"]) is not None and not weights.is_whole:
        _check(settings, model, fields)
    for start, end in pairwise([0, *groups.ends.tolist()]):
        columns = Event(**_changed(ordered, itemgetter(slice(start, end))))
        _, refusals = monitor.count(columns, end - start)
        if refusals or monitor.counters["pending"]:
            _check(settings, model, fields)
            raise Refused(refusals[0].text, refusals[0].reason)
        rows = monitor.take_rows(DEFAULT_NAME)
        intervals, numbers = rows.intervals(), [float(rows.n)]
        for name, value in rows.summary().items():
            numbers += value, *intervals[name]
        yield numbers


def _check(settings: Settings, model: str, fields: _Fields) -> None:
    """Raises for the first bad row in the frame's own order."""
    given = {field: column for field, column in fields.items() if column is not None}
    try:
        settings.accumulator().update_many(**given)
    except Refused as refused:
        raise Refused(f"{refused} (in the model {shown(model)})", refused.reason) from None
