import json
import tarfile

import pytest

from streameval import RegressionMetrics, TimeRolling
from streameval.consumers.spark.totals import QueryTotals
from streameval.monitor import Settings
from tests.released.support import ARCHIVES, assert_snapshot_has

SETTINGS = Settings.of(task="regression", windows=["1m", "all"], label_timeout=100)
EMPTY = QueryTotals.empty(SETTINGS, "s", True, 0)
NOWHERE = dict.fromkeys(("model", "tag", "value", "time0", "arrival")) | {"causes": {}}


def one_row(ts):
    rows = RegressionMetrics()
    rows.update(0, ts)
    place = {"model": "m", "time0": ts}
    return NOWHERE | place | {"state": rows.to_bytes(), "counts": {"predicted": 1}}


def test_a_window_slides_as_the_engine_s_does_and_old_steps_are_let_go():
    totals, window, sizes = EMPTY, TimeRolling(RegressionMetrics(), 60), []
    for batch in range(200):
        now = 1000 + 0.7 * batch
        totals = totals.plus(batch, [one_row(now)], now)
        window.update(0, now, ts=now)
        sizes.append(len(totals.parts))
    assert sizes[-1] == sizes[100] == sizes[0] + 59
    for later in (0, 0.9, 30, 58.5, 61):
        window.advance(now + later)
        [snapshot] = totals.snapshots(now + later)
        minute, everything = snapshot["windows"].values()
        assert (minute["n"], everything["n"]) == (window.n, 200)
        assert minute["metrics"]["mae"] == (window.mae if window.n else None)


def test_neither_reading_nor_adding_changes_the_totals_that_there_were():
    first = EMPTY.plus(0, [one_row(1000)], 1000)
    stored = first.to_bytes()
    assert first.snapshots(5000)[0]["windows"]["1m"]["n"] == 0
    second = first.plus(1, [one_row(1001)], 1001)
    assert second.snapshots(1001)[0]["windows"]["1m"]["n"] == 2
    assert (first.to_bytes(), first.snapshots(5000)[0]["windows"]["all"]["n"]) == (stored, 1)


def test_rows_behind_the_watermark_do_not_pass_as_duplicates():
    totals = EMPTY.plus(0, [one_row(1000) | {"counts": {"predicted": 1, "complete": 1}}], 1000)
    for batch, (arrival, rows) in enumerate([(1000, 1), (950, 2), (800, 4)], 1):
        sent = {"arrival": arrival, "counts": {"sent": rows}, "state": None}
        totals = totals.plus(batch, [NOWHERE | sent], 1000)
    counters = totals.snapshots(1000)[0]["counters"]
    assert (counters["duplicates"], counters["dropped_by_watermark"]) == (3, 4)
    assert totals.status()["received"] == 8


def test_stored_totals_come_back_whole_or_not_at_all():
    totals = EMPTY.plus(0, [one_row(1000)], 1000)
    data = totals.to_bytes()
    assert QueryTotals.from_bytes(data) == totals
    for damaged in (b"", data[:-1], data[:40] + b"\xff" + data[41:]):
        with pytest.raises(ValueError, match="damaged"):
            QueryTotals.from_bytes(damaged)
    with pytest.raises(ValueError, match=r"version 3, .* upgrade"):
        QueryTotals.from_bytes(data[:4] + b"\x03" + data[5:])


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.name)
def test_the_totals_of_each_release_read_as_they_did(path):
    with tarfile.open(path) as archive:
        totals = QueryTotals.from_bytes(archive.extractfile("./spark.totals").read())
        expected = json.load(archive.extractfile("./expected.json"))["spark"]
    given = Settings.of(task="binary", windows=["1h", "all"], segments=["site"], label_timeout="7d")
    assert totals.fixed() == QueryTotals.empty(given, "default", False, 0).fixed()
    for each in (totals, QueryTotals.from_bytes(totals.plus(1, [], totals.time).to_bytes())):
        assert_snapshot_has(*each.snapshots(totals.time), expected)
