"""How a monitor reads the fields of an event, by each of its three ways in."""

import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor.events import Event
from tests.routes import MONITORS, NOW, ObserveColumns, ObserveMany
from tests.rows import columns_of, random_rows

HIT = {"y_true": 1, "y_pred": 1}
MOMENT = datetime.fromtimestamp(NOW - 1800, UTC)

every_way = pytest.mark.parametrize("route", MONITORS)

BAD_FIELDS = [
    ("stream", "another"),
    ("stream", 5),
    ("model", ["v1"]),
    ("model", "m" * 257),
    ("model", "é" * 129),
    ("id", "i" * 257),
    ("id", 1.5),
    ("id", [1]),
    ("ts", NOW + 301),
    ("ts", NOW * 1000),
    ("ts", math.nan),
    ("ts", -math.inf),
    ("ts", 10**400),
    ("ts", "yesterday"),
    ("ts", "2999-01-01T00:00:00Z"),
    ("ts", [NOW]),
    ("tags", "FR"),
]
bad_fields = pytest.mark.parametrize(("field", "value"), BAD_FIELDS, ids=lambda v: str(v)[:20])


def hour_size(target, now):
    return target.monitor.snapshot("default", now)["windows"]["1h"]["n"]


@every_way
@bad_fields
def test_a_bad_field_is_refused_and_makes_no_model(field, value, route):
    target = route("binary")
    with pytest.raises(ValueError, match=rf"\b{field}\b"):
        target.add([{**HIT, field: value}])
    assert target.monitor.snapshots(now=NOW) == []


@pytest.mark.parametrize("route", [ObserveMany, ObserveColumns])
@bad_fields
def test_a_bad_field_costs_no_neighbour(field, value, route):
    target = route("binary")
    bad = {**HIT, field: value}
    refusals = target.send([bad, HIT, bad, HIT, HIT, bad])
    assert [refusal.row for refusal in refusals] == [0, 2, 5]
    assert target.read()["n"] == 3


@every_way
def test_a_refused_row_makes_no_model(route):
    target = route("binary")
    with pytest.raises(ValueError, match="y_true"):
        target.add([{"model": "new", "y_true": 5, "y_pred": 1}])
    assert not target.monitor.models


@every_way
def test_null_fields_are_absent(route):
    target = route("binary")
    target.add([{**dict.fromkeys(Event.__struct_fields__), **HIT}])
    assert target.read()["tp"] == 1


def test_unknown_fields_are_ignored_and_the_event_is_left_alone():
    monitor = Monitor(task="binary", windows=["all"])
    event = {**HIT, "features": [1, 2], "now": 0}
    monitor.observe(event, now=NOW)
    assert monitor.snapshot("default", NOW)["windows"]["all"]["n"] == 1
    assert event == {**HIT, "features": [1, 2], "now": 0}


@pytest.mark.parametrize("event", [{}, {"id": 1}, [1, 1], None, "event"])
def test_what_says_nothing_is_refused(event):
    with pytest.raises(ValueError, match=r"event|y_true"):
        Monitor(task="binary").observe(event, now=NOW)


@every_way
def test_names_and_ids_may_fill_their_limits(route):
    target = route("binary", stream="s" * 256)
    names = {"stream": "s" * 256, "model": "é" * 128}
    target.add([{**HIT, **names, "id": "i" * 256}, {**HIT, **names, "id": 17}])
    assert target.read()["n"] == 2


def test_an_event_takes_up_to_32_tags():
    monitor = Monitor(task="binary")
    monitor.observe({**HIT, "tags": {f"tag{i}": "x" for i in range(32)}}, now=NOW)
    with pytest.raises(ValueError, match="tags"):
        monitor.observe({**HIT, "tags": {f"tag{i}": "x" for i in range(33)}}, now=NOW)


def test_the_model_past_the_limit_is_refused_and_the_others_go_on():
    target = ObserveMany("binary")
    refusals = target.send([{**HIT, "model": f"m{i}"} for i in [*range(101), 0]])
    assert [refusal.row for refusal in refusals] == [100]
    assert "max_models" in refusals[0].text
    assert target.monitor.snapshot("m0", NOW)["windows"]["all"]["n"] == 2


@every_way
@pytest.mark.parametrize(
    "ts",
    [
        NOW - 1800,
        int(NOW) - 1800,
        MOMENT,
        MOMENT.isoformat(),
        MOMENT.strftime("%Y-%m-%dT%H:%M:%SZ"),
        MOMENT.strftime("%Y-%m-%dT%H:%M:%S.250"),
        MOMENT.astimezone(timezone(timedelta(hours=-5))).isoformat(),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("far_from_utc")
def test_every_spelling_of_ts(ts, route):
    target = route("binary")
    target.add([{**HIT, "ts": ts}])
    assert (hour_size(target, NOW + 1799), hour_size(target, NOW + 1800)) == (1, 0)


@every_way
@pytest.mark.parametrize("ts", [None, NOW + 1, NOW + 300])
def test_a_ts_that_is_missing_or_a_little_ahead_counts_as_now(ts, route):
    target = route("binary")
    target.add([{**HIT, "ts": ts}])
    assert target.monitor.snapshot("default", NOW)["time"] == NOW
    assert [hour_size(target, NOW + later) for later in (0, 3599, 3600)] == [1, 1, 0]


@every_way
def test_an_event_too_old_for_one_window_counts_in_the_others(route):
    target = route("binary")
    target.add([{**HIT, "ts": NOW - 7200}, {**HIT, "ts": 0}])
    windows = target.monitor.snapshot("default", NOW)["windows"]
    assert {name: w["n"] for name, w in windows.items()} == {"all": 2, "5000": 2, "1h": 0}


@pytest.mark.parametrize("now", [math.nan, math.inf, NOW * 1000])
def test_a_bad_now_does_not_move_the_clock(now):
    target = ObserveMany("binary")
    target.add([HIT])
    with pytest.raises(ValueError, match="now"):
        target.monitor.observe(HIT, now=now)
    with pytest.raises(ValueError, match="now"):
        target.monitor.snapshots(now=now)
    assert hour_size(target, NOW) == 1


def test_the_class_past_a_thousand_is_refused_by_every_window_alike():
    target = ObserveMany("multiclass", last=None)
    refusals = target.send([{"y_true": c, "y_pred": c} for c in [*range(1001), 0]])
    assert [refusal.row for refusal in refusals] == [1000]
    assert target.read()["n"] == 1001


def test_bad_rows_in_arrays_are_refused_alone(task):
    rows = random_rows(task, 3000, weights="whole")
    columns = {name: np.array(column) for name, column in columns_of(rows).items()}
    columns["y_true"] = columns["y_true"].astype(float)
    columns["ts"] = np.full(len(rows), NOW)
    columns["y_true"][[0, 1500]] = np.nan
    columns["weight"][[1, 1500, 2999]] = -1
    columns["ts"][[256, 257]] = NOW * 1000, np.nan
    bad = [0, 1, 256, 257, 1500, 2999]
    target, clean = ObserveColumns(task), ObserveMany(task)
    refusals = target.monitor.observe_columns(Event(**columns), len(rows), NOW)
    assert [refusal.row for refusal in refusals] == bad
    clean.add([row for i, row in enumerate(rows) if i not in bad])
    assert target.read() == clean.read()


def test_one_value_serves_a_whole_column():
    monitor = Monitor(task="binary", stream="fraud", windows=["1m", "all"])
    shared = {"stream": "fraud", "model": "v2", "ts": NOW - 100, "weight": 2}
    assert monitor.observe_columns(Event(y_true=[1, 0], y_pred=[1, 1], **shared), 2, NOW) == []
    windows = monitor.snapshot("v2", NOW)["windows"]
    assert (windows["1m"]["n"], windows["all"]["confusion"]["counts"]) == (0, [[0, 2], [0, 2]])


def test_an_empty_batch_only_moves_the_clock():
    target = ObserveMany("binary")
    target.add([HIT])
    assert target.monitor.observe_columns(Event(y_true=[], y_pred=[]), 0, NOW + 1) == []
    assert target.monitor.observe_many([], NOW + 3600) == []
    assert hour_size(target, NOW) == 0


def test_two_slips_in_calling_a_monitor_are_named():
    monitor = Monitor("binary")
    with pytest.raises(TypeError, match="event 0 is a dict"):
        monitor.observe_many([{"y_true": 1, "y_pred": 1}], NOW)
    with pytest.raises(KeyError, match="'v9' has sent no prediction"):
        monitor.snapshot("v9", NOW)
