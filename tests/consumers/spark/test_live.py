import json
import math
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
from pyspark.errors import StreamingQueryException

from streameval import Monitor
from streameval.consumers import Subscriber
from streameval.consumers.spark import monitor
from streameval.consumers.spark.storage import Storage
from tests.consumers.support import FREE
from tests.rows import random_rows

from .test_backfill import FIELDS

ROOT = Path(__file__).parents[3]
PATIENCE = 300
PREDICTIONS = "id long, model string, ts double, y_score double, country string"
LABELS = "id string, y_true int"


class Source:
    """A folder of JSON files, each of which appears whole."""

    def __init__(self, spark, folder, schema):
        folder.mkdir()
        self._folder = folder
        self.stream = spark.readStream.schema(schema).json(str(folder))

    def send(self, events):
        hidden = self._folder / ".next"
        hidden.write_text("\n".join(map(json.dumps, events)))
        hidden.rename(self._folder / f"{time.monotonic_ns()}.json")


@pytest.fixture
def start(cleanup, tmp_path):
    def start(source, task="binary", **options):
        defaults = {"checkpoint": tmp_path / "checkpoint", "publish": FREE, "trigger": "0.1s"}
        return cleanup.enter_context(monitor(source.stream, task, **defaults | options))

    return start


@pytest.fixture
def predictions(spark, tmp_path):
    return Source(spark, tmp_path / "predictions", PREDICTIONS)


@pytest.fixture
def labels(spark, tmp_path):
    return Source(spark, tmp_path / "labels", LABELS)


def caught_up(live):
    live.query.processAllAvailable()
    return {snapshot["model"]: snapshot for snapshot in live.snapshots()}


def counted(snapshot):
    return {name: count for name, count in snapshot["counters"].items() if count}


def without_outlook(part):
    """A live query has none, as it brings sums to the engine and no predictions."""
    if "metrics" not in part:
        return {name: without_outlook(each) for name, each in part.items()}
    unknown = "drift_unknown", "estimate_withheld"
    kept = {k: v for k, v in part.items() if k not in ("predictions", "drift", "estimate")}
    return kept | {"findings": [each for each in part["findings"] if each["code"] not in unknown]}


def assert_as_in_one_process(found, task, events, **settings):
    now = next(iter(found.values()))["time"]
    single = Monitor(task, windows=["1h", "all"], **settings)
    for event in events:
        single.observe(event | {"tags": {"country": event.get("country")}}, now)
    assert set(found) == set(single.models)
    for expected in single.snapshots(now):
        actual = found[expected["model"]]
        assert actual.keys() == expected.keys()
        assert actual["windows"] == without_outlook(expected["windows"])
        assert actual["segments"] == without_outlook(expected["segments"])


@pytest.mark.usefixtures("no_idle_batches")
def test_snapshots_equal_the_monitor_s_and_reach_a_subscriber(spark, tmp_path, start, task):
    # With ids, complete events pass through the join; that is slow, so one task has them.
    ids = ", id long" if task == "multiclass" else ""
    source = Source(spark, tmp_path / "events", f"{FIELDS[task]}, ts double, country string{ids}")
    now = time.time()
    events = [
        row | {"ts": now - (7200 if at % 3 else at), "country": ("FR", "DE", None, "")[at % 4]}
        for at, row in enumerate(random_rows(task, 2000))
    ]
    for at in range(0, 2000, 2):
        events[at]["id"] = at
    source.send([*events[:900], events[0] | {"ts": now + 9000}, {"y_true": 1}])
    live = start(source, task, segments=["country"], stream="fraud")
    caught_up(live)
    source.send(events[900:])
    found = caught_up(live)
    assert_as_in_one_process(found, task, events, segments=["country"])

    with Subscriber(live.endpoint, stream="fraud", timeout=PATIENCE) as subscriber:
        published = next(s for s in subscriber if s["windows"]["all"]["n"] == 2000)
        next(subscriber)
        assert published["windows"]["all"] == found["default"]["windows"]["all"]
        assert subscriber.status["received"] == 2002
        assert subscriber.status["reasons"] == {"bad_ts": 1, "incomplete": 1}


def test_watch_shows_it_and_values_past_the_limits_are_pooled(spark, tmp_path, start):
    source = Source(spark, tmp_path / "events", f"{FIELDS['binary']}, model string, user double")
    source.send([{"y_true": 1, "y_score": 0.9, "model": m, "user": 7} for m in "abc"])
    live = start(source, segments=["user"], max_models=1, max_segments=2)
    caught_up(live)
    source.send([{"y_true": 1, "y_score": 0.9, "model": "a", "user": n} for n in range(1, 500)])
    found = caught_up(live)
    assert {m: s["windows"]["all"]["n"] for m, s in found.items()} == {"a": 500, "__other__": 2}
    sizes = {user: own["all"]["n"] for user, own in found["a"]["segments"]["user"].items()}
    assert sizes == {"7": 2, "1": 1, "__other__": 497}

    command = [sys.executable, "-m", "streameval.consumers.cli", "watch", live.endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert any("default/a" in line and "n=500" in line for line in watch.stdout)
        finally:
            watch.kill()


@pytest.mark.usefixtures("no_idle_batches")
def test_late_repeated_and_contradicted_halves_make_one_row_each(
    predictions, labels, start, caplog
):
    old = time.time() - 30 * 86400
    first = [
        {"id": 1, "model": "a", "y_score": 0.9, "country": "FR"},
        {"id": 1, "model": "b", "y_score": 0.3},
        {"id": 2, "model": "a", "y_score": 0.8},
        {"id": 3, "model": "a", "y_score": 0.7},
    ]
    predictions.send([*first, first[0], {"id": 4, "model": "a", "y_score": math.nan}])
    early = [{"id": "4", "y_true": 0}, {"id": "2", "y_true": 0}]
    labels.send([*early, {"id": "1", "y_true": 7}])
    live = start(predictions, labels=labels.stream, segments=["country"])
    waiting = caught_up(live)["a"]["windows"]["1h"]
    assert (waiting["n"], waiting["pending"]) == (1, 2)

    second = [{"id": 4, "model": "a", "y_score": 0.6, "ts": old}]
    late = [{"id": "1", "y_true": 1}, {"id": "03", "y_true": 1}]
    predictions.send([*second, first[2], first[3] | {"y_score": 0.1}])
    labels.send([*late, late[0], early[1], early[1] | {"y_true": 1}])
    found = caught_up(live)
    assert_as_in_one_process(found, "binary", first + early + second + late, segments=["country"])
    assert counted(found["a"]) == {
        "predictions": 5,
        "labels": 4,
        "pending": 1,
        "duplicates": 4,
        "ignored_corrections": 1,
    }
    assert live.status()["received"] == 17
    assert live.status()["reasons"] == {"bad_y_score": 1, "bad_y_true": 1, "id_conflict": 1}
    assert "rejected 1 event (bad_y_true): y_true is 7" in caplog.text


def test_silent_labels_are_reported_and_do_not_stop_ids_from_expiring(predictions, labels, start):
    predictions.send([{"id": 1, "y_score": 0.9}])
    labels.send([{"id": "stray", "y_true": 1}])
    live = start(predictions, labels=labels.stream, label_timeout="1ms")
    caught_up(live)
    predictions.send([{"id": 2, "y_score": 0.9}])
    [snapshot] = caught_up(live).values()
    lost = {"expired": 1, "unmatched_labels": 1}
    assert counted(snapshot) == {"predictions": 2, "labels": 1, "pending": 1, **lost}
    hour = snapshot["windows"]["1h"]
    assert (hour["n"], hour["pending"], hour["expired"]) == (0, 1, 1)
    assert "waiting_for_labels" in [finding["code"] for finding in hour["findings"]]


@pytest.mark.usefixtures("no_idle_batches")
def test_a_query_killed_in_mid_batch_gives_the_same_totals(
    predictions, labels, start, monkeypatch, tmp_path
):
    rows, now = random_rows("binary", 3000), time.time()
    said = [{"id": at, "y_score": row["y_score"], "ts": now} for at, row in enumerate(rows)]
    known = [{"id": str(at), "y_true": row["y_true"]} for at, row in enumerate(rows)]
    predictions.send(said)
    labels.send(known[:1000])

    # First the batch fails when it is folded and not yet stored.
    with monkeypatch.context() as patch:
        patch.setattr(Storage, "save", Mock(side_effect=OSError("the disk is full")))
        with start(predictions, labels=labels.stream) as live:
            with pytest.raises(StreamingQueryException, match="the disk is full"):
                live.query.awaitTermination(PATIENCE)
            assert live.snapshots() == []

    # Then a whole cluster dies when the batch is stored and Spark has not committed it.
    command = [sys.executable, "-m", "tests.consumers.spark.doomed", tmp_path, PREDICTIONS, LABELS]
    doomed = subprocess.run(command, cwd=ROOT, start_new_session=True, timeout=2 * PATIENCE)
    assert doomed.returncode == -signal.SIGKILL
    assert (tmp_path / "checkpoint/streameval/0").exists()
    assert not (tmp_path / "checkpoint/commits/0").exists()

    # These can be matched only if the replayed batch, which adds nothing, left its ids with Spark.
    labels.send(known[900:])
    with start(predictions, labels=labels.stream) as live:
        found = caught_up(live)
    assert_as_in_one_process(found, "binary", said + known)
    assert counted(found["default"]) == {"predictions": 3000, "labels": 3000, "duplicates": 100}

    with pytest.raises(ValueError, match=r"were counted with threshold=0.5, not 0.7"):
        start(predictions, labels=labels.stream, threshold=0.7)
    [file] = (tmp_path / "checkpoint" / "streameval").glob("[0-9]*")
    file.unlink()
    labels.send(known[:1])
    with pytest.raises(StreamingQueryException, match="restore the whole checkpoint"):
        start(predictions, labels=labels.stream).query.awaitTermination(PATIENCE)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"windows": ["1000"]}, "only the service has"),
        ({"windows": ["1h:settled"]}, "only the service has"),
        ({"segments": ["city"]}, "needs a column 'city'"),
        ({"labels": None}, "needs a column 'y_true'"),
        ({"publish": "tcp://*:5556"}, "beyond loopback"),
    ],
)
def test_a_mistake_is_named_before_a_query_starts(predictions, labels, start, options, words):
    with pytest.raises(ValueError, match=words):
        start(predictions, **{"labels": labels.stream} | options)
