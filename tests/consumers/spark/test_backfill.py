import math
import os
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from itertools import pairwise, permutations
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from streameval import Monitor, from_bytes
from streameval.consumers.spark import evaluate, roll_up
from streameval.consumers.spark.table_join import join
from streameval.monitor import Event, Settings
from tests.oracle import expected_summary
from tests.rows import CLASSES, accumulate, close_to, random_rows

from .cluster import spark_setting

HOUR = 1798761600
FIELDS = {
    "binary": "y_true int, y_score double",
    "multiclass": "y_true int, y_score map<string, double>",
    "regression": "y_true double, y_pred double",
}


def frame(spark, rows, schema):
    return spark.createDataFrame(rows, schema).repartition(3)


def counts(row):
    names = ("n", "unlabelled", "duplicates", "corrected", "retracted", "unmatched_labels")
    return {name: row[name] for name in (*names, "rejected") if row[name]}


def test_the_cluster_has_two_executor_processes(spark):
    parents = spark.sparkContext.range(40, numSlices=40).map(lambda _: os.getppid()).collect()
    assert len(set(parents)) == 2


def test_each_group_and_period_equals_one_process_to_the_bit(spark, task):
    rows = random_rows(task, 12_000, weights="whole")
    groups, events = {}, []
    for at, row in enumerate(rows):
        country, ts = ("FR", None)[at % 7 == 0], HOUR + at * 0.5
        groups.setdefault((country, ts // 3600 * 3600), []).append(row)
        events.append({**row, "the.country": country, "ts": ts})
    df = frame(spark, events, f"{FIELDS[task]}, weight double, `the.country` string, ts double")
    results = evaluate(df, task, by=["the.country"], every="1h").cache()

    found = results.collect()
    assert len(found) == len(groups)
    for row in found:
        expected = accumulate(task, groups[row["the.country"], row.start.timestamp()])
        assert row.end.timestamp() - row.start.timestamp() == 3600
        assert from_bytes(row.state) == expected
        assert counts(row) == {"n": expected.n}
        assert {name: row[name] for name in expected.summary()} == expected.summary()

    [day] = roll_up(results, every="1d").collect()
    assert from_bytes(day.state) == accumulate(task, rows)
    name = "rmse" if task == "regression" else "log_loss"
    assert day[name] == close_to(expected_summary(task, rows)[name], 1e-9)


def test_bad_rows_are_counted_by_reason_and_their_neighbours_scored(spark):
    good = [(1, 0.9, None, HOUR), (1, 0.2, 2.0, HOUR)]
    bad = [(7, 0.5, 1.0, HOUR), (1, math.nan, 1.0, HOUR), (1, math.inf, 1.0, HOUR)]
    bad += [(1, 0.5, -1.0, HOUR), (1, None, 1.0, HOUR), (None, 0.5, 1.0, HOUR)]
    undated = [(1, 0.5, 1.0, HOUR * 1000), (1, 0.5, 1.0, None)]
    df = frame(spark, good + bad + undated, f"{FIELDS['binary']}, weight double, ts long")
    results = evaluate(df, "binary", every="1h").cache()
    found = {row.start is not None: row for row in results.collect()}

    assert counts(found[True]) == {"n": 2, "unlabelled": 1, "rejected": 4}
    assert found[True].reasons == {"bad_y_true": 1, "bad_y_score": 2, "bad_weight": 1}
    assert "y_true is 7" in found[True].causes["bad_y_true"]
    assert (found[True].recall, found[True].auc) == (1 / 3, None)
    assert found[False].reasons == {"bad_ts": 2, "incomplete": 1}
    [whole] = roll_up(results).collect()
    assert counts(whole) == {"n": 2, "unlabelled": 1, "rejected": 7}
    with pytest.raises(PySparkException, match="multiple of the results' own period"):
        roll_up(results, every="10m").collect()


def test_labels_join_as_in_the_monitor(spark):
    predictions = [
        {"id": 1, "model": "a", "y_score": 0.9, "ts": 1},
        {"id": 1, "model": "a", "y_score": 0.9, "ts": 2},  # a duplicate
        {"id": 1, "model": "b", "y_score": 0.3, "ts": 1},
        {"id": 2, "model": "a", "y_score": 0.8, "ts": 1},
        {"id": 2, "model": "a", "y_score": 0.1, "ts": 2, "y_true": 1},  # refused, with its label
        {"id": 3, "model": "a", "y_score": 0.7, "ts": 1},  # never labelled
        {"id": 4, "model": "a", "y_score": math.nan, "ts": 1},  # displaces nothing
        {"id": 4, "model": "a", "y_score": 0.6, "ts": 2, "y_true": 1},
        {"id": 17, "model": "b", "y_score": 0.4, "ts": 1},  # not "017"
        {"model": "b", "y_score": 0.5, "ts": 1, "y_true": 0},
    ]
    labels = [
        {"id": "1", "y_true": "0", "ts": 5},
        {"id": "1", "y_true": "1", "ts": 9},
        {"id": "1", "y_true": "1", "ts": 3},
        {"id": "1", "y_true": "maybe", "ts": 10},
        {"id": "2", "y_true": "0", "ts": 1},
        {"id": "017", "y_true": "1", "ts": 1},
        {"y_true": "1", "ts": 1},
    ]
    results = evaluate(
        frame(spark, predictions, f"id long, model string, ts int, {FIELDS['binary']}"),
        "binary",
        by=["model"],
        labels=frame(spark, labels, "id string, y_true string, ts int"),
    )
    found = {row.model: row for row in results.collect()}

    assert counts(found["a"]) == {"n": 3, "unlabelled": 1, "duplicates": 1, "rejected": 2}
    assert found["a"].reasons == {"id_conflict": 1, "bad_y_score": 1}
    assert counts(found["b"]) == {"n": 2, "unlabelled": 1}
    # By their times, the labels of the id 1 say 1, then 0, then 1.
    of_labels = {"corrected": 2, "unmatched_labels": 1, "rejected": 2}
    assert counts(found[None]) == of_labels
    monitor = Monitor("binary", windows=["all"])
    monitor.observe_many([Event(**event) for event in predictions + labels], now=10)
    for snapshot in monitor.snapshots(now=10):
        metrics = snapshot["windows"]["all"]["metrics"]
        assert {name: found[snapshot["model"]][name] for name in metrics} == metrics


def test_times_decide_and_the_order_of_the_rows_does_not(spark):
    cases = {  # The events of one id as (ts, y_pred, y_true), and the error that stands.
        "earliest prediction": ([(2, 10, None), (1, 20, None), (None, 30, None), (0, None, 0)], 20),
        "latest label": ([(5, 0, None), (9, None, 1), (1, None, 3), (7, None, 2)], 1),
        "undated label": ([(5, 0, None), (None, None, 1), (9, None, 3)], 1),
        "greatest label": ([(5, 0, None), (7, None, 2), (7, None, 10), (7, None, 3)], 10),
        "tied predictions": ([(1, 4, None), (1, -4, None), (1, None, 0)], 4),
    }
    rows = [
        (f"{case} {at}", case, *event)
        for case, (events, _) in cases.items()
        for at, order in enumerate(permutations(events))
        for event in order
    ]
    df = spark.createDataFrame(rows, "id string, case string, ts int, y_pred int, y_true int")
    results = evaluate(df.coalesce(1), "regression", by=["case"]).collect()
    assert {row.case: (row.n, row.mae, abs(row.bias)) for row in results} == {
        case: (math.factorial(len(events)), error, error) for case, (events, error) in cases.items()
    }


def test_a_retraction_among_the_labels_takes_back_those_up_to_its_time(spark):
    df = frame(spark, [(at, "cat") for at in range(5)], "id int, y_pred string")
    labels = [
        *[(0, 5, "dog", 0), (0, 5, None, 1)],
        *[(1, None, "dog", None), (1, None, None, 1)],
        *[(2, 5, "dog", 0), (2, 6, None, 1), (2, 7, "cat", 0)],
        *[(3, 5, "cat", 0), (3, 6, None, 2)],
        (4, 5, None, 1),
    ]
    labels = frame(spark, labels, "id int, ts int, y_true string, Retract int")
    [row] = evaluate(df, "multiclass", labels=labels).collect()
    assert counts(row) == {"n": 2, "unlabelled": 3, "retracted": 3, "rejected": 1}
    assert (row.accuracy, row.reasons) == (1, {"bad_retract": 1})
    with pytest.raises(ValueError, match="retract has the type string: cast it to a boolean"):
        evaluate(df, "multiclass", labels=labels.withColumn("retract", F.lit("yes")))


def test_streams_keep_their_ids_apart_if_every_input_names_them(spark):
    said = [(1, "a", 1), (1, None, 2), (1, "default", 2)]
    df = frame(spark, said, "id int, stream string, y_pred int")
    labels = frame(spark, [(1, "a", 4), (1, "default", 7)], "id int, stream string, y_true int")
    [apart] = evaluate(df, "regression", labels=labels).collect()
    assert (counts(apart), apart.mae) == ({"n": 2, "duplicates": 1}, 4)
    [pooled] = evaluate(df, "regression", labels=labels.drop("stream")).collect()
    assert (pooled.n, pooled.corrected, set(pooled.reasons)) == (1, 1, {"id_conflict"})


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_the_join_holds_only_a_part_however_the_ids_fall_across_chunks(size):
    """The id 5 has more rows than a chunk."""
    events = [
        {"hash": at, "id": str(at), "y_pred": y_pred, "y_true": y_true}
        for at in range(30)
        for y_pred, y_true in [(0, None), *[(None, -1)] * (50 if at == 5 else 1), (None, at)]
    ]
    table = pa.Table.from_pylist(events)
    for name in ("stream", "model", "ts", "fate", "cause"):
        table = table.append_column(name, pa.nulls(len(table), pa.string()))
    read, found = [], []

    def chunks():
        for start in range(0, len(table), size):
            read.append(table[start : start + size])
            yield read[-1]

    for rows in join(Settings.of(task="regression"), chunks()):
        for row in rows.to_pylist():
            found.append(row["fate"] or row["y_true"])
            assert read[-1]["hash"][0].as_py() <= row["hash"] + size
    assert [each for each in found if not isinstance(each, str)] == list(range(30))
    assert (found.count("corrected"), found.count("duplicates"), len(found)) == (30, 49, 109)


@pytest.mark.parametrize("ids", [False, True])
def test_periods_are_those_of_the_calendar_in_a_time_zone(spark, ids):
    zone = ZoneInfo("Europe/Berlin")  # Its clocks go forward on 28 March 2027.
    first = int(datetime(2027, 3, 20, tzinfo=zone).timestamp())
    times = range(first, first + 20 * 86400, 1800)
    df = frame(spark, [(ts, ts, 0, 1) for ts in times], "id long, ts long, y_true int, y_pred int")
    df = df if ids else df.drop("id")

    def periods(results):
        rows = results.select(F.unix_seconds("start"), F.unix_seconds("end"), "n").collect()
        return sorted(map(tuple, rows))

    def between(*dates):
        edges = [int(datetime(2027, *date, tzinfo=zone).timestamp()) for date in dates]
        return [(a, b, sum(a <= ts < b for ts in times)) for a, b in pairwise(edges)]

    weeks = between((3, 15), (3, 22), (3, 29), (4, 5), (4, 12))
    options = {"timezone": "Europe/Berlin"}
    days = evaluate(df, "regression", every="1d", **options).cache()
    assert periods(days)[7:9] == between((3, 27), (3, 28), (3, 29))
    assert periods(evaluate(df, "regression", every="7d", **options)) == weeks
    assert periods(roll_up(days, every="1w", **options)) == weeks
    assert periods(roll_up(days, every="1mo", **options)) == between((3, 1), (4, 1), (5, 1))
    with pytest.raises(PySparkException, match="straddles two"):
        roll_up(days, every="1w").collect()


def test_ids_that_are_floats_match_only_when_whole_and_exact(spark):
    df = frame(spark, [(1e7, 1.0), (2.5, 1.0), (2.0**60, 1.0)], "id double, y_pred double")
    labels = frame(spark, [("10000000", 3)], "id string, y_true int")
    [row] = evaluate(df, "regression", labels=labels).collect()
    assert (row.n, row.mae, row.reasons) == (1, 2, {"bad_id": 2})


def test_a_float32_id_that_may_have_been_rounded_is_rejected(spark):
    ids = [2**24 - 1, 2**24 + 1, 10**8, 10**8 + 1]
    df = frame(spark, [(float(id), 1, 1) for id in ids], "id float, y_true int, y_pred int")
    [row] = evaluate(df, "binary").collect()
    assert (row.n, row.reasons) == (1, {"bad_id": 3})


def test_every_spelling_of_a_class_repeats_it(spark):
    df = frame(spark, [(1, "1"), (1, "TRUE")], "id int, y_pred string")
    labels = frame(spark, [(1, "1"), (1, "true"), (1, "1.0")], "id int, y_true string")
    [row] = evaluate(df, "multiclass", labels=labels).collect()
    assert (counts(row), row.accuracy) == ({"n": 1, "duplicates": 3}, 1)


def test_long_decimal_codes_stay_apart_as_classes(spark):
    rows = [(Decimal(10**17), Decimal(10**17 + wrong)) for wrong in (0, 1)]
    df = frame(spark, rows, "y_true decimal(20,0), y_pred decimal(38,0)")
    assert evaluate(df, "multiclass").first().accuracy == 0.5


def test_an_integer_label_is_not_rounded_to_suit_a_float32_one(spark):
    df = frame(spark, [(1, None, 2.0**24)], "id int, y_true float, y_pred double")
    labels = frame(spark, [(1, 2**24 + 1)], "id int, y_true int")
    with spark_setting(spark, "spark.sql.ansi.enabled", "false"):
        assert evaluate(df, "regression", labels=labels).first().mae == 1


@pytest.mark.usefixtures("large_types")
def test_arrow_s_large_types_serve_as_well(spark):
    rows = [
        ("a", "FR", "1970-01-01", "x", {"x": 0.5, "y": 0.25}),
        ("", "FR", "1970-01-01", "x", None),
    ]
    schema = "id string, country string, ts string, y_true string, y_score map<string, double>"
    hourly = evaluate(frame(spark, rows, schema), "multiclass", by=["country"], every="1h")
    [row] = roll_up(hourly).collect()
    assert (row.n, row.log_loss, row.reasons) == (1, close_to(math.log(2), 1e-12), {"bad_id": 1})


def test_a_boolean_label_repeats_a_number(spark):
    df = frame(spark, [(1, True, 0.9)], "id int, y_true boolean, y_score float")
    [row] = evaluate(df, "binary", labels=frame(spark, [(1, 1)], "id int, y_true int")).collect()
    assert (counts(row), row.tp) == ({"n": 1, "duplicates": 1}, 1)


def test_a_float_label_repeats_its_text_and_nan_is_no_class(spark):
    df = frame(spark, [(1, 2.0, 2), (2, math.nan, 2)], "id int, y_true double, y_pred int")
    labels = frame(spark, [(1, "2")], "id int, y_true string")
    [row] = evaluate(df, "multiclass", labels=labels).collect()
    assert counts(row) == {"n": 1, "duplicates": 1, "unlabelled": 1}


def test_the_case_of_a_column_s_name_does_not_matter(spark):
    rows = [(1, 1, 0.9, 3, HOUR, "FR")] * 2 + [(2, 0, 0.9, 1, HOUR, "FR")]
    df = frame(spark, rows, "ID int, Y_TRUE int, Y_Score double, Weight int, TS int, Land string")
    [row] = evaluate(df, "binary", by=["land"], every="1h").collect()
    assert (row.land, counts(row), row.accuracy) == ("FR", {"n": 2, "duplicates": 1}, 0.75)


def test_a_null_vector_is_a_row_without_scores(spark):
    rows = [(1, 1, Vectors.dense(0.2, 0.8)), (0, 0, Vectors.sparse(2, {0: 1})), (0, 1, None)]
    [row] = evaluate(frame(spark, rows, ["y_true", "y_pred", "y_score"]), "binary").collect()
    assert (row.n, row.accuracy, row.auc, row.brier) == (3, 2 / 3, 1, close_to(0.02, 1e-9))


def test_a_row_with_several_faults_is_counted_once(spark):
    df = frame(spark, [("", math.inf, 7, 0.5)], f"id string, ts double, {FIELDS['binary']}")
    [row] = evaluate(df, "binary", every="1h").collect()
    assert (row.start, row.n, row.accuracy, row.reasons) == (None, 0, None, {"bad_id": 1})


def test_no_type_of_time_is_read_in_the_session_s_zone(spark):
    # The session's clocks skip from 02:00 to 03:00 on that day.
    start = datetime(2027, 3, 14, 2, tzinfo=UTC).timestamp()
    times = {
        "TIMESTAMP '2027-03-14 02:10:00Z'": start,
        "TIMESTAMP_NTZ '2027-03-14 02:10:00'": start,
        "'2027-03-14 02:10:00'": start,
        "'2027-03-14T04:10:00+02:00'": start,
        "DATE '2027-03-14'": start - 7200,
        "'soon'": None,
    }
    events = (spark.sql(f"SELECT 1 AS y_true, 1 AS y_pred, {ts} AS ts") for ts in times)
    results = reduce(lambda a, b: a.union(b), (evaluate(df, "binary", every="1h") for df in events))
    found = results.select(F.unix_seconds("start")).collect()
    assert [start for [start] in found] == list(times.values())


@pytest.mark.parametrize(
    "spell", [list, Vectors.dense, lambda row: dict(zip("0123", row, strict=True))]
)
def test_class_scores_may_be_arrays_vectors_or_maps(spark, spell):
    rows = random_rows("multiclass", 50)
    events = [(row["y_true"], spell(list(row["y_score"].values()))) for row in rows]
    df = frame(spark, list(enumerate(events)) * 2, ["id", "event"])
    df = df.select("id", F.col("event._1").alias("y_true"), F.col("event._2").alias("y_score"))
    [row] = evaluate(df, "multiclass", classes=CLASSES).collect()
    assert from_bytes(row.state) == accumulate("multiclass", rows, classes=CLASSES)
    assert counts(row) == {"n": 50, "duplicates": 50}


@pytest.mark.parametrize(
    ("schema", "arguments", "words"),
    [
        ("y_true int", {}, "y_pred or y_score"),
        ("y_pred int", {}, "needs a column 'y_true'"),
        ("y_true int, y_pred int", {"every": "1h"}, "needs a column 'ts'"),
        ("y_true int, y_pred int, ts int", {"every": "1d", "timezone": "Mars"}, "timezone is"),
        ("y_true int, y_pred int", {"by": ["model"]}, "needs a column 'model'"),
        ("y_true int, y_pred int, auc int", {"by": ["auc"]}, "a column of the result"),
        ("y_true int, y_pred int, tags array<int>", {"by": ["tags"]}, "expected plain values"),
        ("y_true int, y_pred int, weight string", {}, "weight has the type string"),
        ("y_true int, y_score string", {}, "y_score has the type string"),
        ("y_true string, y_pred int", {"task": "regression"}, "y_true has the type string"),
        ("y_true interval second, y_pred int", {"task": "regression"}, "y_true has the type"),
        ("y_true int, y_pred int, weight interval day", {}, "weight has the type interval"),
        ("y_true int, y_score array<interval second>", {}, "y_score has the type array"),
        ("y_true int, y_score map<int, string>", {}, "y_score has the type map"),
        ("y_true int, y_score struct<a: double, b: date>", {}, "y_score has the type struct"),
        ("id timestamp, y_true int, y_pred int", {}, "id has the type timestamp"),
        ("id interval second, y_true int, y_pred int", {}, "id has the type interval"),
        ("y_true date, y_pred int", {}, "y_true has the type date"),
        ("y_true int, y_pred int, Y_PRED int", {}, "2 columns named 'y_pred'"),
        ("id int, y_pred int", {"labels": [(1, 1)]}, "takes Spark DataFrames"),
        ("y_true int, y_pred int", {"threshold": math.nan}, "threshold"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(spark, schema, arguments, words):
    with pytest.raises(ValueError, match=words):
        evaluate(spark.createDataFrame([], schema), **{"task": "binary"} | arguments)


def test_class_scores_are_probabilities_unless_they_are_said_to_be_logits(spark):
    df = frame(spark, [(0, [5.0, 3.0]), (1, [-4.0, -1.0])], "y_true int, y_score array<float>")
    [refused] = evaluate(df, "binary").collect()
    assert (refused.n, "logits=True" in refused.causes["bad_y_score"]) == (0, True)
    messages = df.select(F.to_json(F.struct("*")).alias("value"))
    for table in (df, messages):
        [binary] = evaluate(table, "binary", logits=True).collect()
        [classes] = evaluate(table, "multiclass", classes=[0, 1], logits=True).collect()
        loss = (math.log1p(math.exp(-2)) + math.log1p(math.exp(-3))) / 2
        assert (binary.auc, classes.auc_macro) == (1, 1)
        assert (binary.log_loss, classes.log_loss) == close_to((loss, loss))


def test_an_array_of_one_float_at_the_threshold_is_a_hit(spark):
    df = frame(spark, [(1, [0.7]), (1, [0.7]), (0, None)], "y_true int, y_score array<float>")
    [row] = evaluate(df, "binary", threshold=0.7).collect()
    assert (row.tp, row.rejected) == (2, 1)
