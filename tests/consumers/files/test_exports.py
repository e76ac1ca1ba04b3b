"""Types and layouts that one library writes and another mistakes."""

import duckdb
import pandas as pd
import polars as pl
import pytest

from .conftest import parquet

ROWS = {"y_true": [1, 0, 0], "y_score": [0.9, 0.6, 0.2]}
BRIER = (0.1**2 + 0.6**2 + 0.2**2) / 3


def test_a_float_in_json_does_not_round_the_integers_beside_it(evaluate, write):
    values = [1.0, 2**60, 2**60 + 1]
    rows = [{"y_true": 1, "y_pred": 1, "id": each, "tags": {"c": each}} for each in values]
    result = evaluate(write(rows), "--segment", "c")
    assert result.window["n"] == 3
    assert set(result.snapshots[0]["segments"]["c"]) == {str(int(each)) for each in values}


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ("y::VARIANT AS y_true, s::VARIANT AS y_score, s::TEXT::VARIANT AS id", []),
        ("y AS y_true, {'0': 1 - s, '1': s}::VARIANT AS y_score", []),
        ("""y AS y_true, {'p': s}::VARIANT AS "a""b" """, ["--column", 'y_score=a"b.p']),
    ],
)
def test_variant_columns(evaluate, columns, flags):
    rows = "(VALUES (1, 0.9::DOUBLE), (0, 0.6), (0, 0.2)) AS given(y, s)"
    duckdb.connect().execute(f"COPY (SELECT {columns} FROM {rows}) TO 'log.parquet'")
    assert evaluate("log.parquet", *flags).window["metrics"]["brier"] == pytest.approx(BRIER)


def test_a_column_of_128_bits_leaves_the_others_readable(evaluate):
    pl.DataFrame(ROWS).with_columns(wide=pl.lit(1, pl.Int128)).write_parquet("log.parquet")
    assert evaluate("log.parquet").window["metrics"]["brier"] == pytest.approx(BRIER)


def test_pandas_periods_are_not_taken_for_seconds(evaluate):
    days = pd.period_range("2026-03-27", periods=3)
    pd.DataFrame(ROWS | {"ts": days}).to_parquet("log.parquet")
    assert "has pandas periods in 'ts'" in evaluate("log.parquet", "--every", "1d").err
    assert evaluate("log.parquet", "--column", "ts=").window["n"] == 3


@pytest.mark.parametrize("date", ["202603", "20260327", "2026032709"])
def test_a_date_in_digits_is_not_taken_for_seconds(evaluate, write, date):
    result = evaluate(write(f"y_true,y_pred,ts\n1,1,{date}\n"), "--every", "1d")
    assert result.status == 1
    assert "a date or Unix seconds" in result.err


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_nan_is_no_class(evaluate, write, task):
    log = parquet({"y_true": [1.0, float("nan")], "y_pred": [1, 1]})
    assert "row 2: y_true is 'nan': expected a finite" in evaluate(write(log), task=task).err


@pytest.mark.parametrize("cell", ["[{0}, {1}]", '{{""0"": {0}, ""1"": {1}}}', "[{1}]"])
def test_a_binary_models_two_scores_in_a_cell(evaluate, write, cell):
    lines = [f'{y},"{cell.format(1 - s, s)}"\n' for y, s in zip(*ROWS.values(), strict=True)]
    result = evaluate(write("".join(["y_true,y_score\n", *lines])), "--classes", "0,1")
    assert result.window["metrics"]["brier"] == pytest.approx(BRIER)


def test_joined_files_whose_columns_are_in_different_orders(evaluate, write):
    result = evaluate(write("y_true,y_pred\n1,0\ny_pred,y_true\n1,0\n"), "--allow-bad-rows")
    assert result.status == 1
    assert "its header again in another order" in result.err


def test_a_bound_on_an_error_is_reported_without_an_interval(command, write):
    lines = [f"{row % 2},{row / 5000}\n" for row in range(5000)]
    result = command("evaluate", write("".join(["y_true,y_score\n", *lines])), "--task", "binary")
    reported = {words[0]: words[1:] for words in map(str.split, result.out.splitlines()) if words}
    assert len(reported["auc_error"]) == 1
    assert "to" in reported["auc"]
