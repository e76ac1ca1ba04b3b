"""A file reads the same wherever its blocks end, and whichever way each of them is split."""

import csv
import io
import json
import random
import subprocess
import sys
import uuid
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from streameval.consumers.files import evaluation, json_rows, unpacking
from streameval.consumers.files.arrays import hashes, texts

from .conftest import parquet

NOTES = ["a", "b,c", 'say "hi"', "two\nlines", "é", "{", "}\n{", "x\\y"]


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (unpacking, json_rows):
        monkeypatch.setattr(module, "BLOCK", 300)


def as_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


FORMS = {
    "CSV": as_csv,
    "quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL, delimiter=";"),
    "JSON Lines": lambda rows: rows,
    "JSON array": lambda rows: json.dumps(rows, indent=1, ensure_ascii=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_row_is_read_once_and_a_bad_one_has_its_line(evaluate, write, small_blocks, form):
    rng = random.Random(0)
    notes = rng.choices(NOTES, [40, *[1] * 7], k=300)
    rows = [{"y_true": at % 2, "y_pred": 1, "note": note} for at, note in enumerate(notes)]
    result = evaluate(write(FORMS[form]([*rows, rows[0] | {"y_pred": 7}])), "--segment", "note")
    [snapshot] = result.snapshots
    assert {k: x["all"]["n"] for k, x in snapshot["segments"]["note"].items()} == Counter(notes)
    breaks = 0 if "JSON" in form else 1 + "".join(notes).count("\n")
    assert f" {301 + breaks}: y_pred is '7'" in result.err


@pytest.mark.parametrize(
    ("late", "flags", "accuracy"),
    [
        ({"weight": 50}, [], 0.5),
        ({"other": 1}, [], 50 / 51),
        ({"a": {"w": 50}}, ["--column", "weight=a.w"], 0.5),
    ],
)
def test_a_member_that_only_a_late_row_has(evaluate, write, small_blocks, late, flags, accuracy):
    rows = [{"y_true": 1, "y_pred": 1, "a": {}}] * 50 + [{"y_true": 1, "y_pred": 0} | late]
    result = evaluate(write(rows), *flags)
    assert result.window["metrics"]["accuracy"] == accuracy
    assert result.snapshots[0]["status"]["received"] == 51


def test_a_name_that_only_a_late_row_repeats_is_noticed(evaluate, write, small_blocks):
    log = '{"y_true":1,"y_pred":1}\n' * 50 + '{"y_true":1,"y_pred":1,"y_pred":0}\n'
    assert "line 51: y_pred is '1': there are several columns" in evaluate(write(log)).err


def test_a_late_value_settles_the_earlier_ones(evaluate, write, small_blocks):
    log = "y_true;y_pred;ts\n" + "1.000;0;01/02/2024\n" * 50 + "1000,0;0;13/01/2024\n"
    [snapshot] = evaluate(write(log), task="regression").snapshots
    assert (snapshot["windows"]["all"]["metrics"]["mae"], snapshot["time"]) == (1000, 1706745600)


@pytest.mark.parametrize("last", ['1,1,"cut', '1,1,"a,0,0,"b"\n'])
def test_a_quote_out_of_place_in_one_line_is_a_bad_row(evaluate, write, last):
    result = evaluate(write(f'y_true,y_pred,n\n1,1, "a" \n1,1,5" disk\n{last}'), "--allow-bad-rows")
    assert (result.status, result.snapshots[0]["status"]["received"]) == (0, 3)
    assert "(1 unreadable)\n  log.csv, line 4: a quote is out of place" in result.err


def test_two_stray_quotes_do_not_hide_the_rows_between(evaluate, write):
    log = write('y_true,y_pred,n\n1,1,"a\n0,1,b\n1,1,"c\n')
    status, out, err = evaluate(log, "--allow-bad-rows")
    assert (status, out, "line 2: a quote is out of place" in err) == (1, "", True)


@pytest.mark.parametrize("before", [0, 1, 300])
@pytest.mark.parametrize(
    "line",
    [
        b"null",
        b"7",
        b"{}{}",
        b'{"id":"\xff"}',
        b'{"id":' + b"[" * 10**5 + b"]" * 10**5 + b"}",
    ],
    ids=lambda line: line[:9],
)
def test_a_line_that_is_not_an_object_spoils_only_itself(evaluate, write, before, line):
    good = b'{"id":null,"y_true":1,"y_pred":1}\n'
    result = evaluate(write(good * before + line + b"\n" + good))
    assert result.snapshots[0]["windows"]["all"]["n"] == before + 1
    assert f"(1 unreadable)\n  log.csv, line {before + 1}: it is not" in result.err


@pytest.mark.parametrize(
    "values", [["2026-03-01", "2026-03-01T00"], [2**64, 2**64 + 1], [7, "7.0"]]
)
def test_json_s_values_keep_their_spelling(evaluate, write, values):
    log = write([{"y_true": 1, "y_pred": 1, "tags": {"shop": value}} for value in values])
    [snapshot] = evaluate(log, "--segment", "shop").snapshots
    assert list(snapshot["segments"]["shop"]) == list(map(str, values))


def test_python_s_nan_spoils_only_a_field_that_holds_it(evaluate, write):
    row = {"y_true": 1, "y_score": 0.9, "shop": "NaNa", "unused": np.nan}
    result = evaluate(write([row, row | {"y_score": np.nan, "unused": "a"}]), "--segment", "shop")
    assert result.snapshots[0]["segments"]["shop"]["NaNa"]["all"]["n"] == 1
    assert "(1 bad_y_score)\n  log.csv, line 2: y_score is 'nan'" in result.err


def test_parquet_s_own_uuids_and_maps(evaluate, write):
    ids = [uuid.UUID(int=7**40 + at) for at in range(2)]
    scores = pa.array([[("a", 0.7), ("b", 0.3)], [("b", 0.6), ("a", 0.4)]], pa.map_("str", "f8"))
    log = write(parquet({"id": pa.array([x.bytes for x in ids], pa.uuid()), "y_score": scores}))
    labels = write(f"id,y_true\n{ids[1]},b\n{ids[0]},a\n", "labels.csv")
    window = evaluate(log, "--labels", labels, task="multiclass").window
    assert window["metrics"]["log_loss"] == pytest.approx(log_loss([0, 1], [0.3, 0.6]))


@pytest.mark.parametrize("field", ["y_score", "weight"])
def test_nan_in_parquet_is_a_bad_value(evaluate, write, field):
    log = parquet({"y_true": [1, 1], "y_pred": [1, 1], field: [0.5, np.nan]})
    assert f"row 2: {field} is 'nan'" in evaluate(write(log)).err


@pytest.mark.parametrize("form", ["{}", "request-{:012}-production", "{:x}0000000"])
def test_an_id_s_hash_is_its_own_and_spreads_evenly(form):
    ids = [form.format(at).encode() for at in range(16_000)]
    alone, among = hashes(texts(ids)), hashes(texts([b"x" * 99, *ids, b"y"])[1:])
    assert (alone == among[:-1]).all()
    for shift in (60, 56, 52):
        assert np.bincount((alone >> np.uint64(shift)).astype(int) & 15).max() < 1150


def test_evaluate_starts_neither_pandas_nor_duckdb(write):
    files = write("id,ts,y_score\na,2026-01-01,.9\n\n,,\n"), write([{"id": "a", "y_true": 1}], "l")
    command = "-m", "streameval.consumers.cli", "evaluate", files[0], "--labels", files[1]
    arguments = sys.executable, "-X", "importtime", *command, "--task", "binary"
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"pyarrow", "pandas", "duckdb"} == {"pyarrow"}


@pytest.mark.parametrize("repeats", [0, 1])
def test_whole_rows_count_the_same_without_the_join(
    evaluate, write, small_blocks, monkeypatch, repeats
):
    rng = random.Random(0)
    rows = [
        {"id": at, "ts": 1.8e9 + 999 * at, "y_true": at % 2, "y_score": rng.random(), "c": at % 3}
        for at in range(300)
    ]
    arguments = write(as_csv(rows + rows[:repeats])), "--every", "1d", "--segment", "c"
    result = evaluate(*arguments)
    assert result.snapshots[-1]["windows"]["all"]["n"] == 300
    assert result.snapshots[-1]["counters"]["duplicates"] == repeats
    monkeypatch.setattr(evaluation, "needs_no_join", lambda part: False)
    assert evaluate(*arguments) == result
