"""Junk in a stream takes nothing from the classes and segments that are real."""

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import OTHER, Event
from tests.monitor.join.support import ROUTES, Story, parts_of
from tests.monitor.late_labels import DAY, HOUR
from tests.routes import NOW

each_route = pytest.mark.parametrize("send", ROUTES)


def codes(part):
    return [finding["code"] for finding in part["findings"]]


@each_route
def test_labels_that_match_no_prediction_take_no_class(send):
    story = Story(["all"], task="multiclass")
    assert not send(story.monitor, [{"id": x, "y_true": f"junk {x}"} for x in range(1500)], NOW)
    assert not send(story.monitor, [{"y_true": "cat", "y_pred": "dog"}], NOW)
    assert story.windows()["all"]["confusion"]["classes"] == ["cat", "dog"]


@each_route
def test_a_wrong_answer_always_counts_and_a_new_label_still_gets_its_class(send):
    story = Story(["100", "1h", "all"], task="multiclass")
    events = [{"id": x, "y_true": "cat", "y_pred": f"text {x}"} for x in range(1200)]
    events += [{"id": -x, "y_true": "owl", "y_pred": "owl"} for x in range(1, 301)]
    assert not send(story.monitor, events, NOW)
    assert story.each("accuracy") == {"100": 1, "1h": 0.2, "all": 0.2}
    story = Story(["100", "1h", "all"], task="multiclass").load(story)
    story.label(1199, "text 1199").label(0, "text 0")
    assert story.each("n")["all"] == 1500
    assert story.each("accuracy")["all"] in (301 / 1500, 302 / 1500)


def test_endless_free_text_is_counted_in_bounded_memory():
    monitor, count = Monitor("multiclass", windows=["all"], max_ids=1000), 30_000
    for turn in range(5):
        ids = np.arange(count) + turn * count
        events = Event(id=ids, y_true=["cat"] * count, y_pred=[f"text {x}" for x in ids])
        assert not monitor.observe_columns(events, count, NOW + turn * 2 * HOUR)
    monitor.observe({"y_true": "owl", "y_pred": "owl"}, NOW + DAY)
    window = Monitor.restore(parts_of(monitor)).read("default").windows["all"]
    assert (window.n, window.metrics["accuracy"]) == (5 * count + 1, 1 / (5 * count + 1))


def test_one_stray_class_is_named():
    story, labels = Story(["all"], task="multiclass"), np.array(["a", "b", "c"] * 1000)
    story.monitor.observe_columns(Event(y_true=labels, y_pred=labels), len(labels), NOW)
    assert codes(story.windows()["all"]) == []
    [finding] = story.send(y_true="a", y_pred="A").windows()["all"]["findings"]
    assert finding["code"] == "stray_class"
    assert finding["text"].startswith("'A' came")


def test_idle_values_give_their_segments_to_new_ones():
    story = Story(["1h", "all"], segments=["city"])
    for junk in range(100):
        story.predict(junk, tags={"city": f"junk {junk}"})

    def play(days):
        for hour in range(24 * days):
            story.now += HOUR
            story.send(y_true=1, y_score=0.9, tags={"city": ["Oslo", "Rome"][hour % 2]})
        return story.snapshot()

    assert codes(play(1)) == ["segments_pooled"]
    snapshot = play(5)
    assert snapshot["segments"]["city"].keys() == {"Oslo", "Rome", OTHER}
    assert codes(snapshot) == []
    story.label(7)
    segments = story.snapshot()["segments"]["city"].values()
    assert sum(each["all"]["n"] for each in segments) == 6 * 24 + 1
    assert sum(each["all"]["pending"] for each in segments) == 99
    assert sum(each["n"] for each in story.monitor.periods(segment="city")) == 6 * 24 + 1


def test_a_quiet_value_keeps_its_segment_while_there_is_room():
    story = Story(["all"], segments=["city"]).send(y_true=1, y_score=0.9, tags={"city": "Oslo"})
    for day in range(1, 40):
        story.at(day * DAY).send(y_true=1, y_score=0.9, tags={"city": "Rome"})
    assert story.each("n", city="Oslo") == {"all": 1}
