"""A column of messages counts as it does in the service."""

import json
import math
import re
import time
from collections import Counter
from datetime import UTC, datetime
from unittest.mock import Mock, patch

import msgspec
import numpy as np
import pytest
from pyspark.sql import functions as F

from streameval import Monitor
from streameval.consumers.service.intake import Intake
from streameval.consumers.spark import evaluate, monitor
from tests.consumers.support import FREE

from .test_live import ROOT, caught_up, without_outlook

NOW = 1798761600


def raw(values, **shape):
    return {"dtype": "float64", "data": np.array(values, "<f8").tobytes(), **shape}


ANY_TASK = [
    {"y_true": 1, "y_pred": True, "ts": "2020-01-01T00:00:00Z", "weight": 3},
    {"y_true": 0, "y_pred": 1.0, "ts": 1577836800, "model": "b", "tags": {"land": 7.0}},
    [{"id": 17, "y_pred": 1, "tags": {"land": True}}, {"id": "17", "y_true": True}, 5],
    [{"id": 18.0, "y_pred": 0, "model": m} for m in "ab"],
    {"id": "18", "y_true": 0, "weight": "ignored"},
    [{"id": at, "y_true": 0, "y_pred": 1} for at in (19, 20, 21)],
    {"id": 19, "retract": True},
    {"retract": True, "columns": {"id": [20]}},
    *({"id": 21, "retract": retract} for retract in (False, "true", 2)),
    {"id": 21, "y_true": 1, "retract": True},
    {"model": "b", "columns": {"y_true": [1, 0], "y_pred": [1, 1], "tags": {"land": ["7", ""]}}},
    msgspec.msgpack.encode({"columns": {"y_true": raw([1, 0]), "y_pred": raw([0, 0])}}),
    {"columns": {"y_true": [1], "y_pred": []}},
    *({"y_true": 1, "y_pred": 1, field: [[]]} for field in ("ts", "id", "model", "stream", "tags")),
    *({"y_true": 1, "y_pred": 1, "ts": ts} for ts in ("soon", "1577836800", True, NOW * 1000)),
    *({"y_true": 1, "y_pred": 1, "weight": weight} for weight in ("2", -1, math.nan, 10**400)),
    {"y_true": 1, "y_pred": 1, "id": 1.5},
    {"y_true": "\ud800", "y_pred": 1},
    {"y_true": 1, "y_score": "0.9"},
    {"y_true": 1},
    *(b'{"y_true": 1, "y_pr', b"\xff\xfe", b"7", b"", None),
]
SCORES = [
    {"y_true": "no", "y_score": score}
    for score in ([0.75, 0.25], {"yes": 0.625, "no": None}, {"no": 1}, 0.125, {"maybe": 1})
]
OWN = {
    "binary": [{"y_true": "true", "y_score": {"True": 0.75}}, {"y_true": 0, "y_score": 0}],
    "multiclass": [{"y_true": 2, "y_score": {"2.0": 0.75, "cat": 0.25}}],
    "regression": [{"y_true": 2**60, "y_pred": 0.5}, {"y_true": "1", "y_pred": 1}],
}


def encoded(messages):
    return [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]


def served(payloads, now, task, **settings):
    intake = Intake(lambda stream: Monitor(task, stream=stream, windows=["1h", "all"], **settings))
    intake.take([payload or b"" for payload in payloads], now)
    [one] = intake.monitors.values()
    return intake.status(), {snapshot["model"]: snapshot for snapshot in one.snapshots(now)}


@pytest.mark.parametrize(
    ("task", "classes", "messages"),
    [
        *((task, None, ANY_TASK + own) for task, own in OWN.items()),
        *((task, ["no", "yes"], SCORES) for task in ("binary", "multiclass")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_of_messages_gives_the_service_s_metrics_and_reasons(
    spark, task, classes, messages
):
    payloads = encoded(messages)
    df = spark.createDataFrame([(payload,) for payload in payloads], "value binary")
    rows = evaluate(df, task, classes=classes, by=["model"]).collect()
    status, snapshots = served(payloads, NOW, task, classes=classes)

    assert sum((Counter(row.reasons) for row in rows), Counter()) == status["reasons"]
    assert {row.model or "default" for row in rows} == set(snapshots)
    for row in rows:
        expected = snapshots[row.model or "default"]["windows"]["all"]
        assert row.n == expected["n"] > 0
        assert {name: row[name] for name in expected["metrics"]} == expected["metrics"]


@pytest.mark.usefixtures("no_idle_batches", "large_types")
def test_the_manual_s_kafka_example_counts_as_the_service_does(spark, tmp_path, cleanup):
    lately = time.time() - 60
    times = ["2020-01-01T00:00:00Z", 1577836800, lately, datetime.fromtimestamp(lately, UTC)]
    said = [
        {"id": at, "y_score": 0.25 * at, "ts": ts, "tags": {"country": ("FR", 7.0)[at % 2]}}
        for at, ts in enumerate(msgspec.to_builtins(times))
    ]
    known = [{"id": id, "y_true": y} for id, y in (("0", False), (1, "1"), ("2", 0), (3, True))]
    topics = {
        "predictions": encoded([*said, said[0] | {"ts": "soon"}, b"{not json"]),
        "labels": encoded([*known, {"id": 3, "y_true": "true"}, b'{"id": 4, "y_tr']),
    }

    class Kafka:
        """Gives a topic's messages as the connector does, from a file."""

        def option(self, name, value):
            setattr(self, name, value)
            return self

        def load(self):
            (folder := tmp_path / self.subscribe).mkdir()
            (folder / "0").write_bytes(b"\n".join(topics[self.subscribe]))
            lines = spark.readStream.text(str(folder))
            return lines.select(F.col("value").cast("binary"), F.lit(self.subscribe).alias("topic"))

    def here(*args, **options):
        local = {"checkpoint": tmp_path / "checkpoint", "publish": FREE, "trigger": "0.1s"}
        return cleanup.enter_context(monitor(*args, **options | local))

    page = (ROOT / "docs/spark.md").read_text()
    example = re.search(r"### Kafka.*?```python\n(.*?)```", page, re.DOTALL)[1]
    names = {"spark": Mock(**{"readStream.format": lambda _: Kafka()})}
    with patch("streameval.consumers.spark.monitor", here):
        exec(example, names)
    [found] = caught_up(names["live"]).values()

    payloads = topics["predictions"] + topics["labels"]
    status, snapshots = served(payloads, found["time"], "binary", segments=["country"])
    assert [found["windows"][name]["n"] for name in ("1h", "all")] == [2, 4]
    for part in ("windows", "segments"):
        assert found[part] == without_outlook(snapshots["default"][part])
    assert names["live"].status()["reasons"] == status["reasons"] == {"bad_ts": 1, "unreadable": 2}
    assert names["live"].status()["received"] == status["received"]
    assert (found["counters"]["duplicates"], found["counters"]["ignored_corrections"]) == (1, 0)
