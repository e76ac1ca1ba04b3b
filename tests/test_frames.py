"""`streameval.evaluate`, held against a pandas groupby with scikit-learn."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import f1_score, log_loss, mean_absolute_error, roc_auc_score

from streameval import BinaryMetrics, evaluate

KINDS = {"pandas": lambda x: x, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
kinds = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@pytest.fixture
def frame():
    rng, count = np.random.default_rng(0), 900
    start = pd.Timestamp("2026-03-28", tz="Europe/Berlin")  # The next day has 23 hours.
    columns = {
        "paid": rng.integers(2, size=count),
        "v1": rng.random(count),
        "v2": rng.random(count),
        "weight": rng.random(count),
        "country": rng.choice(["fr", "de", None], count),
        "plan": pd.Categorical(rng.choice(["pro", "free"], count)),
        "created": start + pd.to_timedelta(rng.integers(47 * 3600, size=count), "s"),
    }
    return pd.DataFrame(columns, index=rng.permutation(count))


def as_pandas(result):
    return result if isinstance(result, pd.DataFrame) else result.to_pandas()


@kinds
def test_each_model_group_and_day_has_scikit_learn_s_metrics(frame, kind):
    given, by = kind(frame), ["country", "plan"]
    days = {"ts": "created", "every": "1d", "timezone": "Europe/Berlin"}
    result = evaluate(given, y_true="paid", y_score=["v2", "v1"], by=by, **days)
    assert type(result) is type(given)
    result = as_pandas(result)
    assert list(result.columns[:8]) == ["model", *by, "start", "n", "tp", "tp_low", "tp_high"]
    groups = frame.groupby([*by, frame["created"].dt.normalize()], dropna=False)
    expected = [(model, *group) for model in ("v2", "v1") for group in groups]
    for row, (model, (country, plan, day), rows) in zip(result.itertuples(), expected, strict=True):
        assert (row.model, row.plan, row.start, row.n) == (model, plan, day, len(rows))
        assert row.country == country or (pd.isna(row.country) and pd.isna(country))
        y, p, w = (rows[name].to_numpy() for name in ("paid", model, "weight"))
        assert row.auc == pytest.approx(roc_auc_score(y, p, sample_weight=w))
    assert row.f1 == pytest.approx(f1_score(y, p >= 0.5, sample_weight=w))
    assert row.log_loss == pytest.approx(log_loss(y, p, sample_weight=w))
    last = BinaryMetrics()
    last.update_many(y, None, w, y_score=p)
    assert (row.auc_low, row.auc_high) == pytest.approx(last.intervals()["auc"])


@kinds
def test_the_other_tasks_and_the_default_columns(kind):
    pets = {"y_true": ["cat", "dog", "?", "dog"], "a": [0.9, 0.6, 0, 0.2], "b": [0.1, 0.4, 0, 0.8]}
    scores = {"cat": "a", "dog": "b"}
    result = evaluate(kind(pd.DataFrame(pets)), "multiclass", y_score=scores, ignore="?")
    [row] = as_pandas(result).itertuples()
    assert (row.model, row.n, row.accuracy, row.auc_macro) == ("default", 3, 2 / 3, 1)
    prices = pd.DataFrame({"y_true": [1, 2, 4], "y_pred": [2.5, 2, 1], "model": ["b", "a", "b"]})
    result = as_pandas(evaluate(kind(prices), "regression", by="model"))
    assert result["model"].tolist() == ["a", "b"]
    assert result["mae"].tolist() == [0, mean_absolute_error([1, 4], [2.5, 1])]
    assert pd.isna(result["r2"][0])


@kinds
def test_a_frame_without_rows_has_no_groups(frame, kind):
    given, columns = kind(frame[:0]), {"y_true": "paid", "y_score": "v1"}
    assert len(evaluate(given, by="country", ts="created", every="1w", **columns)) == 0
    assert as_pandas(evaluate(given, **columns))["n"].tolist() == [0]


@kinds
@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("paid", 7, "y_true is 7"),
        ("paid", None, "y_true is missing"),
        ("v1", np.inf, "y_score is inf"),
        ("v1", None, "y_pred is missing"),
        ("weight", None, "weight is missing"),
        ("created", None, "ts is missing"),
    ],
)
def test_the_first_bad_row_is_named_by_its_position(frame, kind, column, value, words):
    frame = frame.astype({"paid": "Int64", "v1": "Float64", "weight": "Float64"})
    frame.iloc[[500, 700, 701], frame.columns.get_loc(column)] = value
    with pytest.raises(ValueError, match=f"row 500: {words}"):
        evaluate(kind(frame), y_true="paid", y_score="v1", by="plan", ts="created", every="1d")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y_true": "y"}, "y_true is 'y': expected the name of a column, among 'paid'"),
        ({"y_score": None}, "y_score is 'y_score'"),
        ({"y_score": ["v1", "v1"]}, "given twice"),
        ({"y_pred": ["v1", "v2"]}, "one a model"),
        ({"by": ["plan", "plan"]}, "twice"),
        ({"every": "1d"}, "ts is 'ts'"),
    ],
)
def test_a_bad_argument_is_named(frame, options, words):
    with pytest.raises(ValueError, match=words):
        evaluate(frame, **{"y_true": "paid", "y_score": "v1"} | options)
    with pytest.raises(TypeError, match="LazyFrame"):
        evaluate(pl.LazyFrame({"y_true": [1]}))


def test_a_column_s_name_is_no_pattern():
    frame = pl.DataFrame({"y_true": [0, 1], "y_pred": [1, 1], "*": ["b", "a"]})
    assert evaluate(frame, by="*")[:, :3].rows() == [("y_pred", "a", 1), ("y_pred", "b", 1)]


def test_a_model_column_splits_the_rows_and_a_date_is_that_day_in_any_zone():
    frame = pl.DataFrame(
        {"model": ["a", "b"], "y_true": [1, 1], "y_score": [0.9, 0.1], "ts": [date(2027, 3, 1)] * 2}
    )
    result = evaluate(frame, every="1mo", timezone="America/New_York")
    assert result.select("model", "recall").rows() == [("a", 1), ("b", 0)]
    assert result["start"].dt.month().to_list() == [3, 3]


def test_pandas_own_kinds_of_column_make_groups_and_days():
    days = [date(2026, 1, 31), date(2026, 1, 31), date(2026, 2, 1), date(2026, 1, 31)]
    frame = pd.DataFrame({"y_true": [0, 1, 0, 1], "y_score": [0.1, 0.8, 0.6, 0.2], "ts": days})
    frame["age"] = pd.cut([60, 20, 50, 200], [0, 30, 100])
    frame["size"] = pd.Categorical(["small", "large", "large", "large"], ["small", "large"], True)
    frame["month"] = pd.to_datetime(frame.ts).dt.to_period("M")
    frame["pair"] = [[1, 2]] * 4

    by_age = evaluate(frame, by="age")
    assert by_age.age[:2].tolist() == [pd.Interval(0, 30), pd.Interval(30, 100)]
    assert (by_age.n.tolist(), by_age.accuracy.tolist()) == ([1, 2, 1], [1, 0.5, 0])
    assert evaluate(frame, by="size")["size"].tolist() == ["small", "large"]
    assert evaluate(frame, by="month").n.tolist() == [3, 1]
    by_day = evaluate(frame, every="1d", timezone="America/Chicago")
    assert (by_day.start.dt.date.tolist(), by_day.n.tolist()) == (days[1:3], [3, 1])
    with pytest.raises(ValueError, match="expected one value in each row"):
        evaluate(frame, by="pair")
