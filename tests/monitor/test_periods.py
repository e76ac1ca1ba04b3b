"""Metrics by the hour, day, week and month of the prediction."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.join.support import Story, parts_of
from tests.monitor.late_labels import DAY, HOUR, MONDAY
from tests.routes import NOW

ZONE = "America/New_York"
START = pd.Timestamp("2027-02-25", tz=ZONE).timestamp()  # The clocks go forward on 14 March.
DAYS = 24
TAGS = {"tag": "a"}


@pytest.fixture(scope="module")
def played():
    """A monitor that was sent late, corrected and retracted labels, and the rows as they stand."""
    rng, count = np.random.default_rng(0), 6000
    rows = pd.DataFrame(
        {
            "ts": np.sort(START + rng.uniform(0, DAYS * DAY, count)),
            "y_score": rng.integers(1, 100, count) / 100,
            "country": rng.choice(["FR", "US"], count),
        }
    )
    first = rng.random(count) < rows.y_score
    fate = rng.choice(["kept", "corrected", "retracted", "none"], count, p=[0.7, 0.1, 0.1, 0.1])
    labelled = rows.ts + rng.exponential(DAY, count)
    changed = labelled + rng.exponential(3 * DAY, count)
    monitor = Monitor("binary", segments=["country"], timezone=ZONE)
    for now in START + HOUR * np.arange(1, 24 * 70):
        due = [np.flatnonzero((now - HOUR <= x) & (x < now)) for x in (rows.ts, labelled, changed)]
        new, label, change = due[0], due[1][fate[due[1]] != "none"], due[2]
        fix, drop = (change[fate[change] == each] for each in ("corrected", "retracted"))
        own = rows.iloc[new]
        for events in (
            Event(id=new, ts=own.ts, y_score=own.y_score, tags={"country": own.country}),
            Event(id=label, y_true=first.values[label]),
            Event(id=fix, y_true=~first.values[fix]),
            Event(id=drop, retract=True),
        ):
            assert not (len(events.id) and monitor.observe_columns(events, len(events.id), now))
        if now == START + 12 * DAY:
            monitor = Monitor.restore(parts_of(monitor))
    rows["y_true"] = (first ^ (fate == "corrected")).where(np.isin(fate, ["kept", "corrected"]))
    return monitor, rows


@pytest.mark.parametrize("segment", [None, "country"])
@pytest.mark.parametrize(("every", "unit"), [("1d", "D"), ("1w", "W-SUN"), ("1mo", "M")])
def test_they_equal_a_batch_computation(played, every, unit, segment):
    monitor, rows = played
    local = pd.to_datetime(rows.ts, unit="s", utc=True).dt.tz_convert(ZONE).dt.tz_localize(None)
    groups = rows.groupby([local.dt.to_period(unit), rows[segment] if segment else rows.ts * 0])
    found = {
        (each["start"], each["end"], each["segment"] and each["segment"][segment]): each
        for each in monitor.periods(every, segment=segment)
    }
    assert len(found) == len(groups)
    for (period, value), group in groups:
        bounds = (x.start_time.tz_localize(ZONE).timestamp() for x in (period, period + 1))
        got, scored = found[*bounds, value or None], group.dropna()
        truth = scored.y_true.astype(bool)
        assert (got["n"], got["pending"]) == (len(scored), len(group) - len(scored))
        expected = {
            "accuracy": accuracy_score(truth, scored.y_score >= 0.5),
            "auc": roc_auc_score(truth, scored.y_score),
            "log_loss": log_loss(truth, scored.y_score),
        }
        assert {name: got["metrics"][name] for name in expected} == pytest.approx(expected, 1e-12)


def test_the_day_that_the_clocks_go_forward_has_23_hours(played):
    lengths = [each["end"] - each["start"] for each in played[0].periods()]
    assert lengths == [DAY] * 17 + [23 * HOUR] + [DAY] * (len(lengths) - 18)


def test_since_and_until_keep_the_periods_that_overlap(played):
    found = played[0].periods(since=START + 1.5 * DAY, until=START + 3 * DAY)
    assert [each["start"] for each in found] == [START + DAY, START + 2 * DAY]


def test_hours_are_kept_for_14_days_and_days_for_400():
    story = Story(["all"]).send(y_true=1, y_score=0.9)
    kept = [
        [len(story.at(days * DAY).monitor.periods(every)) for every in ("1h", "1d")]
        for days in (13, 16, 399, 402)
    ]
    assert kept == [[1, 1], [0, 1], [0, 1], [0, 0]]


def test_a_month_whose_first_days_have_gone_starts_with_those_that_are_left():
    story = Story(["all"])
    for day in range(430):
        story.at(day * DAY).send(y_true=1, y_score=0.9)
    first = story.monitor.periods("1mo")[0]
    assert first["end"] - first["start"] == first["n"] * DAY


def test_a_period_is_settled_once_it_is_over_and_no_label_is_expected():
    story = Story(["all"], settle_after="2h").send(y_true=1, y_score=0.9).predict("a").predict("b")

    def state():
        [period] = story.monitor.periods("1h")
        return period["n"], period["pending"], period["settled"]

    assert state() == (1, 2, False)
    story.at(1.5 * HOUR).label("a")
    assert state() == (2, 1, False)
    story.at(2 * HOUR)
    assert state() == (2, 1, True)
    story.at(30 * DAY).label("b")
    assert [(x["n"], x["pending"]) for x in story.monitor.periods()] == [(3, 0)]


def test_a_new_zone_cuts_the_days_from_the_next_one():
    monitor = Monitor("regression")
    monitor.observe({"y_true": 1, "y_pred": 1}, MONDAY + HOUR)
    moved = Monitor("regression", timezone="Asia/Tokyo")
    moved.load(parts_of(monitor))
    for hour in range(2, 72):
        moved.observe({"y_true": 1, "y_pred": 1}, MONDAY + hour * HOUR)
    days = [((x["start"] - MONDAY) / HOUR, x["n"]) for x in moved.periods()]
    assert days == [(0, 23), (24, 15), (39, 24), (63, 9)]


@pytest.mark.parametrize(("classes", "ranked"), [(20, True), (21, False)])
def test_past_20_classes_they_and_segments_time_windows_have_no_auc(classes, ranked):
    story = Story(["1h", "all"], task="multiclass", segments=["tag"])
    for label in range(classes):
        story.send(y_true=label, y_score={label: 0.75, label - 1 if label else 1: 0.25}, tags=TAGS)
    [period] = story.monitor.periods()
    assert period["metrics"]["log_loss"] == pytest.approx(-np.log(0.75))
    assert period["metrics"]["auc_macro"] == (1 if ranked else None)
    assert story.each("auc_macro") == {"1h": 1, "all": 1}
    assert story.each("auc_macro", tag="a") == {"1h": 1 if ranked else None, "all": 1}
    assert not story.windows(tag="a")["1h"]["findings"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"every": "2d"}, "1h, 1d, 1w, 1mo"),
        ({"every": "1h", "segment": "tag"}, "one of 1d"),
        ({"segment": "city"}, "segments"),
        ({"since": "soon"}, "since"),
    ],
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        Monitor("binary", segments=["tag"]).periods(**arguments)


def test_a_backfill_counts_in_its_period_and_displaces_no_newer_row():
    story = Story(["2", "1h", "all"])
    for _ in range(2):
        story.send(y_true=1, y_score=0.1)
    for _ in range(5):
        story.send(y_true=1, y_score=0.9, ts=-30 * DAY)
    assert story.each("recall") == {"2": 0, "1h": 0, "all": 5 / 7}
    assert [(x["start"] < NOW - DAY, x["n"]) for x in story.monitor.periods()] == [(1, 5), (0, 2)]
    assert story.counted() == {"backfilled": 5}
    assert [finding["code"] for finding in story.snapshot()["findings"]] == ["backfilled"]
