"""What a monitor reports: one snapshot a model, each window as a fresh accumulator would read."""

import copy
import json
import math
import random

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor.events import Event
from tests.routes import NOW
from tests.rows import accumulate, columns_of, random_rows

HIT = {"y_true": 1, "y_pred": 1}


def sizes(monitor, now):
    windows = monitor.snapshot("default", now)["windows"]
    return {name: window["n"] for name, window in windows.items()}


def test_the_layout_of_a_snapshot():
    monitor = Monitor(task="binary", stream="fraud")
    monitor.observe({"model": "v2", "y_true": 1, "y_score": 0.25, "weight": 2}, now=NOW)
    (snapshot,) = monitor.snapshots(now=NOW + 90)
    header = {"version": 1, "stream": "fraud", "model": "v2", "task": "binary", "time": NOW + 90}
    assert snapshot.items() >= header.items()
    assert list(snapshot["windows"]) == ["1000", "1h", "1h:settled", "all"]
    for window in snapshot["windows"].values():
        assert window["n"] == 1
        assert window["confusion"] == {"classes": [0, 1], "counts": [[0, 0], [2, 0]]}
        assert (window["metrics"]["recall"], window["metrics"]["precision"]) == (0, None)
    hour, settled = snapshot["windows"]["1h"], snapshot["windows"]["1h:settled"]
    assert (hour["start"], hour["end"]) == (NOW + 60 - 59 * 60, NOW + 90)
    assert (settled["start"], settled["end"]) == (NOW + 60 - 3600, NOW + 60)


@pytest.mark.parametrize("later", [0, 86400], ids=["busy", "emptied"])
def test_a_snapshot_is_strict_json(task, later):
    monitor = Monitor(task=task)
    monitor.observe({"y_true": np.int64(1), "y_pred": np.float32(1)}, now=NOW)
    (snapshot,) = monitor.snapshots(now=NOW + later)
    assert json.loads(json.dumps(snapshot, allow_nan=False)) == snapshot


def test_a_metric_too_large_for_a_float_is_still_strict_json():
    monitor = Monitor(task="regression")
    monitor.observe({"y_true": 1e-300, "y_pred": 1e100}, now=NOW)
    monitor.observe({"y_true": 1e-100, "y_pred": 1e100}, now=NOW)
    snapshots = monitor.snapshots(now=NOW)
    assert json.loads(json.dumps(snapshots, allow_nan=False)) == snapshots


def test_there_is_no_snapshot_before_a_model_has_sent_something():
    assert Monitor(task="binary").snapshots(now=NOW) == []


def test_a_snapshot_is_the_callers_to_keep_or_change():
    monitor = Monitor(task="multiclass", windows=["all"])
    monitor.observe(HIT, now=NOW)
    first = monitor.snapshot("default", NOW)["windows"]["all"]
    first["metrics"]["accuracy"] = "changed"
    first["confusion"]["classes"].append("changed")
    second = monitor.snapshot("default", NOW)["windows"]["all"]
    monitor.observe({"y_true": 1, "y_pred": 2}, now=NOW)
    monitor.snapshots(now=NOW)
    assert second["metrics"]["accuracy"] == 1
    assert second["confusion"] == {"classes": [1], "counts": [[1]]}


def send(monitor, events, now, way):
    if way == "observe":
        for event in events:
            monitor.observe(event, now=now)
    elif way == "observe_many":
        assert monitor.observe_many([Event(**event) for event in events], now) == []
    else:
        columns = columns_of(events)
        if way == "arrays":
            columns = {name: np.array(column) for name, column in columns.items()}
        assert monitor.observe_columns(Event(**columns), len(events), now) == []


@pytest.mark.parametrize("seed", range(3))
def test_every_window_of_every_model_reads_as_a_fresh_accumulator(task, seed):
    rng = random.Random(seed)
    monitor = Monitor(task=task, windows=["5", "40", "1m", "2m", "1m:settled", "all"])
    seen = {}
    now = NOW
    for batch in range(50):
        now += rng.choice([0, 0.25, 1, 1, 3, 3, 20, 20, 59, 130])
        events = []
        for row in random_rows(task, rng.randint(1, 20), seed=batch, weights="whole"):
            model, ts = rng.choice("aab"), now + rng.choice([0, 0, 1, -10, -150]) * rng.random()
            seen.setdefault(model, []).append((row, min(ts, now)))
            events.append({**row, "model": model, "ts": ts})
        send(monitor, events, now, rng.choice(["observe", "observe_many", "lists", "arrays"]))
        if rng.random() < 0.5:
            continue
        snapshots = monitor.snapshots(now=now)
        assert sorted(snapshot["model"] for snapshot in snapshots) == sorted(seen)
        for snapshot in snapshots:
            stamped = seen[snapshot["model"]]
            rows = [row for row, _ in stamped]
            expected = {
                "5": rows[-5:],
                "40": rows[-40:],
                "1m": [row for row, ts in stamped if now // 1 - ts // 1 < 60],
                "2m": [row for row, ts in stamped if now // 2 - ts // 2 < 60],
                "1m:settled": [row for row, ts in stamped if 0 < now // 1 - ts // 1 <= 60],
                "all": rows,
            }
            for name, window in snapshot["windows"].items():
                assert_reports(window, accumulate(task, expected[name]))


def assert_reports(window, metrics):
    assert window["n"] == metrics.n
    assert window["metrics"] == {
        name: None if math.isnan(value) else value for name, value in metrics.summary().items()
    }
    if hasattr(metrics, "classes"):
        counts = metrics.confusion_matrix.tolist()
        assert window["confusion"] == {"classes": metrics.classes, "counts": counts}


def test_windows_with_more_distinct_scores_than_bins():
    rows = random_rows("binary", 15_000)
    monitor = Monitor(task="binary", windows=["6000", "1m", "all"])
    for batch in range(3):
        send(monitor, rows[batch * 5000 : (batch + 1) * 5000], NOW + 40 * batch, "arrays")
        windows = monitor.snapshot("default", NOW + 40 * batch)["windows"]
    for name, kept in [("6000", 6000), ("1m", 10_000), ("all", 15_000)]:
        assert_reports(windows[name], accumulate("binary", rows[-kept:]))


@pytest.mark.parametrize(
    ("name", "seconds"), [("0.5s", 0.5), ("90s", 90), ("5m", 300), ("1h", 3600), ("7d", 604800)]
)
def test_a_duration_names_a_time_window(name, seconds):
    monitor = Monitor(task="binary", windows=[name])
    monitor.observe(HIT, now=NOW)
    assert sizes(monitor, NOW + seconds * 0.98) == {name: 1}
    assert sizes(monitor, NOW + seconds) == {name: 0}


def test_a_row_is_settled_from_the_next_boundary_for_one_period():
    monitor = Monitor(task="binary", windows=["1h:settled"])
    monitor.observe(HIT, now=NOW + 30)
    counts = [sizes(monitor, NOW + later)["1h:settled"] for later in (59, 60, 3659, 3660)]
    assert counts == [0, 1, 1, 0]


def test_time_never_goes_back():
    monitor = Monitor(task="binary", windows=["1m"])
    monitor.observe(HIT, now=NOW)
    monitor.advance(NOW + 100)
    monitor.observe(HIT, now=NOW)
    (snapshot,) = monitor.snapshots(now=NOW)
    assert (snapshot["time"], snapshot["windows"]["1m"]["n"]) == (NOW + 100, 1)


def test_a_quiet_models_windows_empty_while_another_is_busy():
    monitor = Monitor(task="binary", windows=["1m", "10"])
    monitor.observe(HIT, now=NOW)
    monitor.observe({**HIT, "model": "busy"}, now=NOW + 100)
    assert sorted(monitor.models) == ["busy", "default"]
    assert sizes(monitor, NOW) == {"1m": 0, "10": 1}


@pytest.mark.parametrize(
    "name", ["", "0", "-5", "1.5", "0s", "-1h", "5x", "h", "nans", "infs", "all:settled", "1h:x"]
)
def test_a_bad_window_name_is_refused(name):
    with pytest.raises(ValueError, match="window"):
        Monitor(task="binary", windows=[name])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"task": "ranking"}, "task"),
        ({"task": "binary", "windows": []}, "window"),
        ({"task": "binary", "windows": "15"}, "window"),
        ({"task": "binary", "classes": ["a"]}, "classes"),
        ({"task": "regression", "classes": ["a", "b"]}, "classes"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, named):
    with pytest.raises(ValueError, match=named):
        Monitor(**settings)


def test_a_segment_that_is_read_every_second_reads_as_one_that_never_was():
    """Its next span is merged ahead of time, and must take late rows and corrections meanwhile."""
    rng = random.Random(0)
    settings = {"windows": ["10m", "10m:settled"], "segments": ["tag"], "settle_after": 25}
    watched, unwatched = Monitor("binary", **settings), Monitor("binary", **settings)
    for second in range(590, 700):
        now = NOW + second
        events = [
            {"id": second, "y_score": rng.random(), "ts": now - rng.choice([0, 0, 15, 590])},
            {"id": second - rng.randrange(20), "y_true": rng.randrange(2)},
        ]
        for monitor in watched, unwatched:
            send(monitor, [event | {"tags": {"tag": "a"}} for event in events], now, "observe_many")
            monitor.advance(now)
        fresh = copy.deepcopy(unwatched)
        assert watched.snapshots(now)[0]["segments"] == fresh.snapshots(now)[0]["segments"]
