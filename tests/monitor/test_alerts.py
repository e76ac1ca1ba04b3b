"""When an alert fires, resolves or lacks data, and what a restart does to it."""

import json
from datetime import timedelta

import msgspec
import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event, Forget
from tests.monitor.join.support import Story, parts_of
from tests.routes import NOW

LOW = {"name": "low", "metric": "accuracy", "below": 0.8, "window": "100", "for": "5s"}
QUIET = {"name": "quiet", "silent": "predictions", "for": 10}
# Right answers in 100. Wilson's interval for 70 ends at 0.781, and that for 78 at 0.850.
BAD, DOUBTFUL, GOOD = 70, 78, 82


class Watch(Story):
    """Each second fills a window of 100 rows afresh, and takes a snapshot."""

    def __init__(self, *rules, windows=("100", "2s"), **settings):
        super().__init__(windows, alerts=rules, **settings)

    def fill(self, right, rows=100, **fields):
        labels = np.arange(rows) % 2
        decisions = np.where(np.arange(rows) < right * rows / 100, labels, 1 - labels)
        self.monitor.observe_columns(
            Event(y_true=labels, y_pred=decisions, **fields), rows, self.now
        )
        return self

    def alerts(self, model="default"):
        return self.snapshot(model)["alerts"]

    def states(self, *seconds):
        """The first letter of the state after each second, in which None sends nothing."""
        letters = ""
        for right in seconds:
            self.now += 1
            if right is not None:
                self.fill(right)
            letters += self.alerts()[0]["state"][0]
        return letters

    def changes(self):
        return [change["state"] for change in self.monitor.take_alert_changes()]


def firing(*rules, **settings):
    watch = Watch(*rules or [LOW], **settings)
    assert watch.states(GOOD, *[BAD] * 6)[-1] == "f"
    watch.changes()
    return watch


def test_it_fires_once_the_whole_interval_has_been_past_the_limit_for_long_enough():
    watch = Watch(LOW)
    assert watch.states(GOOD, *[BAD] * 7) == "ooooooff"
    assert watch.changes() == ["firing"]
    assert watch.changes() == []


def test_a_value_past_the_limit_is_not_enough():
    assert Watch(LOW).states(*[DOUBTFUL] * 20) == "o" * 20


@pytest.mark.parametrize("pause", [GOOD, DOUBTFUL])
def test_a_pause_starts_the_wait_again(pause):
    assert Watch(LOW).states(GOOD, *[BAD] * 5, pause, *[BAD] * 6) == "o" * 12 + "f"


def test_it_resolves_once_the_value_has_been_back_for_as_long():
    watch = firing()
    assert watch.states(*[DOUBTFUL] * 10, *[GOOD] * 5, DOUBTFUL, *[GOOD] * 6) == "f" * 21 + "o"
    assert watch.changes() == ["ok"]


@pytest.mark.parametrize("edge", [(BAD, DOUBTFUL), (DOUBTFUL, GOOD)], ids=["fires", "resolves"])
def test_it_does_not_flap_at_either_edge_even_without_patience(edge):
    watch = firing(LOW | {"for": 0})
    watch.states(*edge * 20)
    assert watch.changes() == ([] if BAD in edge else ["ok"])


def test_what_is_published():
    watch = Watch(LOW, stream="fraud")
    watch.states(GOOD, BAD)
    assert (watch.alerts()[0]["state"], watch.alerts()[0]["turning"]) == ("ok", "firing")
    watch.states(*[BAD] * 7)
    change = watch.monitor.take_alert_changes()[-1]
    assert change == {
        "name": "low",
        "stream": "fraud",
        "model": "default",
        "segment": None,
        "state": "firing",
        "stale": False,
        "reason": "accuracy is 0.7, and all of its interval (0.604 to 0.781) is below 0.8.",
        "turning": None,
        "value": 0.7,
        "interval": pytest.approx([0.60415145, 0.78105115]),
        "start": None,
        "end": None,
        "time": NOW + 7,
        "since": NOW + 7,
        "rule": LOW | {"for": 5},
        "was": "ok",
    }
    del change["was"]
    assert watch.alerts() == [change | {"time": NOW + 9}]
    assert json.loads(json.dumps(change, allow_nan=False)) == change


def test_a_change_is_not_the_snapshot_s_to_alter():
    watch = Watch(LOW | {"for": 0}).fill(BAD)
    [alert] = watch.alerts()
    alert["interval"].clear()
    assert len(watch.monitor.take_alert_changes()[0]["interval"]) == 2


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"above": 0.6}, "firing"),
        ({"above": 0.65}, "ok"),
        ({"below": 0.5, "above": 0.6}, "firing"),
        ({"below": 0.79, "above": 0.9}, "firing"),
        ({"below": 0.65, "above": 0.75}, "ok"),
    ],
)
def test_a_limit_may_be_on_either_side_or_both(limits, expected):
    rule = {"name": "a", "metric": "accuracy", "window": 100, **limits}
    assert Watch(rule).fill(BAD).alerts()[0]["state"] == expected


def test_an_alert_that_is_ok_with_its_value_past_the_limit_says_why():
    [alert] = Watch(LOW).fill(DOUBTFUL).alerts()
    assert alert["reason"] == (
        "accuracy is 0.78, below 0.8, and its interval (0.689 to 0.85) spans the limit: "
        "that may be chance."
    )
    watch = Watch(LOW)
    assert watch.states(GOOD, BAD) == "oo"
    assert watch.alerts()[0]["reason"].endswith("is below 0.8, but not yet for 5s.")


def test_a_count_is_judged_as_it_is():
    watch = Watch({"name": "misses", "metric": "fn", "above": 10, "window": 100})
    assert watch.states(GOOD, DOUBTFUL, GOOD) == "ofo"


def test_only_a_first_ok_is_no_news():
    watch = Watch(LOW | {"window": "2s", "for": 0})
    assert watch.states(GOOD, None, None, GOOD) == "oono"
    assert watch.changes() == ["no_data", "ok"]


@pytest.mark.parametrize(
    ("metric", "window", "advice"),
    [("accuracy", "1h:settled", "6h:settled"), ("recall", "1d", "7d"), ("recall", "100", "900")],
)
def test_after_a_day_with_too_few_rows_it_names_a_window_that_would_do(metric, window, advice):
    watch = Watch(LOW | {"metric": metric, "window": window}, windows=[window])
    for row in range(3 * 240):
        watch.at(360 * row).send(y_true=row % 20 == 0, y_pred=row % 20 == 0 and row % 100 > 0)
        [alert] = watch.alerts()
        assert "would have" not in alert["reason"] or row >= 240
    assert alert["state"] == "no_data"
    assert alert["reason"].endswith(f" {advice} would have enough.")


def test_too_few_rows_are_no_data():
    watch = Watch(LOW | {"for": 0}, LOW | {"name": "eager", "for": 0, "min_rows": 5})
    assert [alert["state"] for alert in watch.fill(0, rows=29).alerts()] == ["no_data", "firing"]
    assert watch.fill(0, rows=1).alerts()[0]["state"] == "firing"


def test_an_undefined_metric_is_no_data():
    [alert] = Watch(LOW | {"metric": "auc"}).fill(GOOD).alerts()
    assert (alert["state"], alert["value"], alert["since"]) == ("no_data", None, NOW)


@pytest.mark.parametrize(
    ("metric", "found", "missed", "expected"),
    [
        ("recall", 4, 0, "no_data"),
        ("recall", 20, 0, "ok"),
        ("recall", 0, 4, "firing"),
        ("mcc", 3, 1, "no_data"),
        ("accuracy", 0, 4, "ok"),
    ],
)
def test_few_positives_are_no_data_unless_they_leave_no_doubt(metric, found, missed, expected):
    watch = Watch(LOW | {"metric": metric, "for": 0})
    for label, decision, rows in [(1, 1, found), (1, 0, missed), (0, 0, 70), (0, 1, 1)]:
        for _ in range(rows):
            watch.send(y_true=label, y_pred=decision)
    assert watch.alerts()[0]["state"] == expected


def test_few_positives_do_not_make_a_firing_alert_flap():
    watch = Watch(LOW | {"metric": "recall", "for": 0})
    for found in [0, 3] * 5:
        for row in range(100):
            watch.send(y_true=row < 4, y_pred=row < found)
        watch.alerts()
    assert watch.changes() == ["firing"]


TIMED = LOW | {"window": "2s"}


def test_a_window_that_empties_is_no_data_after_the_same_wait():
    assert Watch(TIMED).states(GOOD, *[None] * 8, GOOD) == "ooooooonno"


def test_it_never_reports_ok_on_the_way_to_firing():
    watch = Watch(LOW)
    assert watch.states(*[BAD] * 6) == "nnnnnf"
    assert watch.changes() == ["firing"]


@pytest.mark.parametrize(
    ("right", "expected"), [(BAD, "fffffff"), (DOUBTFUL, "fffffff"), (GOOD, "fffffoo")]
)
def test_when_its_data_stops_it_stays_firing_and_is_stale(right, expected):
    watch = Watch(TIMED)
    assert watch.states(*[BAD] * 6, *[None] * 20) == "nnnnn" + "f" * 21
    assert (watch.alerts()[0]["stale"], watch.changes()) == (True, ["firing"])
    assert watch.states(*[right] * 7) == expected
    assert not watch.alerts()[0]["stale"]


def test_by_default_it_reads_the_settled_window():
    rule = {"name": "low", "metric": "accuracy", "below": 0.8}
    watch = Watch(rule, windows=["1m", "1m:settled"]).predict("slow").at(2).fill(0).at(4)
    assert watch.alerts()[0]["state"] == "no_data"
    assert watch.label("slow").alerts()[0]["state"] == "firing"


def test_each_segment_has_its_own_state():
    watch = Watch(LOW | {"segment": "country", "for": 0}, segments=["country"])
    for country, right, rows in [("FR", GOOD, 100), ("DE", BAD, 100), ("JP", 0, 3)]:
        watch.fill(right, rows, tags={"country": country})
    assert [(alert["segment"], alert["state"]) for alert in watch.alerts()] == [
        ({"country": "FR"}, "ok"),
        ({"country": "DE"}, "firing"),
        ({"country": "JP"}, "no_data"),
    ]


def test_each_model_has_its_own_state_and_a_rule_may_name_one():
    watch = Watch(LOW | {"for": 0}, LOW | {"name": "v2 only", "model": "v2", "for": 0})
    watch.fill(GOOD).fill(BAD, model="v2")
    assert [alert["state"] for alert in watch.alerts()] == ["ok"]
    assert [alert["state"] for alert in watch.alerts("v2")] == ["firing", "firing"]


def test_predictions_that_stop_fire_and_the_next_one_resolves():
    watch = Watch(QUIET)
    assert watch.states(GOOD, *[None] * 11) == "o" * 10 + "ff"
    assert watch.alerts()[0]["value"] == 11
    assert watch.predict("waits").states(None) == "o"
    assert watch.changes() == ["firing", "ok"]


def test_neither_a_label_nor_a_timeout_nor_another_model_is_a_prediction():
    watch = Watch(QUIET, label_timeout=8).predict("a").predict("b")
    watch.alerts()
    watch.at(5).label("a").predict("c", model="v2").alerts()
    assert watch.at(10).alerts()[0]["state"] == "firing"


def test_labels_that_stop_fire_while_predictions_go_on():
    watch = Watch(QUIET | {"silent": "labels"}).predict("a", y_true=1)
    watch.alerts()
    assert watch.at(10).predict("b").alerts()[0]["state"] == "firing"
    assert watch.label("b").alerts()[0]["state"] == "ok"


def restarted(watch, *rules, downtime=0, **settings):
    after = Watch(*rules, **settings).load(watch)
    after.now += downtime
    after.monitor.resume(after.now)
    return after


def test_after_a_restart_it_is_still_firing_and_does_not_fire_again():
    before = firing()
    after = restarted(before, LOW, downtime=3600)
    assert after.states(BAD, DOUBTFUL, BAD) == "fff"
    assert (after.changes(), after.alerts()[0]["since"]) == ([], before.alerts()[0]["since"])
    assert Monitor.restore(parts_of(before.monitor)).snapshots(before.now) == [before.snapshot()]


def test_a_restart_starts_a_wait_again():
    before = Watch(LOW)
    before.states(GOOD, *[BAD] * 5)
    assert restarted(before, LOW).states(*[BAD] * 6) == "ooooof"


def test_time_spent_down_is_no_silence():
    before = Watch(QUIET)
    before.states(GOOD, *[None] * 7)
    assert restarted(before, QUIET, downtime=3600).states(None, None, None) == "oof"


def test_a_journal_that_is_behind_in_time_does_not_end_a_silence():
    watch = Watch(QUIET)
    watch.states(GOOD)
    replayed = restarted(watch, QUIET)
    assert watch.states(*[None] * 10)[-1] == "f"
    replayed.monitor.alert_state = watch.monitor.alert_state
    assert (replayed.states(None), replayed.changes()) == ("f", [])


def test_a_tuned_rule_keeps_its_state_and_resolves_in_the_usual_way():
    after = restarted(firing(), LOW | {"below": 0.6, "for": 2})
    assert after.states(BAD, BAD, BAD) == "ffo"
    assert after.changes() == ["ok"]


@pytest.mark.parametrize("change", [{"name": "new"}, {"metric": "recall"}, {"window": "2s"}])
def test_a_rule_that_watches_something_else_starts_afresh(change):
    assert restarted(firing(), LOW | change).states(0) == "n"


def test_a_forgotten_model_leaves_no_alert_to_the_next_of_its_name():
    after = Watch(LOW).load(firing(), Forget(models=["default"]))
    assert after.states(BAD) == "n"


def test_a_forgotten_window_or_tag_takes_its_rules_with_it():
    by_tag = LOW | {"name": "by tag", "segment": "tag"}
    parts = parts_of(Watch(LOW, TIMED | {"name": "timed"}, by_tag, segments=["tag"]).monitor)
    monitor = Monitor.restore(parts, forget=Forget(windows=["2s"], segments=["tag"]))
    monitor.observe({"y_true": 1, "y_pred": 1, "tags": {"tag": "a"}}, NOW)
    assert [alert["name"] for alert in monitor.snapshot("default", NOW)["alerts"]] == ["low"]


@pytest.mark.parametrize("damage", [{0: float("nan")}, {1: "asleep"}, {4: float("inf")}])
def test_damaged_alert_state_is_refused(damage):
    watch = firing()
    [[key, alert]] = msgspec.msgpack.decode(watch.monitor.alert_state)
    alert = [damage.get(at, value) for at, value in enumerate(alert)]
    with pytest.raises(ValueError, match="damaged state"):
        watch.monitor.alert_state = msgspec.msgpack.encode([[key, alert]])
    assert watch.states(BAD) == "f"


@pytest.mark.parametrize("patience", [0, 0.0, "0", "0s", "0h", "0.0 m", timedelta(0)])
def test_any_spelling_of_no_wait(patience):
    assert Watch(LOW | {"for": patience}).states(BAD) == "f"


def test_a_limit_may_be_a_numpy_number():
    assert Watch(LOW | {"below": np.float64(0.8), "for": 0}).states(BAD) == "f"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": None}, "alert 1: .*name"),
        ({"name": ""}, "alert 1: name is ''"),
        ({"beneath": 1}, "alert 'low': .*unknown field `beneath`"),
        ({"metric": None}, "give `metric`, or `silent`"),
        ({"metric": "mae"}, "metric is 'mae': expected one of tp, .*auc"),
        ({"below": None}, "give a number as `below` or `above`"),
        ({"below": float("nan")}, "give a number as `below` or `above`"),
        ({"below": "0.8"}, "below"),
        ({"below": True}, "below"),
        ({"above": 0.5}, "`below` the smaller"),
        ({"window": "1h"}, "window is '1h': expected one of 100, 2s"),
        ({"window": None}, "no settled window"),
        ({"min_rows": 101}, "window 100 never holds `min_rows`"),
        ({"min_rows": 0}, "min_rows"),
        ({"segment": "country"}, "add that tag to `segments`"),
        ({"model": ""}, "model is ''"),
        ({"for": "soon"}, "`for` is 'soon'"),
        ({"for": -1}, "`for` is -1"),
        ({"for": False}, "`for` is False"),
        ({"for": [5]}, "`for` is a list"),
        ({"silent": "labels"}, "only `for` and `model` apply"),
        ({"silent": "events"}, "'events'.*silent"),
    ],
)
def test_a_bad_rule_is_refused_by_name(change, words):
    with pytest.raises(ValueError, match=words):
        Watch({key: value for key, value in (LOW | change).items() if value is not None})


@pytest.mark.parametrize(
    ("alerts", "words"),
    [
        ([LOW, LOW], "alert 'low': another alert has this name"),
        ([{"name": "quiet", "silent": "labels"}], "`silent` needs `for`"),
        ([LOW, "auc < 0.8"], "alert 2"),
        (LOW, "alerts is a dict: expected a list"),
        ("low", "expected a list"),
    ],
)
def test_a_bad_list_of_rules_is_refused(alerts, words):
    with pytest.raises(ValueError, match=words):
        Monitor(task="binary", windows=["100"], alerts=alerts)


def test_a_limit_given_in_percent_is_refused():
    with pytest.raises(ValueError, match="the limit is 83, and auc is a fraction"):
        Monitor("binary", alerts=[{"name": "low", "metric": "auc", "below": 83}])
