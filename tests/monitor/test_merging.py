"""Monitors that saw other ids add up to the monitor that saw them all."""

import pickle
import random

import pytest

from streameval import Monitor
from streameval.monitor import IdBudget
from tests.monitor.join.support import Story, as_batch, assert_same, parts_of
from tests.monitor.join.traffic import Traffic
from tests.routes import NOW

SETTINGS = {"windows": ["30s", "1m", "all"], "segments": ["country", "size"], "champion": "v2"}


def comparable(monitor, now):
    """The width of a verdict's interval depends on the order of its rows."""
    snapshots = sorted(monitor.snapshots(now), key=lambda each: each["model"])
    for comparison in filter(None, (each["comparison"] for each in snapshots)):
        del comparison["interval"], comparison["verdict"], comparison["late"]
    return [each | {"findings": None} for each in snapshots]


@pytest.mark.parametrize("seed", range(3))
def test_parts_add_up_and_their_ids_go_on_joining(task, seed):
    rng = random.Random(seed)
    traffic = Traffic(rng, task)
    whole, *parts = (Monitor(task, settle_after=5, label_timeout=50, **SETTINGS) for _ in range(4))
    for now in range(int(NOW), int(NOW) + 80):
        events = traffic.batch(6, now)
        as_batch(whole, events, now)
        for at, part in enumerate(parts):
            as_batch(part, [each for each in events if int(each.get("id", 0)) % 3 == at], now)
    merged, before = parts[0], parts_of(parts[1])
    for part in parts[1:]:
        merged.merge(part)
    assert parts_of(parts[1]) == before
    assert merged.counters == whole.counters
    merged = pickle.loads(pickle.dumps(merged))
    for later in (now + 1, now + 2):
        events = traffic.batch(30, later)
        assert as_batch(merged, events, later) == as_batch(whole, events, later)
    for later in (now + 10, now + 100):
        assert_same(comparable(merged, later), comparable(whole, later))


def test_a_settled_window_ends_at_the_later_of_the_two():
    ours = Story(["1m:settled"]).predict("waits").predict("a", y_true=1).at(30)
    ours.monitor.merge(Story(["1m:settled"]).predict("b", y_true=1).at(30).monitor)
    window = ours.windows()["1m:settled"]
    assert (window["end"], window["n"], window["pending"]) == (NOW + 30, 2, 1)


def test_the_ids_that_it_takes_count_against_its_limit():
    ours = Story(["all"], max_ids=IdBudget(2)).predict("a", y_true=1)
    ours.monitor.merge(Story(["all"]).predict("b", y_true=1).monitor)
    assert ours.predict("c").counted() == {"forgotten": 1, "pending": 1}


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ({"windows": ["10"]}, {"windows": ["10"]}, "no order"),
        ({}, {"threshold": 0.7}, "threshold is 0.5 here and 0.7 there"),
        ({"max_models": 1}, {"max_models": 1}, "over 1 models"),
        ({}, {}, "the same id"),
    ],
)
def test_what_cannot_merge_is_refused_and_changes_nothing(ours, theirs, words):
    monitor = Story(**{"windows": ["all"]} | ours).predict("a").monitor
    before = parts_of(monitor)
    with pytest.raises(ValueError, match=words):
        monitor.merge(Story(**{"windows": ["all"]} | theirs).predict("a", model="v2").monitor)
    assert parts_of(monitor) == before


def test_reading_moves_neither_time_nor_alerts():
    rule = {"name": "poor", "metric": "accuracy", "below": 0.9, "window": "1m", "min_rows": 1}
    story = Story(alerts=[rule])
    for id in range(50):
        story.predict(id, y_true=0)
    monitor, before = story.monitor, parts_of(story.monitor)
    [alert] = monitor.read("default").alerts
    assert (alert.state, alert.value, parts_of(monitor)) == ("no_data", 0, before)
    monitor.review("default")
    assert [each.state for each in monitor.read("default").alerts] == ["firing"]
