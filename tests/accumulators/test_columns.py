"""``update_many`` reads any kind of column as it would read the same values one at a time."""

import array

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streameval import BinaryMetrics, MulticlassMetrics, RegressionMetrics, Rolling, TimeRolling
from tests.routes import NOW
from tests.rows import ACCUMULATORS, CLASSES, accumulate, columns_of, random_rows, rows_of


def read_only(values):
    column = np.array(values)
    column.flags.writeable = False
    return column


def byte_swapped(values):
    column = np.array(values)
    return column.astype(column.dtype.newbyteorder())


def unaligned(values):
    column = np.array(values)
    return np.frombuffer(b"\0" + column.tobytes(), column.dtype, offset=1)


def masked(values):
    filler = next(value for value in values if value is not None)
    return np.ma.array(
        [filler if v is None else v for v in values], mask=[v is None for v in values]
    )


WITH_NULLS = {
    "list": list,
    "numpy objects": lambda values: np.array(values, dtype=object),
    "numpy masked": masked,
    "pandas nullable": lambda values: pd.Series(pd.array(values)),
    "pandas on arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:2], pa.array(values)[2:]]),
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
}
KINDS = {
    **WITH_NULLS,
    "tuple": tuple,
    "numpy": np.array,
    "numpy scalars": lambda values: list(np.array(values)),
    "numpy strided": lambda values: np.repeat(values, 3)[::3],
    "numpy backwards": lambda values: np.array(values[::-1])[::-1],
    "numpy read-only": read_only,
    "numpy byte-swapped": byte_swapped,
    "numpy unaligned": unaligned,
    "pandas": pd.Series,
    "pandas with another index": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas categorical": lambda values: pd.Series(values, dtype="category"),
}

SAMPLES = {
    "scores": ("binary", {}, columns_of(random_rows("binary", 70, weights="whole"))),
    "booleans": ("binary", {}, {"y_true": [True, False, True], "y_pred": [True, True, False]}),
    "named": (
        "binary",
        {"classes": ("ok", "fraud")},
        {"y_true": ["ok", "fraud", "ok"], "y_pred": ["fraud", "fraud", "ok"]},
    ),
    "numbered": ("multiclass", {}, {"y_true": [5, -1, 2**53 + 1], "y_pred": [5, 2**53, -1]}),
    "floats": ("multiclass", {}, {"y_true": [2.0, 0.0, 1.0], "y_pred": [1.0, 0.0, 1.0]}),
    "text": ("multiclass", {}, {"y_true": ["cat", "1", "猫"], "y_pred": ["cat", "dog", "1.0"]}),
    "values": ("regression", {}, columns_of(random_rows("regression", 70, weights="whole"))),
}


def assert_counts_as(task, columns, rows, **settings):
    """The columns give an accumulator and both windows the state that the rows give."""
    expected = accumulate(task, rows, **settings)
    metrics = accumulate(task, **settings)
    rolling = Rolling(accumulate(task, **settings), window_size=len(rows))
    timed = TimeRolling(accumulate(task, **settings), period=60)
    metrics.update_many(**columns)
    rolling.update_many(**columns)
    timed.update_many(**columns, ts=NOW + np.arange(len(rows)) % 7)
    assert metrics == expected
    assert rolling.current() == expected
    assert timed.current() == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_kind_of_column(sample, kind):
    task, settings, columns = SAMPLES[sample]
    converted = {name: KINDS[kind](column) for name, column in columns.items()}
    assert_counts_as(task, converted, rows_of(**columns), **settings)


@pytest.mark.parametrize(
    "dtype",
    ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", ">i2", ">f4"],
)
def test_every_numeric_dtype(task, dtype):
    columns = {"y_true": [0, 1, 1, 0, 1], "y_pred": [0, 0, 1, 1, 1], "weight": [1, 1, 1, 1, 0]}
    if task == "binary":
        columns["y_score"] = [0, 1, 0, 1, 1]
    converted = {name: np.array(column, dtype) for name, column in columns.items()}
    assert_counts_as(task, converted, rows_of(**columns))
    assert accumulate(task, rows_of(**converted)) == accumulate(task, rows_of(**columns))


@pytest.mark.parametrize("dtype", ["U", "T", "O"])
def test_every_text_dtype(dtype):
    labels = ["true", "FALSE", "1", "0"]
    columns = {"y_true": np.array(labels, dtype), "y_pred": np.array(labels[::-1], dtype)}
    assert_counts_as("binary", columns, rows_of(y_true=[1, 0, 1, 0], y_pred=[0, 1, 0, 1]))


def test_ranges_and_standard_arrays():
    columns = {"y_true": range(3), "y_pred": array.array("f", [1, 2, 4])}
    assert_counts_as("regression", columns, rows_of(**columns))


def test_a_list_of_mixed_types_is_not_forced_into_one():
    columns = {"y_true": [True, "a", 2.0, 2**53 + 1], "y_pred": [2**53 + 1, 1.0, 2.0, False]}
    assert_counts_as("multiclass", columns, rows_of(**columns))


def test_small_integers_do_not_wrap_around():
    metrics = RegressionMetrics()
    metrics.update_many(np.array([200], np.uint8), np.array([100], np.uint8))
    assert (metrics.bias, metrics.mse) == (-100, 10_000)


@pytest.mark.parametrize("label", [np.int64(256), np.int64(2**32 + 1), np.uint64(2**64 - 1)])
def test_a_large_integer_is_not_cut_down_to_a_binary_label(label):
    with pytest.raises(ValueError, match="y_true"):
        BinaryMetrics().update_many(np.array([label]), [1])


def test_large_unsigned_classes_keep_every_digit():
    labels = [3, 2**64 - 2, 2**64 - 1]
    metrics = MulticlassMetrics()
    metrics.update_many(np.array(labels, np.uint64), labels)
    assert ([int(c) for c in metrics.classes], metrics.accuracy) == (labels, 1)


def test_one_weight_serves_the_whole_batch(task):
    rows = random_rows(task, 10)
    assert_counts_as(task, {**columns_of(rows), "weight": 3}, [{**r, "weight": 3} for r in rows])


@pytest.mark.parametrize("empty", [[], np.array([]), pd.Series([]), pl.Series([]), pa.array([])])
def test_an_empty_batch_changes_nothing(task, empty):
    metrics = accumulate(task)
    metrics.update_many(empty, empty)
    assert metrics == accumulate(task)


@pytest.mark.parametrize("kind", WITH_NULLS)
@pytest.mark.parametrize("labels", [[1, 0, None], [1.0, 0.0, None], [True, False, None]])
def test_a_null_label_is_refused(task, labels, kind):
    metrics = accumulate(task)
    with pytest.raises(ValueError, match=r"y_true.*\b2\b|\b2\b.*y_true"):
        metrics.update_many(WITH_NULLS[kind](labels), [1, 1, 1])
    assert metrics.n == 0


@pytest.mark.parametrize("kind", [*WITH_NULLS, "pandas", "pandas categorical"])
def test_a_null_among_text_labels_does_not_become_a_class(kind):
    with pytest.raises(ValueError, match="y_true"):
        MulticlassMetrics().update_many(KINDS[kind](["a", "b", None]), ["a", "a", "a"])


@pytest.mark.parametrize("kind", WITH_NULLS)
def test_a_null_regression_prediction_is_refused(kind):
    with pytest.raises(ValueError, match="y_pred"):
        RegressionMetrics().update_many([1, 2, 3], WITH_NULLS[kind]([1.0, 2.0, None]))


@pytest.mark.parametrize("kind", WITH_NULLS)
def test_a_null_score_or_decision_is_absent(kind):
    columns = {"y_true": [1, 0, 1], "y_pred": [None, 1, 0], "y_score": [0.75, None, 0.25]}
    converted = {name: WITH_NULLS[kind](column) for name, column in columns.items()}
    assert_counts_as("binary", converted, rows_of(**columns))


@pytest.mark.parametrize("kind", ["list", "numpy", "polars", "arrow"])
def test_a_nan_score_is_not_a_null(kind):
    with pytest.raises(ValueError, match="y_score"):
        BinaryMetrics().update_many([1, 0], [1, 0], y_score=KINDS[kind]([0.5, np.nan]))


@pytest.mark.parametrize(
    "column",
    [
        np.array(["1", "0"]),
        pd.Series(["1", "0"]),
        np.array([1 + 1j, 0]),
        np.array([1, 0], "datetime64[ns]"),
        np.ones((2, 2)),
        "10",
        b"10",
        {0: 1.0, 1: 0.0},
        {0.0, 1.0},
        1.0,
    ],
    ids=lambda column: f"{type(column).__name__} {getattr(column, 'dtype', '')}",
)
def test_what_is_no_column_of_numbers_is_refused(column):
    with pytest.raises(ValueError, match="y_true"):
        RegressionMetrics().update_many(column, [1, 0])


def by_class(matrix, order=CLASSES):
    return {str(c): matrix[:, c] for c in order}


NAMED_PROBABILITIES = {
    "columns by class": lambda matrix: by_class(matrix, CLASSES[::-1]),
    "pandas": lambda matrix: pd.DataFrame(by_class(matrix, CLASSES[::-1])),
    "polars": lambda matrix: pl.DataFrame(by_class(matrix, CLASSES[::-1])),
    "arrow": lambda matrix: pa.table(by_class(matrix, CLASSES[::-1])),
    "polars structs": lambda matrix: pl.DataFrame(by_class(matrix, CLASSES[::-1])).to_struct(),
    "arrow structs": lambda matrix: pa.table(by_class(matrix, CLASSES[::-1])).to_struct_array(),
}
PROBABILITIES = {
    **NAMED_PROBABILITIES,
    "matrix": np.array,
    "column-major matrix": np.asfortranarray,
    "single-precision matrix": lambda matrix: matrix.astype(np.float32),
    "lists": lambda matrix: matrix.tolist(),
    "arrays": list,
    "arrow lists": lambda matrix: pa.array(matrix.tolist()),
    "polars lists": lambda matrix: pl.Series(matrix.tolist()),
}


@pytest.mark.parametrize(
    ("kind", "classes"),
    [*((kind, CLASSES) for kind in PROBABILITIES), *((kind, None) for kind in NAMED_PROBABILITIES)],
)
def test_every_layout_of_class_probabilities(kind, classes):
    rng = np.random.default_rng(0)
    labels = rng.choice(CLASSES, 50)
    matrix = rng.multinomial(16, [0.25] * 4, 50) / 16
    rows = rows_of(y_true=labels, y_score=[dict(enumerate(row)) for row in matrix])
    columns = {"y_true": labels, "y_score": PROBABILITIES[kind](matrix)}
    assert_counts_as("multiclass", columns, rows, classes=classes)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([[0.1, 0.9], [0.2, 0.8]], columns=[0, 0]),
        pd.DataFrame([[0.1, 0.9], [0.2, 0.8]], columns=[0, "0"]),
        pa.table([[0.1, 0.2], [0.9, 0.8]], names=["0", "0"]),
    ],
    ids=["pandas", "pandas in two spellings", "arrow"],
)
def test_a_frame_that_names_a_class_twice_is_refused(frame):
    with pytest.raises(ValueError, match="y_score"):
        MulticlassMetrics().update_many([0, 1], y_score=frame)


def test_columns_by_class_do_not_nest():
    endless = {}
    endless[0] = endless
    with pytest.raises(ValueError, match="y_score"):
        MulticlassMetrics().update_many([0, 1], y_score=endless)


def test_a_binary_matrix_of_probabilities_is_read_by_its_second_column():
    rows = random_rows("binary", 30)
    columns = columns_of(rows)
    columns["y_score"] = np.array([[1 - p, p] for p in columns["y_score"]])
    assert_counts_as("binary", columns, rows)


def test_a_window_keeps_its_own_copy_of_a_batch(task):
    columns = {"y_true": np.array([0.0, 1.0, 1.0]), "y_pred": np.array([0.0, 0.0, 1.0])}
    rows = rows_of(**columns)
    window = Rolling(ACCUMULATORS[task](), window_size=3)
    window.update_many(**columns)
    assert rows_of(**columns) == rows
    columns["y_true"][:] = 0
    window.update(**rows[0])
    assert window.current() == accumulate(task, rows)


@pytest.mark.parametrize("labels", [[0, 1, 2], [3, 31], [5, 32], [-1, 1], [2**40, 0]], ids=str)
@pytest.mark.parametrize("declared", [False, True])
def test_long_arrays_of_integer_classes_count_as_their_rows_do(labels, declared):
    y_true, y_pred = np.random.default_rng(0).choice(labels, (2, 3000))
    settings = {"classes": labels[::-1] if declared else None}
    arrays, lists = MulticlassMetrics(**settings), MulticlassMetrics(**settings)
    arrays.update_many(y_true, y_pred)
    lists.update_many(y_true.tolist(), y_pred.tolist())
    assert arrays.to_bytes() == lists.to_bytes()


def test_an_unknown_class_late_in_a_long_array_is_refused_with_its_row():
    metrics, y_pred = MulticlassMetrics(classes=[0, 1]), np.zeros(3000, int)
    y_pred[2999] = 2
    with pytest.raises(ValueError, match="row 2999: y_pred is 2"):
        metrics.update_many(np.zeros(3000, int), y_pred)
    assert metrics.n == 0


def test_a_frame_whose_columns_are_only_numbered_needs_classes():
    frame = pd.DataFrame([[0.8, 0.2], [0.1, 0.9]])
    with pytest.raises(ValueError, match="only numbered"):
        MulticlassMetrics().update_many([1, 2], y_score=frame)
    metrics = MulticlassMetrics(classes=[0, 1])
    metrics.update_many([0, 1], y_score=frame)
    assert sum([metrics, metrics]).confusion_matrix.tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_texts_that_differ_in_any_one_byte_are_different_classes(kind):
    names = ["é", "日本", "a\0", "a"]
    for size in 1, 8, 15, 16, 17, 24, 25, 40:
        names += ["x" * at + "y" + "x" * (size - 1 - at) for at in range(size)] + ["x" * size]
    y_true, y_pred = np.array(names, object)[
        np.random.default_rng(0).integers(len(names), size=(2, 3000))
    ]
    metrics = MulticlassMetrics()
    metrics.update_many(*(pa.array(["cut off", *each], kind)[1:] for each in (y_true, y_pred)))
    assert metrics.classes == sorted(names)
    assert metrics == accumulate("multiclass", rows_of(y_true=y_true, y_pred=y_pred))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8"])
def test_numpy_s_scalars_count_as_python_s_do(task, dtype):
    y_true, y_pred, weight = np.array([[0, 1, 1, 0], [1, 1, 0, 0], [1, 3, 0, 2]]).astype(dtype)
    given = {
        "y_true": y_true,
        "y_score" if task == "binary" else "y_pred": y_pred,
        "weight": weight,
    }
    plain = {name: column.tolist() for name, column in given.items()}
    assert accumulate(task, rows_of(**given)) == accumulate(task, rows_of(**plain))


@pytest.mark.parametrize("extreme", [-1, 2**31, 2**32 + 1, 2**52 + 1, -(2**53) + 1])
def test_one_extreme_integer_among_small_ones_keeps_its_value(extreme):
    values = np.r_[np.zeros(40, int), extreme, np.ones(40, int)]
    for task in "regression", "multiclass":
        metrics = ACCUMULATORS[task]()
        metrics.update_many(values, values * 0)
        assert metrics == accumulate(task, rows_of(y_true=values.tolist(), y_pred=[0] * 81))


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("order", [["no", "yes"], ["yes", "no"]])
def test_two_named_columns_are_read_by_their_names(order, logits):
    chances = np.random.default_rng(0).random(50)
    frame = pd.DataFrame({"no": 1 - chances, "yes": chances})[order]
    labels, settings = ["no", "yes"] * 25, {"classes": ("no", "yes"), "logits": logits}
    metrics = BinaryMetrics(**settings)
    metrics.update_many(labels, y_score=frame)
    assert metrics == accumulate(
        "binary", rows_of(y_true=labels, y_score=frame.to_dict("records")), **settings
    )
