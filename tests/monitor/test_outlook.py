"""What a monitor says before the labels come: predictions, drift, estimates and their alerts."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from streameval import Monitor
from streameval.monitor import Event, Settings
from streameval.monitor.calibration import Calibration
from tests.marks import slow, slow_except
from tests.monitor import outlooks as sim
from tests.monitor.join.support import ROUTES, Story, parts_of
from tests.monitor.late_labels import DAY, HOUR, MONDAY
from tests.routes import NOW
from tests.rows import close_to

pytestmark = pytest.mark.slow


def codes(window):
    return {finding["code"] for finding in window["findings"]}


@pytest.mark.parametrize("send", ROUTES)
@pytest.mark.parametrize(
    ("task", "values", "expected"),
    [
        ("binary", [0.25, 0.25, 1.0], {"mean_score": 0.5, "positive_rate": 1 / 3}),
        ("regression", [1e12 + 1, 1e12 + 2, 1e12 + 6], {"mean_prediction": 1e12 + 3}),
        (
            "multiclass",
            [{"a": 0.75, "b": 0.25}, {"a": 0.25, "b": 0.75}, {"a": 0.75, "b": 0.25}],
            {"mean_score": 0.75, "class_shares": {"a": 2 / 3, "b": 1 / 3}},
        ),
    ],
)
def test_predictions_cover_labelled_and_waiting_rows_alike(send, task, values, expected):
    story, field = (
        Story(task=task, segments=["tag"]),
        "y_pred" if task == "regression" else "y_score",
    )
    events = [{"id": id, field: value, "tags": {"tag": "x"}} for id, value in enumerate(values)]
    label = "a" if task == "multiclass" else 1
    assert not send(story.monitor, events * 2, NOW)
    story.label(0, label).label(1, label).send(id=1, retract=True)
    found = [story.windows()["1m"], story.windows(tag="x")["1m"], *story.monitor.periods()]
    assert [each["predictions"] for each in found] == [{"n": 3, **expected}] * 3
    assert "predictions" not in story.windows()["all"]


def test_the_mean_of_logits_is_that_of_their_probabilities():
    story = Story(logits=True).predict(0, 0.0).predict(1, 800.0)
    assert story.windows()["1m"]["predictions"]["mean_score"] == 0.75


def test_they_are_unknown_while_a_new_window_holds_older_predictions():
    story = Story(["1m", "5m"]).load(Story(["1m"]).predict("a").at(1)).predict("b")
    assert story.windows()["5m"]["predictions"] is None
    assert story.at(400).predict("c").windows()["5m"]["predictions"]["n"] == 1


def test_the_fit_is_scikit_learn_s():
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 50, 80).astype(float)
    positives = rng.binomial(rows.astype(int), np.linspace(0.1, 0.9, 80))
    fit = Calibration(np.c_[rows - positives, positives, rows * 0])
    expected = IsotonicRegression().fit_transform(range(80), positives / rows, sample_weight=rows)
    assert fit.chances == pytest.approx(expected.clip(1e-4, 1 - 1e-4), abs=1e-12)


@pytest.mark.parametrize("case", slow_except(list(sim.DELAYS), "clicks"))
def test_the_estimate_is_near_and_its_interval_holds(case):
    off, held = np.transpose(list(sim.errors(case, 4000, days=12)))
    assert (len(off), held.sum() >= 10) == (12, True)
    assert abs(off).mean() < 0.008


def test_an_alert_on_the_estimate_fires_for_a_broken_model_and_not_for_a_stalled_feed():
    hours, found = sim.hours_to_fire(0)
    assert (hours <= 14, "calibration_changed" in found) == (True, True)
    hours, found = sim.hours_to_fire(0, stall=True)
    assert (hours, "labels_off_pace" in found) == (None, True)


def with_history(labelled=lambda scores: scores >= 0, rows=20_000, **settings):
    """A story with a settled day of calibrated rows, whose ids get a label if ``labelled``."""
    rng, story = np.random.default_rng(0), Story(["1h", "all"], **settings)
    scores = rng.random(rows)
    ids = np.flatnonzero(labelled(scores))
    story.monitor.observe_columns(Event(id=np.arange(rows), y_score=scores), rows, NOW)
    labels = Event(id=ids, y_true=rng.random(len(ids)) < scores[ids])
    story.monitor.observe_columns(labels, len(ids), NOW + 2 * HOUR)
    return story.at(2 * DAY)


def predicted(story, scores):
    events = Event(id=-1 - np.arange(len(scores)), y_score=scores)
    story.monitor.observe_columns(events, len(scores), story.now)
    return story.windows()["1h"]


def test_rows_with_no_label_yet_are_estimated_from_their_scores():
    rng = np.random.default_rng(1)
    scores = rng.beta(3, 3, 20_000)
    labels = rng.random(20_000) < scores
    story = with_history()
    window = predicted(story, scores)
    assert (window["n"], window["metrics"]["auc"]) == (0, None)
    decided = {"accuracy": sk.accuracy_score, "precision": sk.precision_score, "f1": sk.f1_score}
    truth = {name: metric(labels, scores >= 0.5) for name, metric in decided.items()}
    for name, value in (truth | {"auc": sk.roc_auc_score(labels, scores)}).items():
        low, high = window["estimate"]["intervals"][name]
        assert value - 0.04 < low < value < high < value + 0.04
    assert [each["estimate"] for each in story.monitor.periods("1h")] == [None, window["estimate"]]
    assert (
        Monitor.restore(parts_of(story.monitor)).snapshot("default", story.now) == story.snapshot()
    )

    story.monitor.observe_columns(
        Event(id=-1 - np.arange(20_000), y_true=labels), 20_000, story.now
    )
    assert story.windows()["1h"]["estimate"]["metrics"]["f1"] == close_to(truth["f1"])


@pytest.mark.parametrize(
    ("history", "words"),
    [
        ({"rows": 900}, "fewer than 1,000"),
        ({"labelled": lambda scores: scores > 0.5, "settle_after": "3h"}, "hardly ever get"),
    ],
)
def test_it_is_withheld_with_the_reason(history, words):
    window = predicted(with_history(**history), np.linspace(0, 1, 5000))
    [text] = [each["text"] for each in window["findings"] if each["code"] == "estimate_withheld"]
    assert (window["estimate"], words in text) == (None, True)


@pytest.mark.parametrize(("rows", "hours"), [(100, 200), slow(100, 700), slow(20_000, 340)])
def test_seasons_are_no_drift(rows, hours):
    flags = sim.drift_flags(rows, hours)[0]
    assert flags.count(None) <= 5
    assert sum(map(bool, flags)) <= 0.015 * hours


@pytest.mark.parametrize("hours", [8, 170])
def test_a_constant_score_is_drift_and_so_is_a_feature_gone_null(hours):
    monitor = sim.drift_flags(300, hours)[1]
    constant = sim.drift_flags(300, 1, 1, lambda *given: np.full(300, 0.2), monitor, hours)[0]
    window = monitor.snapshot("default", 0)["windows"]["1h"]
    assert (constant, "predictions_drifted" in codes(window)) == ([True], True)
    assert sorted(window["distribution"]["shares"])[-1] == 1
    assert window["distribution"]["usual"] == pytest.approx([0.1] * 10, abs=0.05)
    null = sim.drift_flags(300, 1, 2, lambda *x: sim.seasonal(*x, null=True), monitor, hours + 1)[0]
    assert null == [True] or hours < 24


def steady(task, broken, rules=(), **settings):
    """Ten minutes of predictions with no label, and then one that is ``broken`` in one segment."""
    rng, story = np.random.default_rng(0), Story(["1m"], task=task, segments=["tag"], alerts=rules)
    for minute in range(11):
        values, tags = rng.random(2000), np.arange(2000) % 2
        values = np.where(tags & (minute == 10), broken(values), values)
        field = {"binary": {"y_score": values}, "regression": {"y_pred": 1e9 + values}}
        answers = field.get(task, {"y_pred": (values * 5).astype(int)})
        events = Event(id=np.arange(2000) + 2000 * minute, tags={"tag": tags}, **answers)
        story.monitor.observe_columns(events, 2000, story.at(60 * minute).now)
        story.snapshot()
    return story


def test_every_task_and_segment_has_its_drift(task):
    rule = {"name": "drift", "metric": "drift", "segment": "tag"}
    story = steady(task, lambda values: values**3, [rule])
    drifted = ["predictions_drifted" in codes(story.windows(tag=x)["1m"]) for x in "01"]
    assert drifted == [False, True]
    [change] = story.monitor.take_alert_changes()
    assert (change["state"], change["segment"]) == ("firing", {"tag": "1"})
    assert change["reason"].startswith("The predictions are unlike the usual ones")


@pytest.mark.parametrize(
    ("task", "metric", "limit"),
    [
        ("binary", "mean_score", 0.47),
        ("binary", "positive_rate", 0.45),
        ("regression", "mean_prediction", 1e9 + 0.47),
    ],
)
def test_an_alert_may_watch_the_predictions(task, metric, limit):
    story = steady(task, lambda x: x**3, [{"name": "a", "metric": metric, "below": limit}])
    [change] = story.monitor.take_alert_changes()
    assert (change["state"], change["rule"]["window"], change["time"]) == (
        "firing",
        "1m",
        story.now,
    )


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"metric": "drift", "above": 0.1}, "limit of its own"),
        ({"metric": "drift", "window": "all"}, "time window"),
        ({"metric": "mean_prediction", "above": 1}, "expected one of"),
        ({"metric": "mcc", "below": 0.5, "estimate": True}, "accuracy, precision"),
        ({"metric": "f1", "below": 0.5, "estimate": True, "window": "1h:settled"}, "time window"),
    ],
)
def test_a_rule_that_could_never_be_judged_is_refused(rule, words):
    with pytest.raises(ValueError, match=words):
        Monitor("binary", alerts=[{"name": "a", **rule}])


def explained(seed, cause, rows=20_000):
    """Ten segments on two days, in the second of which one gets worse, or a poor one grows."""
    rng, monitor = np.random.default_rng(seed), Monitor("binary", segments=["shop"])
    skill, shares = np.r_[0.6, rng.uniform(0.8, 0.95, 9)], np.full(10, 0.1)
    for day in range(2):
        shops = rng.choice(10, rows, p=shares / shares.sum())
        events = Event(
            y_true=rng.random(rows) < skill[shops], y_pred=shops >= 0, tags={"shop": shops}
        )
        monitor.observe_columns(events, rows, MONDAY + day * DAY)
        skill[3], shares[0] = (skill[3] - 0.15, 0.1) if cause == "within" else (skill[3], 0.2)
    return monitor, monitor.periods(segment="shop", explain="accuracy", since=MONDAY + DAY)


@pytest.mark.parametrize(("cause", "shop"), [("within", "3"), ("mix", "0")])
@pytest.mark.parametrize("runs", [2, slow(100)])
def test_explains_names_the_segment_and_the_cause(cause, shop, runs):
    for seed in range(runs):
        monitor, rows = explained(seed, cause)
        terms = {
            (x["segment"]["shop"], kind): x["explains"][kind]
            for x in rows
            for kind in x["explains"]
        }
        before, after = (each["metrics"]["accuracy"] for each in monitor.periods())
        assert sum(terms.values()) == pytest.approx(after - before, abs=1e-12)
        assert min(terms, key=terms.get) == (shop, cause)


def test_a_segment_that_has_gone_keeps_its_part_in_the_change():
    story = Story(["all"], task="regression", segments=["shop"])
    for day, shop, error in [(0, "a", 1), (0, "b", 5), (1, "a", 2)]:
        story.at(day * DAY).send(y_true=0, y_pred=error, tags={"shop": shop})
    rows = story.monitor.periods(segment="shop", explain="mae")
    assert [(each["n"], each["explains"]) for each in rows] == [
        *[(1, None)] * 2,
        (1, {"within": 0.75, "mix": -0.5}),
        (0, {"within": 0, "mix": -1.25}),
    ]
    with pytest.raises(ValueError, match="expected one of mae"):
        story.monitor.periods(segment="shop", explain="r2")


@pytest.mark.parametrize("broken", ["constant", "no high scores", "y_pred stuck", "new threshold"])
def test_a_rare_class_that_is_no_longer_decided_is_drift_unless_the_threshold_has_moved(broken):
    rng, monitor = np.random.default_rng(0), Monitor("binary", windows=["1m"])
    for minute in range(11):
        high = rng.random(5000) < 0.02
        scores, decisions = np.where(high, 0.9, rng.random(5000) / 4 * (broken != "constant")), None
        if minute == 10 and broken == "new threshold":
            monitor.configure(Settings.of(task="binary", windows=["1m"], threshold=0.95))
        elif minute == 10:
            scores, decisions = scores * (~high | (broken == "y_pred stuck")), np.zeros(5000, bool)
        events = Event(y_true=high, y_score=scores, y_pred=decisions)
        monitor.observe_columns(events, 5000, NOW + 60 * minute)
        drifted = "predictions_drifted" in codes(monitor.snapshot("default", 0)["windows"]["1m"])
        assert drifted == (minute == 10 and broken != "new threshold")


def test_there_is_no_estimate_where_labels_are_often_ignore():
    story = with_history(ignore=-100)
    story.monitor.observe_columns(Event(y_true=[-100] * 500, y_score=[0.6] * 500), 500, story.now)
    window = predicted(story, np.linspace(0, 1, 5000))
    assert (window["estimate"], "estimate_withheld" in codes(window)) == (None, True)
