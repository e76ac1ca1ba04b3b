"""The label join, one rule at a time."""

import random
import uuid

import numpy as np
import pandas as pd
import pytest

from streameval import Monitor
from streameval.monitor import Event, IdBudget
from tests.monitor.join.support import Story
from tests.routes import NOW


def everywhere(value):
    return dict.fromkeys(["10", "1m", "1m:settled", "all"], value)


def test_either_half_may_come_first():
    story = Story().predict("a").label("a").label("b").predict("b").at(1)
    assert story.each("tp") == everywhere(2)
    assert story.counted() == {}


def test_a_prediction_is_pending_until_its_label_comes():
    story = Story().predict("a")
    assert story.each("n") == everywhere(0)
    assert story.each("pending") == {"1m": 1, "1m:settled": 0, "all": 1}
    assert story.counted() == {"pending": 1}


def test_a_label_alone_makes_no_model():
    assert Story().label("a", model="v1").monitor.snapshots(NOW) == []


def test_one_label_scores_every_model_even_one_that_predicts_after_it():
    story = Story().predict("a", model="v1").predict("a", 0.1, model="v2")
    story.label("a", model="v1").predict("a", model="v3")
    assert [story.each("recall", model)["all"] for model in ("v1", "v2", "v3")] == [1, 0, 1]


def test_the_label_of_a_complete_event_scores_other_models_too():
    story = Story().predict("a", model="v1").predict("a", model="v2", y_true=1)
    assert story.each("tp", "v1")["all"] == story.each("tp", "v2")["all"] == 1


def test_a_row_takes_its_time_weight_and_tags_from_the_prediction():
    story = Story(segments=["country"]).predict("a", weight=3, tags={"country": "FR"})
    story.at(100).label("a", weight=5, tags={"country": "DE"})
    assert story.each("tp", country="FR") == {"10": 3, "1m": 0, "1m:settled": 0, "all": 3}
    assert list(story.snapshot()["segments"]["country"]) == ["FR"]


def test_a_count_window_is_in_the_order_of_scoring():
    story = Story(["1"]).predict("first", 0.9).predict("second", 0.1)
    assert story.label("second").label("first").each("recall") == {"1": 1}


@pytest.mark.parametrize("id", [17, -17, 0, 2**53 + 1, -(2**63), 2**64, uuid.UUID(int=17)])
def test_an_id_is_the_same_as_its_text(id):
    assert Story().predict(id).label(str(id)).each("n")["all"] == 1


@pytest.mark.parametrize("ids", [[17, -5], [2**53 + 1, 2**53 + 2], [-(2**63), 2**63 - 1]])
def test_ids_in_an_array_are_the_same_as_their_text(ids):
    story = Story()
    story.monitor.observe_columns(Event(id=np.array(ids), y_score=np.ones(2)), 2, NOW)
    assert story.label(str(ids[0])).label(str(ids[1])).each("n")["all"] == 2


def test_ids_that_only_look_alike_are_different():
    story = Story()
    ids = ["17", "017", "17.0", "17 ", "17\0", "a", "A", *("x" * n for n in range(1, 257))]
    for id in ids:
        story.predict(id)
    assert story.counted() == {"pending": len(ids)}


def test_a_repeat_is_a_duplicate_and_changes_no_number():
    story = Story().predict("a").predict("a").label("a").label("a").predict("a", y_true=1).at(1)
    assert story.each("n") == everywhere(1)
    assert story.counted() == {"duplicates": 3}


def test_a_repeat_may_have_a_new_time_and_tags():
    story = Story(segments=["country"]).predict("a").at(5).predict("a", tags={"country": "FR"})
    assert story.counted() == {"pending": 1, "duplicates": 1}
    assert story.snapshot()["segments"] == {"country": {}}


def test_a_repeat_may_list_its_classes_in_another_order():
    story = Story(task="multiclass").predict("a", {"x": 0.2, "y": 0.8})
    assert story.predict("a", {"y": 0.8, "x": 0.2}).counted() == {"pending": 1, "duplicates": 1}


def test_complete_events_without_an_id_are_never_duplicates():
    assert Story().send(y_true=1, y_score=0.9).send(y_true=1, y_score=0.9).each("n")["all"] == 2


@pytest.mark.parametrize("change", [{"y_score": 0.8}, {"y_pred": 0}, {"weight": 2}])
def test_a_reused_id_is_refused_whole(change):
    story = Story().predict("a")
    with pytest.raises(ValueError, match=r"id is 'a'.*must not be reused") as refusal:
        story.predict("a", y_true=1, **change)
    assert refusal.value.reason == "id_conflict"
    assert story.counted() == {"pending": 1}


def test_an_id_is_free_again_after_its_timeout():
    story = Story(label_timeout=10).predict("a", 0.9, y_true=1)
    assert story.at(10).predict("a", 0.1, y_true=0).each("n")["all"] == 2


@pytest.mark.parametrize(("ts", "standing"), [(4, "tp"), (5, "fp"), (6, "fp")])
def test_of_two_labels_the_later_stands_in_every_window_and_segment(ts, standing):
    story = Story(segments=["country"]).predict("a", tags={"country": "FR"})
    story.at(10).label("a", 1, ts=5).at(11).snapshot()
    story.label("a", 0, ts=ts)
    assert story.each(standing) == story.each(standing, country="FR") == everywhere(1)
    assert story.each("n") == everywhere(1)
    assert story.counted() == {"superseded" if ts < 5 else "corrected": 1}


@pytest.mark.parametrize("times", [({}, {"ts": -99}), ({"ts": 99}, {}), ({}, {})])
def test_unless_both_labels_have_a_time_the_later_arrival_stands(times):
    story = Story().predict("a").label("a", 1, **times[0]).label("a", 0, **times[1])
    assert (story.each("fp")["all"], story.counted()) == (1, {"corrected": 1})


def test_a_label_that_was_sent_twice_has_the_later_of_its_times():
    story = Story().at(10).predict("a").label("a", 1, ts=1).label("a", 1, ts=3).label("a", 0, ts=2)
    assert story.each("tp")["all"] == 1


def test_a_correction_leaves_alone_the_windows_that_its_row_has_left():
    story = Story(["1", "1m", "all"]).predict("old", y_true=1).at(60).predict("new", y_true=1)
    assert story.label("old", 0).each("precision") == {"1": 1, "1m": 1, "all": 0.5}


def test_a_corrected_class_leaves_no_trace():
    story = Story(task="multiclass").send(id="a", y_pred="cat", y_true="dgo").label("a", "cat")
    assert story.at(1).each("confusion") == everywhere({"classes": ["cat"], "counts": [[1]]})


def test_an_id_times_out_from_its_first_arrival_whatever_its_times_say():
    story = Story(label_timeout=10).predict("a", ts=-30).at(9).predict("a", model="v2")
    assert story.at(9.75).counted() == {"pending": 2}
    assert story.at(10).counted() == {"expired": 2}
    assert story.each("expired") == {"1m": 1, "1m:settled": 1, "all": 1}


def test_a_label_whose_prediction_has_expired_is_unmatched():
    story = Story(label_timeout=10).predict("a").at(10).label("a").at(20)
    assert story.counted() == {"expired": 1, "unmatched_labels": 1, "orphan_labels": 1}
    assert story.each("n") == everywhere(0)


def test_time_spent_down_is_not_time_spent_waiting():
    story = Story(label_timeout=10, settle_after=5).predict("a").predict("b").at(4)
    story.monitor.resume(NOW + 1004)
    assert story.at(1004).label("a").at(1009.75).counted() == {"pending": 1}
    assert story.at(1010).counted() == {"expired": 1}


def test_a_label_is_an_orphan_after_settle_after_and_can_still_be_scored():
    story = Story(settle_after=10).label("a")
    assert story.at(9.75).counted() == {}
    assert story.at(10).predict("a").counted() == {"orphan_labels": 1}
    assert story.each("n")["all"] == 1


EVICTED_YOUNG = {"evicted": 1, "evicted_unsettled": 1}


def test_an_id_that_is_evicted_after_settle_after_had_settled():
    story = Story(settle_after=10, max_ids=1).predict("a").at(10).predict("b")
    assert story.counted() == {"evicted": 1, "pending": 1}


def test_past_max_ids_the_oldest_is_forgotten_if_scored_and_evicted_if_waiting():
    story = Story(max_ids=2).predict("scored", y_true=1).predict("waiting").predict("c")
    assert story.counted() == {"forgotten": 1, "pending": 2}
    assert story.predict("d").counted() == {"forgotten": 1, "pending": 2} | EVICTED_YOUNG
    assert [story.each(name)["all"] for name in ("n", "pending", "expired")] == [1, 2, 1]


def test_streams_that_share_max_ids_give_up_the_oldest_id_among_them():
    budget = IdBudget(2)
    quiet, busy = (Story(stream=name, max_ids=budget) for name in ("quiet", "busy"))
    quiet.predict("a")
    busy.at(1).predict("a").predict("b")
    assert (quiet.counted(), busy.counted()) == (EVICTED_YOUNG, {"pending": 2})


def test_ids_that_timed_out_in_an_unread_stream_make_room_first():
    budget = IdBudget(2)
    patient = Story(stream="patient", max_ids=budget).predict("a")
    hasty = Story(stream="hasty", max_ids=budget, label_timeout=5).at(1).predict("a")
    patient.at(6).predict("b")
    assert (patient.counted(), hasty.counted()) == ({"pending": 2}, {"expired": 1})


def settled_end(story):
    return story.each("end")["1m:settled"] - NOW


def test_a_settled_window_ends_at_the_boundary_before_the_oldest_waiting_prediction():
    story = Story().at(3.5).predict("a").at(7.5).predict("b").at(20.5)
    assert (settled_end(story), story.each("start")["1m:settled"]) == (3, NOW + 3 - 60)
    assert settled_end(story.label("a")) == 7
    assert settled_end(story.label("b")) == 20


def test_a_label_that_never_comes_holds_the_end_only_for_settle_after():
    story = Story(settle_after=10).predict("a")
    assert settled_end(story.at(9.75)) == 0
    assert settled_end(story.at(10)) == 10
    assert story.each("pending")["1m:settled"] == 1


def test_the_settled_end_never_moves_back():
    assert settled_end(Story().at(30).predict("a", ts=5).at(40)) == 30


def test_a_stopped_clock_holds_the_end_no_further_back_than_a_period_and_twice_settle_after():
    story = Story(settle_after=10)
    for second in range(0, 121, 5):
        story.at(second).predict(second, ts=0)
    assert settled_end(story) == 120 - 60 - 2 * 10
    assert settled_end(story.at(145).predict("last", ts=0)) == 145


def test_a_long_stop_does_not_settle_rows_whose_labels_may_still_come():
    story = Story(settle_after=10).predict("a")
    story.monitor.resume(NOW + 1000)
    assert settled_end(story.at(1009)) == 0


def test_a_late_label_still_counts():
    story = Story(settle_after=10).predict("a").predict("b").at(9.75).label("a").at(10).label("b")
    assert story.each("n") == everywhere(2)
    assert story.counted() == {"late_labels": 1}


def test_slow_positives_bias_the_last_hour_but_not_the_settled_one():
    rng, events = random.Random(0), []
    for id, second in enumerate(range(0, 4 * 3600, 12)):
        positive = id % 5 < 3
        delay = rng.uniform(1200, 3000) if positive else rng.uniform(1, 60)
        events += [(second, {"id": id, "y_pred": 1})]
        events += [(second + delay, {"id": id, "y_true": positive})]
    monitor = Monitor(task="binary")
    for second, event in sorted(events, key=lambda pair: pair[0]):
        if second < 3 * 3600:
            monitor.observe(event, NOW + second)
    windows = monitor.snapshot("default", NOW + 3 * 3600)["windows"]
    assert windows["1h"]["metrics"]["precision"] < 0.45
    assert windows["1h"]["pending"] > 50
    assert windows["1h:settled"]["metrics"]["precision"] == 3 / 5
    assert (windows["1h:settled"]["n"], windows["1h:settled"]["pending"]) == (300, 0)


def test_a_default_label_needs_a_timeout():
    with pytest.raises(ValueError, match="label_timeout"):
        Story(default_label=0)


def test_with_a_default_label_clicks_wait_to_be_scored_with_the_silence():
    story = Story(default_label=0, label_timeout=10).predict("clicked").predict("ignored")
    assert story.at(1).label("clicked").at(9.75).each("n") == everywhere(0)
    assert story.each("end") == {"1m": NOW, "1m:settled": NOW}
    assert story.at(10).each("precision") == everywhere(0.5)
    assert story.counted() == {"defaulted": 1}


def test_with_a_default_label_a_thinned_prediction_is_not_scored():
    story = Story(default_label=0, label_timeout=10, max_ids=1).predict("a").predict("b")
    assert story.counted() == {"pending": 1} | EVICTED_YOUNG
    assert story.at(10).each("n")["all"] == story.each("expired")["all"] == 1


def segment_sizes(story):
    segments = story.snapshot()["segments"]["tag"]
    return {value: windows["all"]["n"] for value, windows in segments.items()}


def tagged(values, **settings):
    story = Story(segments=["tag"], **settings)
    for value in values:
        story.send(y_true=1, y_pred=1, tags={"tag": value})
    return story


def test_a_row_without_the_tag_is_in_no_segment():
    story = tagged([None, "", float("nan")]).send(y_true=1, y_pred=1, tags={"other": "x"})
    assert (story.each("n")["all"], segment_sizes(story)) == (4, {})


def test_segments_are_named_as_text():
    assert segment_sizes(tagged([7, 7.0, "7", True, "true"])) == {"7": 3, "true": 2}


@pytest.mark.parametrize(
    "values",
    [[True, False], [7, 8], [7.0, 0.5], ["FR", ""]],
)
def test_a_tag_names_the_same_segments_in_an_array(values):
    story = Story(segments=["tag"])
    columns = Event(y_true=[1, 1], y_pred=[1, 1], tags={"tag": np.array(values)})
    story.monitor.observe_columns(columns, 2, NOW)
    assert segment_sizes(story) == segment_sizes(tagged(values))


def test_values_past_max_segments_are_pooled():
    story = tagged("abcdab", max_segments=2)
    assert segment_sizes(story) == {"a": 2, "b": 2, "__other__": 2}


def test_a_model_past_max_models_is_refused_with_its_label():
    story = Story(max_models=1).predict("a", model="v1")
    with pytest.raises(ValueError, match=r"max_models.*streameval retire"):
        story.predict("a", model="v2", y_true=1)
    assert story.counted() == {"pending": 1}


def test_a_label_that_comes_again_from_a_fast_clock_does_not_undo_its_correction():
    story = Story().predict("a").at(1).label("a", 0, ts=10).at(2).label("a", 1, ts=11)
    assert story.at(30).label("a", 0, ts=10).each("accuracy")["all"] == 1
    assert story.label("a", 1, ts=200).label("a", 0).each("accuracy")["all"] == 0


def test_a_bad_tag_is_named_and_a_pandas_null_is_no_tag():
    story = Story(segments=["country"])
    with pytest.raises(ValueError, match="the tag 'basket' in tags is a list"):
        story.predict("a", tags={"country": "FR", "basket": ["x"]})
    assert story.predict("a", tags={"country": pd.NA}).snapshot()["segments"] == {"country": {}}
