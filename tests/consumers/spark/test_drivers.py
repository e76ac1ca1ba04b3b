"""The log that every other driver is given, on Spark."""

from collections import Counter

import pytest

from streameval.accumulators import METRICS
from streameval.consumers.spark import evaluate, monitor, roll_up
from tests.consumers.support import FREE
from tests.consumers.test_drivers import IDS, KINDS, assert_windows_agree, messy, windows_of

from .test_live import Source, caught_up

SCHEMA = (
    "id string, model string, ts long, y_true int, y_score double, weight double, country string,"
    " retract boolean"
)
OF_A_KIND = IDS // KINDS


def test_a_backfill(spark, tmp_path):
    log, source = messy(), Source(spark, tmp_path / "events", SCHEMA)
    source.send(log.events)
    df = spark.read.schema(SCHEMA).json(str(tmp_path / "events")).repartition(3)
    results = evaluate(df, "binary", by=["model", "country"]).cache()
    places = {(row.model, row.country): row for row in results.collect() if row.country}
    places |= {(row.model, None): row for row in roll_up(results, by=["model"]).collect()}
    found = {
        place: {
            "n": row.n,
            "pending": row.unlabelled,
            "metrics": {metric.name: row[metric.name] for metric in METRICS["binary"]},
        }
        for place, row in places.items()
        if row.model
    }
    assert_windows_agree(found, log)

    [whole] = roll_up(results).collect()
    assert whole.reasons == log.reasons
    for name in ("retracted", "unmatched_labels"):
        assert whole[name] == log.counters[name]
    # A table has no order of arrival, so the label with the later time corrects the other,
    # and a retraction from before its label finds nothing to take back.
    assert log.counters["superseded"] == 2 * OF_A_KIND
    for name in ("corrected", "duplicates"):
        assert whole[name] == log.counters[name] + OF_A_KIND


@pytest.mark.usefixtures("no_idle_batches")
def test_a_live_query_in_which_the_first_label_stands(spark, tmp_path):
    log, source = messy(corrections_apply=False), Source(spark, tmp_path / "events", SCHEMA)
    options = {"checkpoint": tmp_path / "checkpoint", "publish": FREE, "trigger": "0.1s"}
    with monitor(source.stream, "binary", segments=["country"], **options) as live:
        for events in log.rounds:
            source.send(events)
            snapshots = caught_up(live).values()
        status = live.status()
    assert_windows_agree(windows_of(snapshots), log)

    expected = Counter(log.counters)
    expected["ignored_corrections"] = expected.pop("corrected") + expected.pop("superseded")
    expected["ignored_retractions"] = 4 * OF_A_KIND
    del expected["unmatched_labels"]  # None has timed out.
    for snapshot in snapshots:
        assert +Counter(snapshot["counters"]) == expected
        codes = {finding["code"] for finding in snapshot["findings"]}
        assert codes >= {"ignored_corrections", "ignored_retractions"}
    assert (status["received"], status["reasons"]) == (len(log.events), log.reasons)
