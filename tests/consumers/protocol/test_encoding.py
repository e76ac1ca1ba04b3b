"""The values that a Producer takes, followed through to the service's numbers."""

import enum
import time
import types
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from streameval.consumers import DeliveryError
from streameval.consumers.protocol.encoding import BATCH_BYTES, as_columns, encode, encode_columns
from streameval.consumers.protocol.wire import MAX_MESSAGE_BYTES
from streameval.monitor.events import Event

from ..support import HIT, PATIENCE, all_window, latest_windows, status_at


class Text(str):
    pass


class Verdict(enum.Enum):
    FRAUD = "fraud"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.float32(0.25), 0.25),
        (np.float64(0.1), 0.1),
        (np.longdouble(0.5), 0.5),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.True_, True),
        (np.str_("a"), "a"),
        (Text("a"), "a"),
        (Verdict.FRAUD, "fraud"),
        (Decimal("0.5"), 0.5),
        (np.array(0.5), 0.5),
        (np.array([0.25, 0.75]), [0.25, 0.75]),
        ({np.int64(1): np.float32(0.5)}, {1: 0.5}),
        (types.MappingProxyType({"k": "v"}), {"k": "v"}),
        (pd.Series({"b": 0.25, "a": 0.75}), {"b": 0.25, "a": 0.75}),
        (pd.NA, None),
        (np.datetime64("1970-01-01T00:00:01.5", "ns"), 1.5),
        (pd.Timestamp("1970-01-01T00:00:02"), 2.0),
        (pd.Timestamp("1970-01-01T01:00:02+01:00"), 2.0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_goes_out_as_its_plain_equal(value, plain, far_from_utc):
    decoded = msgspec.msgpack.decode(encode(value))
    assert (decoded, type(decoded)) == (plain, type(plain))


def test_a_time_means_the_same_however_it_is_given(service, producer, far_from_utc):
    aware = datetime.fromtimestamp(time.time() - 600, UTC)
    naive = aware.replace(tzinfo=None)
    for ts in (aware, naive, aware.isoformat(), np.datetime64(naive), pd.Timestamp(naive)):
        producer.log(ts=ts, **HIT)
    for ts in (
        [naive],
        np.array([naive], "datetime64[ns]"),
        pd.Series([aware]),
        pl.Series([aware]),
    ):
        producer.log_many(ts=ts, y_true=[1], y_score=[0.9])
    producer.flush(PATIENCE)
    assert latest_windows(service)["1h"]["n"] == 9


CONTAINERS = {
    "list": np.ndarray.tolist,
    "list of numpy scalars": list,
    "generator": lambda array: (each for each in array.tolist()),
    "numpy": lambda array: array,
    "strided": lambda array: np.repeat(array, 2)[::2],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "object": lambda array: array.astype(object),
    "one column of a matrix": lambda array: array[:, None],
    "one column of a frame": lambda array: pd.DataFrame({"name": array}),
    "pandas": lambda array: pd.Series(array, index=np.arange(len(array))[::-1]),
    "polars": pl.Series,
    "arrow": lambda array: pa.chunked_array([array[:7], array[7:]]),
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_columns_of_any_kind_give_scikit_learns_numbers(service, producer, wrap):
    rng = np.random.default_rng(0)
    y_score, weight = rng.random(500), rng.integers(1, 4, 500)
    y_true = rng.random(500) < y_score
    tags = {"country": wrap(rng.choice(["FR", "DE"], 500)), "site": "one"}
    columns = {"y_true": y_true, "y_score": y_score, "weight": weight, "id": np.arange(500)}
    assert producer.log_many(tags=tags, **{name: wrap(each) for name, each in columns.items()})
    producer.flush(PATIENCE)
    window = all_window(service)
    matrix = confusion_matrix(y_true, y_score >= 0.5, sample_weight=weight)
    assert window["confusion"]["counts"] == matrix.tolist()
    for name, oracle in (("auc", roc_auc_score), ("log_loss", log_loss)):
        assert window["metrics"][name] == pytest.approx(
            oracle(y_true, y_score, sample_weight=weight)
        )


BY_CLASS = {"b": [0.2, 0.7, 0.1], "a": [0.8, 0.3, 0.9]}


@pytest.mark.parametrize(
    "y_score",
    [
        BY_CLASS,
        pd.DataFrame(BY_CLASS),
        pl.DataFrame(BY_CLASS),
        pl.DataFrame(BY_CLASS).to_struct(),
        pa.table(BY_CLASS),
        np.array([BY_CLASS["a"], BY_CLASS["b"]], np.float16).T,
    ],
    ids=lambda value: type(value).__module__,
)
def test_class_probabilities_keep_their_classes(start_service, make_producer, y_score):
    service = start_service("multiclass", classes=["a", "b"])
    make_producer(service.endpoints["ingest"]).log_many(y_true=["a", "b", "b"], y_score=y_score)
    assert all_window(service)["confusion"]["counts"] == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([2**62 + 1, None], dtype="Int64"),
        pl.Series([2**62 + 1, None]),
        pa.array([2**62 + 1, None]),
        np.ma.array([2**62 + 1, 5], mask=[False, True]),
    ],
    ids=lambda value: type(value).__module__,
)
def test_a_null_is_absent_and_leaves_its_column_exact(column):
    [part] = encode_columns(as_columns(Event(id=column), Event()), 2)
    assert msgspec.msgpack.decode(part.payload) == {"columns": {"id": [2**62 + 1, None]}}


def test_gaps_in_a_column_of_names_take_the_producers(service, make_producer):
    producer = make_producer(service.endpoints["ingest"], stream="s", model="m")
    producer.log_many(stream=[None, "t"], model=["n", None], y_true=[1, 1], y_score=[0.9, 0.9])
    assert all_window(service, "s", "n")["n"] == all_window(service, "t", "m")["n"] == 1


def test_changing_a_value_after_logging_it_changes_nothing(start_service, make_producer):
    service = start_service("multiclass", classes=["a", "b"])
    producer = make_producer(service.endpoints["ingest"])
    scores, matrix = {"a": 0.9, "b": 0.1}, np.array([[0.9, 0.1]])
    producer.log(y_true="a", y_score=scores)
    producer.log_many(y_true=["a"], y_score=matrix)
    scores["a"] = matrix[0, 0] = 0.0
    producer.flush(PATIENCE)
    assert all_window(service)["confusion"]["counts"] == [[2, 0], [0, 0]]


def test_an_id_wider_than_64_bits_goes_as_text(service, producer):
    assert producer.log(id=uuid.UUID(int=2**127).int, **HIT)
    assert producer.log_many(id=[1, 2**127 + 1], y_true=[1, 1], y_score=[0.9, 0.9])
    assert status_at(service, 3)["rejected"] == 0


@pytest.mark.parametrize("kind", ["object", "circular", "not unicode", "huge"])
def test_an_event_that_cannot_be_sent_is_dropped_alone(service, producer, kind):
    circular = []
    circular.append(circular)
    values = {"object": object(), "circular": circular, "not unicode": "\ud800"}
    bad = values.get(kind) or "x" * MAX_MESSAGE_BYTES
    assert [producer.log(id=each, **HIT) for each in (1, bad, 2)] == [True, False, True]
    assert not producer.log_many(id=[3, 4, bad, 5], y_true=[1] * 4, y_score=np.full(4, 0.9))
    with pytest.raises(DeliveryError) as error:
        producer.flush(PATIENCE)
    assert error.value.reasons == {"unsendable": 2}
    status_at(service, 5)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"y_true": [1, 0], "y_score": [0.5]}, "unequal lengths"),
        ({"y_true": [1], "y_score": [0.5], "tags": {"k": ["a", "b"]}}, "unequal lengths"),
        ({"y_true": 1, "y_score": 0.5}, "y_true must be a column"),
        ({"y_true": np.ones((2, 2))}, "shape"),
        ({"y_true": {0, 1}, "y_score": [0.2, 0.7]}, "y_true is a set: expected a column"),
        ({"y_true": [1], "y_score": {"a": 0.5}}, "must be a column"),
        ({"y_true": [1], "tags": dict.fromkeys(map(str, range(33)), "v")}, "limit of 32"),
        ({}, "no column"),
    ],
)
def test_columns_that_do_not_line_up_queue_nothing(producer, columns, cause):
    with pytest.raises(ValueError, match=cause):
        producer.log_many(**columns)
    assert producer.pending == producer.dropped == 0


def test_more_than_a_message_holds_is_split_before_it_is_numbered(service, producer):
    rows = 100_000
    ids = [f"{row:0200}" for row in range(rows)]
    parts = list(encode_columns(Event(id=ids), rows))
    assert max(len(part.payload) for part in parts) <= BATCH_BYTES
    producer.log_many(id=ids, y_true=np.ones(rows, bool), y_score=np.full(rows, 0.9))
    for each in ids:
        producer.log(id="x" + each, **HIT)
    producer.flush(PATIENCE)
    status_at(service, 2 * rows)


@pytest.mark.parametrize("missing", [None, pd.NA])
def test_a_missing_name_or_time_takes_the_producer_s(service, make_producer, missing):
    producer = make_producer(service.endpoints["ingest"], stream="s", model="m")
    gap = pd.Series([missing, None], dtype="string")
    producer.log(**HIT, stream=missing, model=missing)
    producer.log_many(y_true=[1], y_score=[0.9], stream=missing, model=missing)
    producer.log_many(
        y_true=[1, 1],
        y_score=[0.9, 0.9],
        stream=gap,
        model=pd.Series(["m", None]).tolist(),
        ts=pl.Series([datetime.now(UTC), None]),
    )
    producer.flush(PATIENCE)
    assert latest_windows(service, "s", "m")["1h"]["n"] == 4


def test_a_null_in_a_dictionary_column_is_no_label(service, producer):
    labels = pa.array(pd.Categorical([0, 1, None]))
    producer.log_many(id=[1, 2, 3], y_true=labels, y_score=np.float32([0.1, 0.9, 0.9]))
    producer.flush(PATIENCE)
    assert (all_window(service)["n"], all_window(service)["pending"]) == (2, 1)


def test_a_float32_score_at_the_threshold_is_a_hit(start_service, make_producer):
    service = start_service(threshold=0.7)
    producer = make_producer(service.endpoints["ingest"])
    producer.log(y_true=1, y_score=np.float32(0.7))
    producer.log_many(y_true=[1], y_score=np.float32([0.7]))
    producer.log_many(y_true=[1, 1], y_pred=[None, 1], y_score=pa.array([0.7, None], pa.float32()))
    producer.flush(PATIENCE)
    assert all_window(service)["metrics"]["tp"] == 4


def test_ids_that_may_have_been_rounded_are_never_counted(service, producer):
    ids = np.float32([7, 1e8])
    producer.log(id=ids[1], **HIT)
    for column in (ids, list(ids), pa.array([None, 1e8], pa.float32()), np.float16([7, 4096])):
        producer.log_many(id=column, y_true=[1, 1], y_score=[0.9, 0.9])
    with pytest.raises(DeliveryError, match="rounds whole numbers") as raised:
        producer.flush(PATIENCE)
    assert raised.value.dropped + raised.value.rejected == 5
    assert all_window(service)["n"] == 2


def test_durations_and_series_in_two_orders_are_not_sent(producer):
    series = pd.Series([1.0, 2.0])
    with pytest.raises(ValueError, match="y_true is a column of timedelta64"):
        producer.log_many(y_true=np.array([5, 6], "m8[ns]"), y_pred=series)
    with pytest.raises(ValueError, match="same index in different orders"):
        producer.log_many(y_true=series, y_pred=series[::-1])
    assert not producer.log(y_true=np.timedelta64(5, "ns"), y_pred=5)
    assert producer.pending == 0


def test_a_stream_of_logits(start_service, make_producer):
    service = start_service("multiclass", classes=["a", "b"], logits=True)
    producer = make_producer(service.endpoints["ingest"])
    producer.log_many(y_true=["a", "b"], y_score=np.float32([[2, 1], [8, 9]]))
    producer.flush(PATIENCE)
    assert all_window(service)["metrics"]["auc_macro"] == 1
