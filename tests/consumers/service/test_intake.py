"""Bytes in, counts out: every shape of message and every flaw, without a socket."""

import json
import math

import msgspec
import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error

from streameval import Monitor
from streameval.consumers.protocol.columns import RAW_DTYPES
from streameval.consumers.protocol.wire import MAX_MESSAGE_BYTES, MAX_MESSAGE_EVENTS
from streameval.consumers.service.intake import Intake

from ..support import FORMATS, HIT

NOW = 1.8e9
GOOD = json.dumps(HIT).encode()
pack = msgspec.msgpack.encode


def intake_of(*payloads, task="binary", max_streams=100, **settings):
    settings.setdefault("windows", ["2", "all"])
    intake = Intake(lambda stream: Monitor(task, stream=stream, **settings), max_streams)
    intake.take(payloads, NOW)
    return intake


def window(intake, name="all", stream="default", model="default"):
    return intake.monitors[stream].snapshot(model, NOW)["windows"][name]


def counts(intake):
    status = intake.status()
    assert sum(status["reasons"].values()) == status["rejected"]
    return status["received"], status["rejected"]


def raw(values, dtype, **extra):
    return {"dtype": dtype, "data": np.array(values, RAW_DTYPES[dtype]).tobytes(), **extra}


@pytest.mark.parametrize("shape", ["events", "array", "columns"])
def test_every_shape_gives_the_same_counts(encode, shape):
    columns = {"y_true": [0, 0, 1, 1, 1], "y_score": [0.1, 0.6, 0.4, 0.8, 0.9]}
    events = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    messages = {"events": events, "array": [events], "columns": [{"columns": columns}]}[shape]
    intake = intake_of(*map(encode, messages))
    assert counts(intake) == (5, 0)
    assert window(intake)["confusion"]["counts"] == [[1, 1], [1, 2]]
    assert window(intake)["metrics"]["auc"] == pytest.approx(5 / 6)


def test_order_is_kept_across_shapes_formats_and_spellings_of_the_default_stream():
    def error(size, **fields):
        return {"y_true": 0, "y_pred": size, **fields}

    messages = [
        error(1),
        error(2, stream="default"),
        {"columns": {"y_true": [0], "y_pred": [4]}},
        [error(8), error(100, stream="other"), error(16, stream="default"), error(32)],
        {"columns": {"y_true": [0], "y_pred": [64]}},
    ]
    expected = [1, 1.5, 3, 24, 48]
    for length, mae in enumerate(expected, 1):
        payloads = [FORMATS["json" if i % 2 else "msgpack"](m) for i, m in enumerate(messages)]
        assert (
            window(intake_of(*payloads[:length], task="regression"), "2")["metrics"]["mae"] == mae
        )


def test_null_is_absent_and_unknown_fields_are_ignored(encode):
    event = HIT | {"weight": None, "columns": None, "features": [1, math.nan]}
    columns = {"columns": {"y_true": [1], "y_score": [0.9], "weight": [None], "other": 5}}
    assert counts(intake_of(encode(event), encode([event]), encode(columns))) == (3, 0)


def test_empty_messages_hold_no_events(encode):
    intake = intake_of(encode([]), encode({"columns": {"y_true": [], "y_score": []}}))
    assert counts(intake) == (0, 0)
    assert not intake.monitors


@pytest.mark.parametrize("start", [b" \n", b"\xef\xbb\xbf"])
def test_json_may_start_with_space_or_a_byte_order_mark(start):
    assert counts(intake_of(start + GOOD)) == (1, 0)


@pytest.mark.parametrize(
    "entry",
    [
        b'{"y_true": 1, "y_score": NaN}',
        b'{"y_true": 1, "y_score": -Infinity}',
        b'{"y_true": 1, "y_score": 1e999}',
        b'{"y_true": 1, "y_score": 1' + b"0" * 200 + b"}",
        b'{"y_true": 1, "y_score": 1' + b"0" * 5000 + b"}",
        b'{"y_true": 1, "y_score": 0.5, "model": "\\ud800"}',
        b'{"y_true": 1, "y_score": 0.5, "stream": "\xff"}',
        b'{"y_true": 1, "y_score": 0.5, "stream": ["a"]}',
        b'{"y_true": "maybe", "y_score": 0.5}',
        b"{}",
        b"7",
        b"null",
        b'"text"',
    ],
    ids=lambda entry: ascii(entry[-24:]),
)
def test_a_bad_json_event_costs_no_neighbour(entry):
    for payloads in ([GOOD, entry, GOOD], [b"[%b, %b, %b]" % (GOOD, entry, GOOD)]):
        intake = intake_of(*payloads)
        assert counts(intake) == (3, 1)
        assert window(intake)["n"] == 2
        msgspec.json.encode(intake.status())


@pytest.mark.parametrize(
    "entry",
    [pack(HIT | {"y_score": math.nan}), pack(7), pack({1: 2}), b"\x81\xa2id\xa1\xff"],
    ids=["nan", "number", "integer key", "not UTF-8"],
)
def test_a_bad_msgpack_event_costs_no_neighbour(entry):
    good = pack(HIT)
    for payloads in ([good, entry, good], [b"\x93" + good + entry + good]):
        assert counts(intake_of(*payloads)) == (3, 1)


def test_nan_in_a_column_costs_one_row(encode):
    message = {"columns": {"y_true": [1, 0, 1], "y_score": [0.9, math.nan, 0.8]}}
    assert counts(intake_of(encode(message))) == (3, 1)


def test_text_that_is_not_unicode_never_reaches_a_snapshot():
    bad = "\ud800"
    messages = [
        {"y_true": bad, "y_pred": "a"},
        {"y_true": "a", "y_score": {bad: 1.0}},
        {"columns": {"y_true": ["a", "a"], "y_pred": ["a", bad]}},
    ]
    intake = intake_of(*map(FORMATS["json"], messages), task="multiclass")
    assert counts(intake) == (4, 3)
    msgspec.json.encode(intake.monitors["default"].snapshots(NOW))


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"hello",
        GOOD[:-1],
        pack([HIT, HIT])[:-1],
        b"[" * 100_000,
        b"\x81\xa2id\xdd\x7f\xff\xff\xff",
        b'{"columns": 5}',
    ],
    ids=lambda payload: ascii(payload[:12]),
)
def test_an_unreadable_message_is_one_rejected_event(payload):
    intake = intake_of(GOOD, payload, GOOD)
    assert counts(intake) == (3, 1)
    assert intake.status()["reasons"] == {"unreadable": 1}


@pytest.mark.parametrize("dtype", RAW_DTYPES)
def test_raw_columns_of_each_dtype(dtype):
    y_true, y_pred = [0, 1, 1, 0], [0.5, 0.25, 1, 3]
    columns = {"y_true": raw(y_true, dtype), "y_pred": raw(y_pred, "float64")}
    intake = intake_of(pack({"columns": columns}), task="regression")
    assert window(intake)["metrics"]["mae"] == mean_absolute_error(y_true, y_pred)


@pytest.mark.parametrize(
    "y_score",
    [
        raw([[0.8, 0.2], [0.3, 0.7], [0.9, 0.1]], "float32", width=2),
        [[0.8, 0.2], [0.3, 0.7], [0.9, 0.1]],
        [{"data": 0.8, "dtype": 0.2}, {"dtype": 0.7}, {"data": 0.9}],
        {"data": raw([0.8, 0.3, 0.9], "float64"), "dtype": [0.2, 0.7, 0.1]},
    ],
    ids=["matrix", "rows", "dicts", "by class"],
)
def test_class_probabilities_as_columns(y_score):
    message = {"columns": {"y_true": ["data", "dtype", "dtype"], "y_score": y_score}}
    intake = intake_of(pack(message), task="multiclass", classes=["data", "dtype"])
    assert window(intake)["confusion"]["counts"] == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("y_score", "cause"),
    [
        ([0.5], "y_true has 2 rows and y_score has 1"),
        (0.5, "y_score must be a column"),
        ({"dtype": "object", "data": bytes(16)}, "dtype must be one of"),
        ({"dtype": "float64", "data": bytes(15)}, "whole number of rows"),
        ({"dtype": "float64", "data": b"", "width": 1 << 62}, "width"),
        ({"dtype": "float64", "data": b"", "width": 0}, "width"),
    ],
)
def test_malformed_columns_are_refused_whole(y_score, cause):
    intake = intake_of(pack({"columns": {"y_true": [0, 1], "y_score": y_score}}))
    assert intake.status()["reasons"] == {"bad_columns": 1}
    assert cause in intake.status()["latest"][0]["text"]
    assert not intake.monitors


def test_fields_beside_the_columns_apply_to_every_row(encode):
    columns = {"y_true": [1, 1], "y_score": [0.9, 0.1]}
    intake = intake_of(encode({"stream": "s", "model": "m", "weight": 3, "columns": columns}))
    assert window(intake, stream="s", model="m")["confusion"]["counts"] == [[0, 0], [3, 3]]


def test_a_column_of_streams_is_shared_out():
    streams = ["a", "b", None, "a", ["bad"]]
    columns = {"stream": streams, "y_true": [0] * 5, "y_pred": raw([1, 2, 4, 8, 16], "int8")}
    intake = intake_of(pack({"columns": columns}), task="regression")
    errors = {name: window(intake, stream=name)["metrics"]["mae"] for name in intake.monitors}
    assert errors == {"a": 4.5, "b": 2, "default": 4}
    assert intake.status()["reasons"] == {"bad_stream": 1}


def test_long_messages_lose_nothing_where_they_are_cut():
    rows = MAX_MESSAGE_EVENTS
    columns = {"y_true": raw(np.zeros(rows), "int8"), "y_pred": raw(np.arange(rows), "int32")}
    events = [{"y_true": 0, "y_pred": row} for row in range(rows)]
    for message in ({"columns": columns}, events):
        intake = intake_of(pack(message), task="regression")
        assert window(intake)["metrics"]["mae"] == (rows - 1) / 2
        assert window(intake, "2")["metrics"]["mae"] == rows - 1.5


def test_only_a_counted_event_makes_a_stream():
    bad = [{"stream": f"bad-{i}", "y_true": "maybe", "y_score": 0.5} for i in range(5)]
    bad_columns = {"stream": "worse", "columns": {"y_true": ["maybe"], "y_score": [0.5]}}
    good = [HIT | {"stream": name} for name in "abcab"]
    intake = intake_of(pack(bad), pack(bad_columns), pack(good), max_streams=2)
    assert intake.status()["streams"] == ["a", "b"]
    assert counts(intake) == (11, 7)
    assert intake.status()["reasons"]["too_many_streams"] == 1
    assert "max_streams" in intake.status()["latest"][-1]["text"]


def test_the_size_limit_is_exact():
    padded = GOOD.ljust(MAX_MESSAGE_BYTES)
    intake = intake_of(padded, padded + b" ", GOOD)
    assert counts(intake) == (3, 1)
    assert intake.status()["reasons"] == {"too_large": 1}


def test_the_status_stays_small_and_printable():
    intake = intake_of()
    for i in range(50):
        intake.take([pack({"columns": {"y_true": [1], "tags": {f"\x1b[{i}\n" * 999: []}}})], NOW)
    texts = [each["text"] for each in intake.status()["latest"]]
    assert len(texts) == 10
    assert all(text.isprintable() and len(text) <= 300 for text in texts)


def test_a_null_in_a_column_takes_the_value_beside_the_columns():
    columns = {"model": [None, "v3"], "y_true": [1, 1], "y_pred": [1, 1]}
    intake = intake_of(pack({"model": "v2", "columns": columns}))
    assert intake.monitors["default"].models == ["v2", "v3"]


@pytest.mark.parametrize("streams", [2, 50])
def test_columns_of_class_scores_are_shared_out_among_few_streams_or_many(streams):
    cats = [row / 100 for row in range(100)]
    columns = {
        "stream": [f"s{row % streams}" for row in range(100)],
        "y_true": ["cat"] * 100,
        "y_score": {"cat": raw(cats, "float64"), "dog": [1 - cat for cat in cats[:-1]] + [None]},
    }
    intake = intake_of(pack({"columns": columns}), task="multiclass")
    assert counts(intake) == (100, 0)
    own = np.array(cats[streams - 1 :: streams])
    loss = window(intake, stream=f"s{streams - 1}")["metrics"]["log_loss"]
    assert loss == pytest.approx(-np.log(own).mean())


def test_a_fault_of_ours_amid_columns_is_not_blamed_on_their_sender():
    class Faulty(Monitor):
        def observe_columns(self, columns, count, now):
            super().observe_columns(columns, count, now)
            raise ValueError("damaged state: a window lacks a row that it counted")

    intake = Intake(lambda stream: Faulty("binary", stream))
    with pytest.raises(ValueError, match="damaged state"):
        intake.take([pack({"columns": {"y_true": [1], "y_score": [0.9]}})], NOW)
    assert counts(intake) == (0, 0)


@pytest.mark.parametrize("odd", ["plain", "", None, 7, "é", "x" * 40, "x" * 256, "x" * 257, 1.5])
@pytest.mark.parametrize("field", ["id", "y_true", "y_pred", "model", "shop"])
def test_long_columns_of_text_count_as_their_events_do(field, odd):
    rows = range(60)
    columns = {
        "stream": [f"s{row % 2}" for row in rows] if odd == "é" else ["s0"] * 60,
        "id": [f"{row // 2:036}" for row in rows],
        "model": [f"m{row % 2}" for row in rows],
        "y_true": ["cat", "cat", "dog", "dog"] * 15,
        "y_pred": ["cat", "dog", "owl"] * 20,
        "shop": ["a", "bb", "c"] * 20,
    }
    columns[field][17] = odd
    events = [{name: column[row] for name, column in columns.items()} for row in rows]
    for each in *events, columns:
        each["tags"] = {"shop": each.pop("shop")}
    ours, theirs = (
        intake_of(pack(message), task="multiclass", segments=["shop"])
        for message in ({"columns": columns}, events)
    )
    assert ours.status() == theirs.status()
    assert counts(ours)[1] <= 1
    for name, monitor in theirs.monitors.items():
        assert ours.monitors[name].snapshots(NOW) == monitor.snapshots(NOW)


@pytest.mark.parametrize("field", ["id", "y_true"])
def test_a_long_column_with_bytes_that_are_no_text_is_unreadable(field):
    texts = [f"name{row:03}" for row in range(60)]
    message = pack({"columns": {"y_true": [1] * 60, "y_pred": [1] * 60, field: texts}})
    intake = intake_of(message.replace(b"name017", b"name\xff17"), message[:-5], task="multiclass")
    assert intake.status()["reasons"] == {"unreadable": 2}
