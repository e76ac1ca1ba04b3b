"""A file as people save it gives what a clean one does, or an error that names the cause."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sklearn.metrics import log_loss

from .conftest import parquet

CLEAN = "id,y_true,y_score\na,0,0.1\nb,0,0.6\nc,1,0.4\nd,1,0.9\n"
COLUMNS = {"id": list("abcd"), "y_true": [0, 0, 1, 1], "y_score": [0.1, 0.6, 0.4, 0.9]}
EVENTS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
JSON_LINES = "".join(f"{json.dumps(event)}\n" for event in EVENTS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank rows": CLEAN.replace("\nc", "\n\n,,\n  \nc") + "\n\n",
    "title": 'Scores, March\n"two\nlines";\n\n' + GERMAN,
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "header's case": CLEAN.replace("y_true,y_score", " Y True ,Y_SCORE"),
    "booleans": "y_true,y_score\nFALSE,.1\nfalse,.6\nTrue,.4\nTRUE,9e-1",
    "whole floats": "y_true,y_score\n0.0,.1\n0.00,.6\n1.0,.4\n1,.9",
    "backslash escapes": CLEAN.replace("\na,", '\n"a\\",x",'),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON array": json.dumps(EVENTS),
    "JSON array from Windows": "\ufeff" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
    "Parquet": parquet(COLUMNS),
    "Parquet of booleans": parquet(COLUMNS | {"y_true": [False, False, True, True]}),
    "Parquet of floats": parquet(COLUMNS | {"y_true": [0.0, 0, 1, 1], "id": [1.0, 2, 3, 4]}),
    "gzipped Parquet": gzip.compress(parquet(COLUMNS)),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_each_form_gives_the_same_metrics(evaluate, write, content):
    window = evaluate(write(content, "log")).window
    assert (window["n"], window["pending"], window["metrics"]["auc"]) == (4, 0, 0.75)
    assert window["metrics"]["log_loss"] == pytest.approx(
        log_loss([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    )


def test_files_of_different_formats_add_up_and_share_ids(evaluate, write):
    more = parquet({"Y_TRUE": [1, 1], "y_score": [0.9, 0.7], "id": ["d", "e"]})
    result = evaluate(write(GERMAN), write(more, "more.parquet"))
    assert (result.window["n"], result.snapshots[0]["counters"]["duplicates"]) == (5, 1)


@pytest.mark.parametrize("field", ["weight", "id", "ts", "model", "stream", "y_pred"])
def test_a_field_that_only_some_files_have_is_not_given_its_default(evaluate, write, field):
    has = write(f"y_true,y_score,{field}\n1,.9,1\n", "has.csv")
    lacks = write("y_true,y_score,other\n0,.9,1\n", "lacks.csv")
    for files in ((has, lacks), (lacks, has)):
        status, out, err = evaluate(*files, "--allow-bad-rows")
        assert (status, out) == (1, "")
        assert f"lacks.csv has no column for {field}, as has.csv has" in err
    assert evaluate(has, lacks, "--column", f"{field}=").window["n"] == 2
    assert evaluate(has, write(f"y_true,y_score,{field}\n0,.9,\n")).status == 0


def test_label_files_must_agree_on_their_fields_too(evaluate, write):
    flags = "--labels", write("id,y_true,ts\na,1,5\n", "1"), "--labels", write("id,y_true\n", "2")
    assert "--label-column ts=" in evaluate(write(CLEAN), *flags).err
    assert evaluate("log.csv", *flags, "--label-column", "ts=").window["n"] == 4


@pytest.mark.parametrize("other", ["KÖLN", "Ko\u0308ln", "Köln.", "\uff2böln", "Bonn"])
@pytest.mark.parametrize("column", ["model", "town"])
def test_names_that_look_alike_are_pointed_out(evaluate, write, column, other):
    event = {"y_true": "a", "y_pred": "a", "town": "x"}
    log = write([event | {column: name} for name in ("Köln", other)])
    findings = evaluate(log, "--segment", "town", task="multiclass").snapshots[0]["findings"]
    assert [each["code"] for each in findings] == ["lookalike_names"] * (other != "Bonn")


def test_classes_that_look_alike_are_two_only_where_that_is_plain(evaluate, write):
    def run(rows, *flags):
        return evaluate(write(f"y_true,y_pred\n{rows}"), *flags, task="multiclass")

    for rows in ("cat,cat\nCat,cat", "é,e\u0301"):
        status, out, err = run(rows)
        assert (status, out, "may be one class or two" in err) == (1, "", True)
    assert run("a,a\nA,a", "--classes", "a,A").window["metrics"]["accuracy"] == 0.5
    assert run("a,A\nA,a").window["metrics"]["accuracy"] == 0
    log = write([{"y_true": "a", "y_score": {"a": 0.6, "A": 0.4}}])
    [snapshot] = evaluate(log, task="multiclass").snapshots
    assert [each["code"] for each in snapshot["findings"]] == ["lookalike_names"]


def test_a_row_of_totals_is_not_scored(evaluate, write):
    def run(last):
        rows = "".join(f"x,{n},{n}.5\n" for n in range(1, 6))
        return evaluate(write(f"name,y_true,y_pred\n{rows}{last}\n,,\n"), task="regression")

    status, out, err = run("Summe,15,17.5")
    assert (status, out, "line 7: it holds the sums" in err) == (1, "", True)
    assert run("Total,15,15.5").window["metrics"]["mae"] == 0.5


def test_a_json_array_may_be_in_another_encoding(evaluate, write):
    log = write(json.dumps(EVENTS).encode("utf-16"))
    assert "--encoding" in evaluate(log).err
    assert evaluate(log, "--encoding", "utf-16").window["metrics"]["auc"] == 0.75


def test_another_encoding_is_named_not_guessed(evaluate, write):
    for encoding in ("cp1252", "utf-16"):
        log = write("y_true,y_score,town\n1,0.9,Köln\n".encode(encoding))
        assert "--encoding" in evaluate(log).err
        result = evaluate(log, "--encoding", encoding, "--segment", "town")
        assert list(result.snapshots[0]["segments"]["town"]) == ["Köln"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("y_true,y_score\n", "no row has both"),
        ("Title\nlabel;p\n1;.5\n", "--column y_true=NAME. Its columns are 'label', 'p'"),
        ("y_true,y_score,Y_Score\n1,.5,.6\n", "several columns"),
        (gzip.compress(CLEAN.encode())[:-6], "cannot read log.csv"),
        (parquet(COLUMNS)[:-20], "cannot read log.csv"),
        (json.dumps(EVENTS[0], indent=2), "a whole object on each line"),
        ("[]", "has no rows"),
        (json.dumps(EVENTS)[:-1] + ",", "does not end with ]"),
        (json.dumps(EVENTS) * 2, "cannot read log.csv"),
        ('y_true,y_score,n\n1,.5,a\n1,.5,"b\n1,.5,c\n', "line 3: a quote"),
        ("y_true,y_score,n\n1,.5,a\n1,.5," + "x" * 5_000_000 + "\n1,.5,c\n", "line 3: a quote"),
        ('y_true,y_score,n\n1,.5,a\n1,.5,"b\n' + "1,.5,c\n" * 1_300_000, "line 3: a quote"),
        ("y_true,y_score\n" + "yes,.5\n" * 70_000, "line 2: y_true is 'yes'"),
        ("y_true,y_score\n" + "1,0,5\n" * 100_001, "line 2: it has 3 cells"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_one_line_with_the_cause(evaluate, write, content, cause):
    status, out, err = evaluate(write(content), "--allow-bad-rows")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_a_missing_file_or_an_empty_folder_is_named(evaluate):
    assert "cannot read gone.csv: No such file" in evaluate("gone.csv").err
    assert "cannot read *.csv: No such file" in evaluate("*.csv").err
    assert "there is no file with rows in ." in evaluate(".").err


def test_a_bad_row_of_a_json_array_has_its_place(evaluate, write):
    err = evaluate(write(json.dumps([*EVENTS, None, {"y_score": "high"}], indent=1))).err
    assert "log.csv, row 5: it is not a JSON object" in err
    assert "log.csv, row 6: y_score is 'high'" in err


def test_an_empty_score_is_named_and_ids_are_not_blamed(evaluate, write):
    flags = "--column", "y_score=p"
    err = evaluate(write("y_true,p\n1,.9\n0,\n"), *flags).err
    assert "line 3: it has no prediction, as 'p' is empty" in err
    [snapshot] = evaluate(write("id,y_true,p\na,1,.9\nb,0,\n"), *flags).snapshots
    texts = [finding["text"] for finding in snapshot["findings"]]
    assert texts == ["Labels with no prediction: 1. log.csv, line 3: 'p' is empty."]


def test_ids_are_blamed_where_labels_and_predictions_both_lack_a_match(evaluate, write):
    [snapshot] = evaluate(write("id,y_true,y_score\n1,,.9\n07,,.9\n1,1,\n7,1,\n")).snapshots
    assert snapshot["findings"][-1]["text"].endswith(": 1. Ids are text, so 007, 7.0 and 7 differ.")


def test_a_bad_row_is_shown_at_the_line_that_an_editor_gives(evaluate, write):
    lines = [
        *("A title", "", "note,y_true,y_score", '"two', 'lines",1,0.9', ""),
        *("short,1", "x,2,0.5", "long,1,0.5,7", "  ", "x,1,high", "x,0,nan", "Total,,", "x,0,0.2"),
    ]
    result = evaluate(write("\n".join(lines)))
    assert (result.status, result.snapshots[0]["windows"]["all"]["n"]) == (1, 2)
    assert "bad rows: 6 of 8" in result.err
    causes = {7: "it has 2 cells", 8: "y_true is '2'", 9: "it has 4 cells"}
    causes |= {11: "y_score is 'high'", 12: "y_score is 'nan'", 13: "it has no prediction"}
    for line, cause in causes.items():
        assert f"log.csv, line {line}: {cause}" in result.err
    allowed = evaluate("log.csv", "--allow-bad-rows")
    assert (allowed.status, "bad rows: 6" in allowed.err) == (0, True)


def test_bad_rows_of_json_lines_and_parquet_have_their_places(evaluate, write):
    log = write(JSON_LINES + '\n{"weight": 1, "y_score": NaN}\n{"cut\n[1]\n', "log.jsonl")
    table = write(parquet({"y_true": [1, 1], "y_score": [0.5, 0.5], "weight": [1, -1]}), "t")
    err = evaluate(log, table, "--column", "id=").err
    for place in ("line 6: y_score", "line 7: it is not", "line 8: it is not", "t, row 2: weight"):
        assert place in err


@pytest.mark.parametrize("empty", ["", " ", "NA", "null"])
def test_an_empty_label_is_no_label(evaluate, write, empty):
    window = evaluate(write(f"{CLEAN}e,{empty},0.5\n")).window
    assert (window["n"], window["pending"]) == (4, 1)


def test_ids_classes_and_tags_are_text(evaluate, write):
    log = write("id,y_pred,zip\n007,007,01\n7,7,1\n")
    labels = write([{"id": 7, "y_true": 7}, {"id": "007", "y_true": "007"}], "labels.jsonl")
    result = evaluate(log, "--labels", labels, "--segment", "zip", task="multiclass")
    assert result.window["confusion"] == {"classes": [7, "007"], "counts": [[1, 0], [0, 1]]}
    assert list(result.snapshots[0]["segments"]["zip"]) == ["01", "1"]


def test_an_id_that_a_float_may_have_rounded_is_refused(evaluate, write):
    log = write(parquet(COLUMNS | {"id": [1.0, 2, 3, 2.0**60]}))
    assert "row 4: id is" in evaluate(log).err


def test_what_comes_after_any_sample_is_read_rightly(evaluate, write):
    log = write("y_true,y_pred,kind\n" + "1,1,5\n" * 70_000 + '1.5,1,"a,b"\n1,x,5\n')
    result = evaluate(log, "--segment", "kind", task="regression")
    assert result.snapshots[0]["segments"]["kind"]["a,b"]["all"]["metrics"]["mae"] == 0.5
    assert "line 70003: y_pred is 'x'" in result.err
    log = write([{"y_true": 1, "y_pred": 1}] * 30_000 + [{"y_true": 1, "y_pred": 0, "weight": 3e4}])
    assert evaluate(log).window["metrics"]["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("rows", "flags", "total"),
    [
        ("1.234;0\n0,5;0", [], 1234.5),
        ("1.234;0\n0.5;0", [], 1.734),
        ("1,234;0\n1,000.5;0", [], 2234.5),
        ("1 234,5;0\n−1;0", [], 1235.5),
        ("1.234;0\n2;0", ["--decimal", ","], 1236),
        ("1.234;0\n2;0", ["--decimal", "."], 3.234),
    ],
)
def test_the_file_or_the_flag_settles_the_decimal_mark(evaluate, write, rows, flags, total):
    window = evaluate(write(f"y_true;y_pred\n{rows}"), *flags, task="regression").window
    assert window["metrics"]["mae"] == pytest.approx(total / 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("y_true;y_pred\n2;2\n1.234;0", ["line 3", "'1.234'", "--decimal"]),
        ('y_true,y_pred\n2,2\n"1,234",0', ["line 3", "'1,234'", "--decimal"]),
        ("y_true,y_pred,ts\n1,1,01/02/2024", ["line 2", "'01/02/2024'", "--time-format dmy"]),
        ("y_true,y_pred,ts\n1,1,26-03-01\n1,1,26-03-02", ["'26-03-01'", "%y-%m-%d"]),
        ("y_true,y_pred,ts\n1,1,20240201", ["line 2", "'20240201'", "--time-format"]),
        ("y_true,y_pred,ts\n1,1,45323.5", ["line 2", "'45323.5'", "excel"]),
    ],
)
def test_an_ambiguous_value_stops_the_run(evaluate, write, content, words):
    status, out, err = evaluate(write(content), "--allow-bad-rows", task="regression")
    assert (status, out) == (1, "")
    assert all(word in err for word in words)


def test_a_file_with_both_decimal_marks_has_bad_rows(evaluate, write):
    assert "line 3: y_score is '0.25'" in evaluate(write("y_true;y_score\n1;0,5\n1;0.25")).err


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        ("2024-02-01T15:30:00Z", None),
        ("2024-02-01 16:30+01:00", None),
        ("2024-02-01 10:30:00 -0500", None),
        ("2024/02/01 15:30:00 UTC", None),
        ("1706801400", None),
        ("1 Feb 2024 15:30", None),
        ("February 1, 2024 3:30 PM", None),
        ("01.02.2024 15:30|13.01.2024", None),
        ("2/1/24 3:30:00 PM|1/13/24", None),
        ("2024-01-01|01/02/2024 15:30|13/01/2024", None),
        ("1 Jan 2024|02/01/2024 15:30|01/13/2024", None),
        ("01/02/2024 15:30", "dmy"),
        ("01.02.24 15:30|31.01.24|31.12.23", None),
        ("24-02-01 15:30|24-01-31 09:00", "%y-%m-%d %H:%M"),
        ("1706801400000", "ms"),
        ("45323.645833333", "excel"),
        ("202402011530", "%Y%m%d%H%M"),
    ],
)
def test_each_spelling_of_a_time(evaluate, write, times, time_format):
    log = write("y_true;y_pred;ts\n" + "".join(f"1;1;{ts}\n" for ts in times.split("|")))
    result = evaluate(log, *(["--time-format", time_format] if time_format else []))
    assert result.err == ""
    assert result.snapshots[0]["time"] == datetime(2024, 2, 1, 15, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("ts", ["1706801400000", "2024-02-01 15:30:00 CST", "2024-02-31", "epoch"])
def test_a_time_that_cannot_be_trusted_is_a_bad_row(evaluate, write, ts):
    assert f"line 2: ts is '{ts}'" in evaluate(write(f"y_true,y_pred,ts\n1,1,{ts}\n")).err


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_names_are_never_sql_or_patterns(evaluate, write, form):
    name = 'it\'s "p"; /~$.*'
    content = {
        "csv": 'y_true,"' + name.replace('"', '""') + '"\n1,0.9\n',
        "jsonl": [{"y_true": 1, name: 0.9}],
        "parquet": parquet({"y_true": [1], name: [0.9]}),
    }[form]
    Path("model=x").mkdir()
    write(CLEAN, "model=x/o'k1")
    result = evaluate(write(content, "model=x/o'k[1]"), "--column", f"y_score={name}")
    assert (result.window["n"], result.snapshots[0]["model"]) == (1, "default")


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_header_that_comes_again_is_no_row(evaluate, write, start):
    part = f"{start}y_true,y_pred\ncat,cat\ndog,cat\n"
    window = evaluate(write(part * 2), task="multiclass").window
    assert window["confusion"] == {"classes": ["cat", "dog"], "counts": [[2, 0], [2, 0]]}


def test_rows_whose_id_is_na_are_not_repeats_of_one_another(evaluate, write):
    assert evaluate(write("id,y_true,y_score\nNA,1,0.9\nNA,0,0.9\nNA,0,0.9\n")).window["n"] == 3


def test_labels_that_went_to_a_stream_without_predictions_are_pointed_out(evaluate, write):
    log, labels = write("id,stream,y_score\n1,f,0.9\n"), write("id,y_true\n1,1\n", "labels.csv")
    [snapshot] = evaluate(log, "--labels", labels).snapshots
    assert "labels_in_another_stream" in [finding["code"] for finding in snapshot["findings"]]
    assert evaluate(log, "--labels", labels, "--stream", "f").window["n"] == 1
