"""A large call leaves what its events would have left one at a time."""

import random

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.join.support import ROUTES, assert_same, singly
from tests.monitor.join.traffic import Traffic
from tests.routes import NOW
from tests.rows import CLASSES, columns_of, random_rows, rows_of

WINDOWS = ["7", "100", "1m", "1m:settled", "all"]


@pytest.mark.parametrize("route", ROUTES[1:])
@pytest.mark.parametrize("max_ids", [50, 10_000])
@pytest.mark.slow
def test_mixed_events_with_corrections_and_evictions(task, route, max_ids):
    rng = random.Random(f"{task} {max_ids}")
    traffic = Traffic(rng, task, reach=200)
    # A settled window's end moves between calls, so it may rightly differ.
    windows = [name for name in WINDOWS if "settled" not in name]
    together, apart = (Monitor(task, "s", windows, ["country"], max_ids=max_ids) for _ in range(2))
    for second in range(6):
        events, now = traffic.batch(500, NOW + second), NOW + second
        assert route(together, events, now) == singly(apart, events, now)
        assert_same(together.snapshots(now), apart.snapshots(now))


def test_more_rows_than_are_held_back_at_once(task):
    tags = {
        name: np.arange(3000) % (2 + at % 2) for at, name in enumerate("abcdefghijklmnopqrstuvwx")
    }
    rows = random_rows(task, 3000)
    together, apart = (Monitor(task, windows=["100", "all"], segments=[*tags]) for _ in range(2))
    assert not together.observe_columns(Event(**columns_of(rows), tags=tags), len(rows), NOW)
    for row, own in zip(rows, rows_of(**tags), strict=True):
        apart.observe({**row, "tags": own}, NOW)
    assert together.snapshots(NOW) == apart.snapshots(NOW)


@pytest.mark.parametrize("spoilt", [None, 0, 1, 4999])
@pytest.mark.parametrize("weights", [None, "whole"])
def test_arrays_of_complete_rows_that_share_a_time_and_a_place(task, weights, spoilt):
    columns = {
        k: np.array(v) for k, v in columns_of(random_rows(task, 5000, weights=weights)).items()
    }
    settings = {"windows": WINDOWS, "segments": ["country", "absent"]}
    if task == "multiclass":
        columns["y_score"] = np.array([list(row.values()) for row in columns["y_score"]])
        settings["classes"] = CLASSES
    if spoilt is not None:
        columns["y_true"] = np.where(np.arange(5000) == spoilt, np.nan, columns["y_true"])
    shared = {"model": "v2", "ts": NOW - 5, "tags": {"country": "FR", "other": 1}}
    together, apart = Monitor(task, **settings), Monitor(task, **settings)
    last = {name: column[2] for name, column in columns.items()} | shared | {"id": 1}
    for _ in range(2):
        refusals = together.observe_columns(Event(**columns, **shared), 5000, NOW)
        events = [row | shared for row in rows_of(**columns)]
        assert [each[:2] for each in refusals] == singly(apart, events, NOW)
        assert len(refusals) == (spoilt is not None)
        for monitor in together, apart:
            monitor.observe(last | {"y_true": monitor.counters["labels"] % 2}, NOW)
        assert together.snapshots(NOW) == apart.snapshots(NOW)


def test_a_refused_row_of_an_array_leaves_no_class_behind():
    monitor = Monitor("multiclass")
    y_true, y_pred = np.arange(1000), np.full(1000, 0.5)
    y_pred[0] = 0
    assert len(monitor.observe_columns(Event(y_true=y_true, y_pred=y_pred), 1000, NOW)) == 999
    monitor.observe({"y_true": "cat", "y_pred": "dog"}, NOW)
    assert monitor.snapshots(NOW)[0]["windows"]["all"]["confusion"]["classes"] == [0, "cat", "dog"]
