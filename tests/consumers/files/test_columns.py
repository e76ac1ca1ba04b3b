"""Columns that are nested, wrapped, repeated, or of a type that would pass for another."""

from datetime import date, datetime, time

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from .conftest import parquet

LOSS = pytest.approx(log_loss([1, 0], [0.9, 0.2]))


def table(*columns):
    """Parquet of pairs of a name and values, where a name may come twice."""
    return parquet(pa.table([values for _, values in columns], [name for name, _ in columns]))


@pytest.mark.parametrize("form", ["JSON", "Parquet"])
@pytest.mark.parametrize(
    ("name", "nest"),
    [
        ("a.b.c", lambda p: {"a": {"b": {"c": p}}}),
        ("a.b.c.d", lambda p: {"A": {"b.c": {"d": p, "e": 1}}}),
        ("a.b.c", lambda p: {"a.b": {"c": p}}),
        ("a.1.p", lambda p: {"a": [{"p": 0.5}, {"p": p}]}),
        ("a.b.1", lambda p: {"a": {"b": [1 - p, p]}}),
        ("a.b", lambda p: {"a": {"b": {"0": 1 - p, "1": p}}}),
    ],
)
def test_a_key_at_any_depth(evaluate, write, form, name, nest):
    rows = [{"y_true": 1} | nest(0.9), {"y_true": 0} | nest(0.2)]
    log = write(rows if form == "JSON" else parquet(pa.Table.from_pylist(rows)))
    assert evaluate(log, "--column", f"y_score={name}").window["metrics"]["log_loss"] == LOSS
    assert "has no column" in evaluate(log, "--column", f"y_score={name}.7").err


@pytest.mark.parametrize(
    "content",
    [
        [{"y_true": 1, "y_score": [0.9]}, {"y_true": [0], "y_score": [[0.2]], "weight": [1]}],
        parquet({"y_true": [[1], [0]], "y_score": [[0.9], [0.2]]}),
        parquet({"y_true": ["[1]", "[0]"], "y_score": ["[0.9]", "[0.2]"]}),
        "y_true,y_score\n[1],[0.9]\n[0.],[[ 2.e-01]]\n",
        "y_true;y_score;weight\n['1'];[0.900];1,0\n[False];0,2;[1]\n",
    ],
    ids=["JSON", "lists", "text", "CSV", "decimal commas"],
)
def test_an_array_of_one_is_its_item(evaluate, write, content):
    assert evaluate(write(content)).window["metrics"]["log_loss"] == LOSS


def test_an_array_of_two_is_not_one_value(evaluate, write):
    log = write("y_true;y_pred\n0,5;[2.5]\n1;[0,5]\n")
    result = evaluate(log, task="regression")
    assert "line 3: y_pred is '[0,5]'" in result.err
    assert result.snapshots[0]["windows"]["all"]["metrics"]["mae"] == 2
    assert "line 1: y_pred" in evaluate(write([{"y_true": 1, "y_pred": [1, 0]}])).err


REPEATED = {
    "CSV": lambda p: f"y_true,y_score,y_score\n1,.9,0.90\n0,.2,{p or ''}\n",
    "Parquet": lambda p: table(("y_true", [1, 0]), ("y_score", [0.9, 0.2]), ("y_score", [0.9, p])),
    "case": lambda p: table(("y_true", [1, 0]), ("y_score", [0.9, 0.2]), ("Y_SCORE", [0.9, p])),
    "JSON": lambda p: (
        f'{{"y_true":1,"y_score":0.9}}\n{{"y_true":0,"y_score":0.2,"y_score":{p or "null"}}}\n'
    ),
    "by class": lambda p: f"y_true,y_score.1,y_score.1\n1,.9,.9\n0,.2,{p or ''}\n",
}


@pytest.mark.parametrize("content", REPEATED.values(), ids=REPEATED)
def test_a_repeated_column_is_read_only_if_its_values_are_equal(evaluate, write, content):
    assert evaluate(write(content(0.2))).window["metrics"]["log_loss"] == LOSS
    for other in (0.3, None):
        status, out, err = evaluate(write(content(other)), "--allow-bad-rows")
        assert (status, out, "several columns" in err) == (1, "", True)


def test_a_column_is_not_repeated_without_limit(evaluate, write):
    assert "over 100 columns for y_pred" in evaluate(write("y_true" + ",y_pred" * 101)).err


def test_repeated_ids_are_compared_as_text(evaluate, write):
    assert "line 2: id is '007'" in evaluate(write("id,ID,y_true,y_pred\n007,7,1,1\n")).err


@pytest.mark.parametrize("nested", [False, True])
def test_classes_of_parquet_keep_their_case(evaluate, write, nested):
    columns = [("y_score.a", [0.1]), ("y_score.A", [0.9])]
    log = table(("y_true", ["A"]), *([("y_score", [{"a": 0.1, "A": 0.9}])] if nested else columns))
    window = evaluate(write(log), task="multiclass").window
    assert window["metrics"]["log_loss"] == pytest.approx(-np.log(0.9))


@pytest.mark.parametrize("field", ["y_true", "y_pred", "y_score", "weight"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([1], pa.duration("us")),
        pa.array([[1]], pa.list_(pa.duration("ns"))),
        *([time(0, 0, 1)], [date(2026, 1, 1)], [datetime(2026, 1, 1)]),
    ],
    ids=["duration", "list", "time", "date", "timestamp"],
)
def test_a_duration_or_a_time_is_no_value(evaluate, write, field, values):
    log = write(parquet({"y_true": [1], "y_pred": [1]} | {field: values}))
    status, out, err = evaluate(log, task="binary" if field == "y_score" else "regression")
    assert (status, out, f"durations, dates or times for {field}" in err) == (1, "", True)


def test_durations_are_found_wherever_they_are_used(evaluate, write):
    took = pa.array([{"took": 5}], pa.struct([("took", pa.duration("s"))]))
    log = write(parquet({"y_true": [5], "y_pred": [4], "a": took}))
    assert evaluate(log, task="regression").window["metrics"]["mae"] == 1
    for field in ("y_pred", "ts"):
        assert "durations" in evaluate(log, "--column", f"{field}=a.took", task="regression").err
    with duckdb.connect() as db:
        db.execute("COPY (SELECT INTERVAL 5 SECOND AS y_true, 5 AS y_pred) TO 'log.parquet'")
    assert "durations" in evaluate("log.parquet", task="multiclass").err


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("kind", "limit"), [("f2", 2**11), ("f4", 2**24)])
def test_an_id_past_the_whole_numbers_of_its_float_is_bad(evaluate, write, kind, limit, nested):
    ids = pa.array(np.array([limit - 1, 1 - limit, limit, -2 * limit], kind))
    ids = pa.StructArray.from_arrays([ids], ["n"]) if nested else ids
    log = write(parquet({"id": ids, "y_true": [1] * 4, "y_pred": [1] * 4}))
    result = evaluate(log, "--column", "id=id.n" if nested else "id=id")
    assert (result.status, result.snapshots[0]["status"]["reasons"]) == (1, {"bad_id": 2})
    assert f"row 3: id is '{limit}'" in result.err
    assert f"only under {limit:,}" in result.err


@pytest.mark.parametrize("classes", [[0, 1], ["0", "1"]])
def test_a_null_in_a_dictionary_column_is_absent(evaluate, write, classes):
    frame = pd.DataFrame({"y_true": [*classes, None], "y_pred": 1, "shop": [None, "a", "a"]})
    frame.astype("category").to_parquet("log")
    result = evaluate("log", "--segment", "shop")
    window = result.window
    assert (window["n"], window["pending"], window["metrics"]["accuracy"]) == (2, 1, 0.5)
    assert result.snapshots[0]["segments"]["shop"]["a"]["all"]["n"] == 1
