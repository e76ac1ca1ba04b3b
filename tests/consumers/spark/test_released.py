"""What a release stored on Spark still opens."""

import json
import tarfile

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from streameval.consumers.spark import roll_up
from streameval.consumers.spark.totals import QueryTotals
from tests.oracle import expected_summary
from tests.released import make_spark as made
from tests.rows import close_to

from .test_live import caught_up, counted


@pytest.fixture(params=sorted(made.FOLDER.glob("*.tar.gz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    for log in (tmp_path / "checkpoint/sources").glob("*/[0-9]*"):
        log.write_text(log.read_text().replace("file://", tmp_path.as_uri()))
    return tmp_path


def assert_windows_read_as(found, expected):
    assert found.keys() == expected.keys()
    for name, window in expected.items():
        for key in ("n", "pending", "expired", "start", "end", "confusion"):
            assert found[name].get(key) == window.get(key)
        assert window["metrics"].items() <= found[name]["metrics"].items()


def test_every_window_counter_and_reason_reads_as_it_did(stored):
    status, snapshots = json.loads((stored / "expected.json").read_text())
    totals = QueryTotals.from_bytes((stored / "checkpoint/streameval/0").read_bytes())
    assert totals.status() == status
    found = {each["model"]: each for each in totals.snapshots(snapshots[0]["time"])}
    assert found.keys() == {"v1", "v2"}
    for expected in snapshots:
        ours = found[expected["model"]]
        assert expected["counters"].items() <= ours["counters"].items()
        assert_windows_read_as(ours["windows"], expected["windows"])
        for site in "ab":
            assert_windows_read_as(*(each["segments"]["site"][site] for each in (ours, expected)))


@pytest.mark.usefixtures("no_idle_batches")
def test_the_ids_that_waited_in_a_checkpoint_are_joined_and_its_repeats_known(spark, stored):
    then = json.loads((stored / "expected.json").read_text())[0]["batch_time"]
    said, known = made.predictions([0, *range(50, 60)], then - 86400), made.labels(range(29, 50))
    with made.start(spark, stored, "second.json", predictions=said, labels=known) as live:
        found = caught_up(live)
    for power, model in enumerate(["v1", "v2"], 1):
        rows = [
            {"y_true": label, "y_score": score**power, "weight": 1 + at % 3}
            for at, (label, score) in enumerate(zip(made.LABELS, made.SCORES, strict=True))
        ]
        whole, site = found[model]["windows"], found[model]["segments"]["site"]["a"]
        for windows, own in ((whole, rows), (site, rows[::2])):
            assert (windows["all"]["n"], windows["all"]["pending"]) == (len(own), 0)
            assert windows["all"]["metrics"] == close_to(expected_summary("binary", own), 1e-9)
        assert counted(found[model]) == {"predictions": 120, "labels": 60, "duplicates": 4}


def test_results_roll_up_unless_their_weeks_began_on_a_thursday(spark, stored):
    days, weeks = (spark.read.parquet(str(stored / every)) for every in ("1d", "7d"))
    found = roll_up(days, every="1w").select(F.unix_seconds("start"), "n").collect()
    assert dict(found) == {made.MONDAY + at * 604800: n for at, n in enumerate([28, 28, 4])}
    rows = [{"y_true": y, "y_score": p} for y, p in zip(made.LABELS, made.SCORES, strict=True)]
    expected, [whole] = expected_summary("binary", rows), roll_up(weeks).collect()
    assert {name: whole[name] for name in expected} == close_to(expected, 1e-9)
    with pytest.raises(PySparkException, match="straddles two"):
        roll_up(weeks, every="7d").collect()
