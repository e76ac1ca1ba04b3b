"""A log in many files: folders, patterns, and the columns that their paths hold."""

import json
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ..support import all_window, status_at
from .conftest import parquet

ROWS = {
    "model": ["good", "good", "a/b =%'", "a/b =%'"],
    "shop": ["007", None, "007", "007"],
    "y_true": [0, 1, 0, 1],
    "y_score": [0.1, 0.9, 0.9, 0.1],
}
HIT, MISS = "y_true,y_pred\n1,1\n", "y_true,y_pred\n1,0\n"


def by_model(result, metric="accuracy"):
    assert (result.status, result.err) == (0, "")
    return {each["model"]: each["windows"]["all"]["metrics"][metric] for each in result.snapshots}


def copy_as(form):
    def save():
        with duckdb.connect() as db:
            db.register("rows", pa.table(ROWS))
            db.execute(f"COPY rows TO 'log' (FORMAT {form}, PARTITION_BY (model, shop))")

    return save


WRITERS = {
    "pandas": lambda: pd.DataFrame(ROWS).to_parquet("log", partition_cols=["model", "shop"]),
    "polars": lambda: pl.DataFrame(ROWS).write_parquet("log", partition_by=["model", "shop"]),
    "DuckDB": copy_as("parquet"),
    "CSV": copy_as("csv"),
}


@pytest.mark.parametrize("save", WRITERS.values(), ids=WRITERS)
def test_a_partitioned_log_has_the_columns_of_its_paths(evaluate, save):
    save()
    Path("log/_SUCCESS").touch()
    expanded = [Path().glob(pattern) for pattern in ("log/*/*/*", "log/*", "log/**/*")]
    for names in (["log"], ["log/"], ["log/*/*/*"], ["log/**"], *expanded):
        result = evaluate(*names, "--segment", "shop")
        assert by_model(result, "auc") == {"good": 1, "a/b =%'": 0}
        shops = [each["segments"]["shop"] for each in result.snapshots]
        assert [{k: v["all"]["n"] for k, v in x.items()} for x in shops] == [{"007": 2}, {"007": 1}]
    assert evaluate("log", "--require", "auc>=0.5").status == 3


def test_a_replay_sends_the_model_of_the_path(command, write, service):
    write([{"y_true": 1, "y_pred": 1}], "log/model=a/0.json")
    write([{"y_true": 1, "y_pred": 0}], "log/model=b/0.json")
    assert command("replay", "log", "--to", service.endpoints["ingest"]).status == 0
    status_at(service, 2)
    assert [all_window(service, "default", m)["metrics"]["accuracy"] for m in "ab"] == [1, 0]


def test_labels_may_be_a_partitioned_folder(evaluate, write):
    write(parquet({"id": [1], "y_pred": [1]}), "log/model=a/0")
    write(parquet({"id": [2], "y_pred": [1]}), "log/model=b/0")
    write(parquet({"id": [1]}), "labels/y_true=true/0")
    write(parquet({"id": [2]}), "labels/y_true=false/0")
    assert by_model(evaluate("log", "--labels", "labels")) == {"a": 1, "b": 0}


def test_a_folder_above_what_was_named_counts_only_when_asked_for(evaluate, write):
    files = write(HIT, "model=x/log/day=1/0"), write(MISS, "model=x/log/day=2/0")
    for names in (["model=x/log"], files, [Path("model=x/log").absolute()]):
        assert by_model(evaluate(*names)) == {"default": 0.5}
    for flags in (["model=x"], ["*/log/*/0"], [*files, "--column", "model=model"]):
        assert by_model(evaluate(*flags)) == {"x": 0.5}
    assert list(evaluate(files[0], "--segment", "day").snapshots[0]["segments"]["day"]) == ["1"]


def test_a_key_must_agree_with_a_column_of_its_name(evaluate, write):
    for name, models in (("a", ["a"]), ("b", ["b", "c"])):
        ones = [1] * len(models)
        write(parquet({"model": models, "y_true": ones, "y_pred": ones}), f"log/model={name}/0")
    status, out, err = evaluate("log", "--allow-bad-rows")
    assert (status, out) == (1, "")
    assert "log/model=b/0, row 2: model is 'c': the key 'model' in the file's path has" in err


def test_keys_of_any_type_agree_with_their_columns(evaluate):
    days = pd.to_datetime(["2026-03-01 10:00", "2026-03-02 10:00"])
    columns = {"ts": days, "y_true": [True, False], "weight": [3.0, 1.0], "y_pred": [1, 1]}
    pl.from_pandas(pd.DataFrame(columns)).write_parquet("log", partition_by=[*columns][:3])
    result = evaluate("log")
    assert (by_model(result), result.snapshots[0]["time"]) == (
        {"default": 0.75},
        days[1].timestamp(),
    )


def test_what_writers_leave_beside_their_parts_is_passed_over(evaluate, write):
    for name in ("_SUCCESS", ".0.crc", "_temporary/0/part", ".hidden/0", "old_$folder$"):
        write(MISS, f"log/{name}")
    write("", "log/part-00000-a1-c000.csv")
    write(HIT, "log/_day=1/part-00001-a1-c000.csv")
    assert by_model(evaluate("log")) == {"default": 1}
    assert by_model(evaluate("log/**")) == {"default": 1}
    assert by_model(evaluate("log", write(MISS, "log/_mine.csv"))) == {"default": 0.5}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("README", "About these files\n", "log/README has no column"),
        ("part-1.parquet", "", "log/part-1.parquet is empty"),
        ("_delta_log/0.json", "{}", "log is a Delta table"),
        ("model=a/0", HIT, "log/0 has no column for model, as log/model=a/0 has"),
    ],
)
def test_a_folder_is_read_whole_or_not_at_all(evaluate, write, name, content, cause):
    write(HIT, "log/0"), write(content, f"log/{name}")
    status, out, err = evaluate("log")
    assert (status, out, cause in err) == (1, "", True)


@pytest.mark.parametrize("target", ["day=1", ".", "day=1/0"])
def test_a_link_does_not_count_rows_twice(evaluate, write, target):
    write(HIT, "log/day=1/0")
    Path("log/latest").symlink_to(target)
    assert "would count twice" in evaluate("log").err


def test_parts_are_read_in_the_order_of_their_numbers(evaluate, write):
    for part in range(12):
        write(parquet({"y_true": [part], "y_pred": [0]}), f"log/part-{part}")
    *periods, _ = evaluate("log", "--every", 1, task="regression").snapshots
    assert [each["windows"]["1"]["metrics"]["mae"] for each in periods] == list(range(12))


def test_each_part_keeps_its_own_types(evaluate, write):
    for part, label in enumerate([1, 2, 0.25, 0.5, 3]):
        write(parquet({"y_true": [label], "y_pred": [0]}), f"log/day={part}/0")
    assert by_model(evaluate("log", task="regression"), "mae") == {"default": 6.75 / 5}


def test_a_column_named_like_the_index_of_parts_is_not_taken_for_it(evaluate, write):
    for model, label in (("a", 1), ("b", 0)):
        write(
            parquet({"file_index": [0], "y_true": [label], "y_pred": [1]}), f"log/model={model}/0"
        )
    assert by_model(evaluate("log")) == {"a": 1, "b": 0}


def test_a_fault_is_shown_in_its_own_part(evaluate, write):
    for part, weights in enumerate([[1, 1], [], [1, -1], [-2]]):
        column = pa.array(weights, pa.int64())
        ones = pa.array([1] * len(weights), pa.int64())
        write(parquet({"y_true": ones, "y_pred": ones, "weight": column}), f"log/{part}")
    result = evaluate("log")
    assert "log/2, row 2: weight is '-1'" in result.err
    assert "log/3, row 1: weight is '-2'" in result.err
    assert json.loads(result.out)["windows"]["all"]["n"] == 3


@pytest.mark.parametrize("first", ["ts", "weight"])
def test_a_damaged_part_stops_the_run(evaluate, write, first):
    whole = parquet({first: [1.7e9], "y_true": [1], "y_pred": [1]})
    write(whole, "log/0"), write(whole[:4] + b"\xff" * 40 + whole[44:], "log/1")
    status, out, err = evaluate("log")
    assert (status, out, "cannot read log/1" in err) == (1, "", True)


def test_the_page_does_not_overwrite_a_part(evaluate, write):
    assert evaluate("log", "--html", write(HIT, "log/0")).status == 2
    assert Path("log/0").read_text() == HIT
