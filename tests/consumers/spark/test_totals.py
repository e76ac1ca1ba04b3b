import json
import tarfile

import pytest

from streameval import RegressionMetrics, TimeRolling
from streameval.consumers.spark.folding import Problem
from streameval.consumers.spark.snapshots import View
from streameval.consumers.spark.totals import Settings, Totals, step_of
from tests.released.support import ARCHIVES, assert_snapshot_has

PROBLEM = Problem("regression", None, None)
SETTINGS = Settings("s", PROBLEM, ("1m", "all"), (), True, 100.0, 100, 100)
NOWHERE = dict.fromkeys(("model", "tag", "value", "step0", "arrival", "state")) | {"causes": {}}


def one_row(ts):
    rows = RegressionMetrics()
    rows.update(0, ts)
    place = {"model": "m", "step0": step_of(ts, 60)}
    return NOWHERE | place | {"state": rows.to_bytes(), "counts": {"predicted": 1}}


def test_a_window_slides_as_the_engine_s_does_and_old_steps_are_let_go():
    totals, window = Totals(SETTINGS, 0), TimeRolling(RegressionMetrics(), 60)
    for batch in range(200):
        now = 1000 + 0.7 * batch
        totals = totals.plus(batch, [one_row(now)], now)
        window.update(0, now, ts=now)
    assert len(totals.cells) == 61
    view = View(totals)
    for later in (0, 0.9, 30, 58.5, 61):
        window.advance(now + later)
        [snapshot] = view.snapshots(now + later)
        minute, everything = snapshot["windows"].values()
        assert (minute["n"], everything["n"]) == (window.n, 200)
        assert minute["metrics"]["mae"] == (window.mae if window.n else None)


def test_rows_behind_the_watermark_do_not_pass_as_duplicates():
    totals = Totals(SETTINGS, 0)
    for batch, (arrival, rows) in enumerate([(1000, 1), (950, 2), (800, 4)]):
        totals = totals.plus(
            batch, [NOWHERE | {"arrival": arrival, "counts": {"sent": rows}}], 1000
        )
    assert totals.counts == {"received": 7, "duplicates": 3, "dropped_by_watermark": 4}


def test_stored_totals_come_back_whole_or_not_at_all():
    totals = Totals(SETTINGS, 0).plus(0, [one_row(1000)], 1000)
    data = totals.to_bytes()
    assert Totals.from_bytes(data) == totals
    for damaged in (b"", data[:-1], data[:40] + b"\xff" + data[41:]):
        with pytest.raises(ValueError, match="damaged"):
            Totals.from_bytes(damaged)
    with pytest.raises(ValueError, match=r"version 3, .* upgrade"):
        Totals.from_bytes(data[:4] + b"\x03" + data[5:])


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.name)
def test_the_totals_of_each_release_read_as_they_did(path):
    with tarfile.open(path) as archive:
        totals = Totals.from_bytes(archive.extractfile("./spark.totals").read())
        expected = json.load(archive.extractfile("./expected.json"))["spark"]
    assert totals.settings.problem == Problem.of("binary", None, None, False)
    for each in (totals, Totals.from_bytes(totals.plus(1, [], totals.time).to_bytes())):
        assert_snapshot_has(*View(each).snapshots(totals.time), expected)
