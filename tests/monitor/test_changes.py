"""What changes while a monitor runs: thresholds, other settings, and which models it shows."""

import pickle

import numpy as np
import pytest
from msgspec import msgpack
from sklearn.metrics import confusion_matrix

from streameval import Monitor
from streameval.monitor import Event, Settings, SettingsConflict, retiring

START, HOUR, DAY = 1.8e9, 3600, 86400
MISS = {"y_true": 1, "y_score": 0.1}
RULE = {"name": "low", "metric": "accuracy", "below": 0.9, "window": "all"}


def change(monitor, **settings):
    monitor.configure(Settings.of(task="binary", **settings))


def copy(monitor):
    return pickle.loads(pickle.dumps(monitor))


def send(monitor, now, count=1, **event):
    for _ in range(count):
        monitor.observe(event, now)


def retire(monitor, model, now=START):
    monitor.observe({"model": model, "retire": True}, now)


def codes(monitor, window, now, model="default"):
    return [each["code"] for each in monitor.snapshot(model, now)["windows"][window]["findings"]]


@pytest.mark.parametrize("route", ["events", "columns", "one model's columns"])
def test_each_row_is_decided_by_its_model_s_threshold_when_it_came(route):
    rng = np.random.default_rng(0)
    monitor = Monitor("binary", threshold=0.8, models={"v2": {"threshold": 0.7}})
    labels, scores = rng.integers(0, 2, (2, 400)), rng.random((2, 400))
    for truth, score in zip(labels, scores, strict=True):
        if route == "one model's columns":
            for model in ("v1", "v2"):
                monitor.observe_columns(Event(model=model, y_true=truth, y_score=score), 400, START)
        else:
            fields = {"model": ["v1", "v2"] * 400, "y_true": truth.repeat(2)}
            fields["y_score"] = score.repeat(2)
            if route == "columns":
                monitor.observe_columns(Event(**fields), 800, START)
            else:
                rows = zip(*fields.values(), strict=True)
                monitor.observe_many(
                    [Event(model=m, y_true=y, y_score=p) for m, y, p in rows], START
                )
        monitor = copy(monitor)
        change(monitor, threshold=0.3, models={"v1": {"threshold": 0.6}})
    for model, limits in {"v1": [[0.8], [0.6]], "v2": [[0.7], [0.3]]}.items():
        expected = confusion_matrix(labels.ravel(), (scores >= limits).ravel())
        window = monitor.snapshot(model, START)["windows"]["all"]
        assert window["confusion"]["counts"] == expected.tolist()


def test_a_waiting_prediction_keeps_its_decision_and_is_still_a_duplicate():
    monitor = Monitor("binary")
    send(monitor, START, id=1, y_score=0.6)
    change(monitor, threshold=0.7)
    monitor = copy(monitor)
    send(monitor, START, id=1, y_score=0.6)
    for other in ({"y_score": 0.65}, {"y_score": 0.6, "y_pred": 0}):
        with pytest.raises(ValueError, match="a different prediction"):
            send(monitor, START, id=1, **other)
    send(monitor, START, id=1, y_true=1)
    assert monitor.counters["duplicates"] == 1
    assert monitor.snapshot("default", START)["windows"]["all"]["metrics"]["recall"] == 1


def test_a_finding_shows_while_a_time_window_mixes_two_thresholds():
    monitor = Monitor("binary")
    send(monitor, START, **MISS)
    send(monitor, START, model="own", y_pred=0, **MISS)
    change(monitor, threshold=0.7)
    assert "threshold_changed" not in codes(monitor, "1h", START + 60)
    send(monitor, START + 60, **MISS)
    send(monitor, START + 60, model="own", y_pred=0, **MISS)
    monitor = copy(monitor)
    assert "threshold_changed" in codes(monitor, "1h", START + 60)
    assert "threshold_changed" not in codes(monitor, "1h", START + 60, "own")
    assert "threshold_changed" not in codes(monitor, "all", START + 60)
    assert "threshold_changed" in codes(monitor, "1h:settled", START + HOUR - 1)
    assert "threshold_changed" not in codes(monitor, "1h", START + HOUR)


def test_the_advice_to_set_a_threshold_goes_by_the_model_s_own():
    monitor = Monitor("binary", threshold=0, models={"v2": {"threshold": 0.5}})
    for model in ("v1", "v2"):
        send(monitor, START, model=model, y_true=1, y_score=3.0)

    def advised():
        return [
            m
            for m in monitor.models
            if "scores_not_probabilities" in codes(monitor, "all", START, m)
        ]

    assert advised() == ["v2"]
    change(monitor, models={"v2": {"threshold": 0}})
    assert advised() == ["v1"]


def test_two_thresholds_do_not_pass_for_scores_of_the_predicted_class():
    monitor, scores = Monitor("binary", threshold=0.6), np.linspace(0.5, 1, 100)
    for _ in range(2):
        monitor.observe_columns(Event(y_true=np.arange(100) % 2, y_score=scores), 100, START)
        change(monitor, threshold=0.9)
    for window in ("1000", "1h", "all"):
        assert "score_of_predicted_class" not in codes(monitor, window, START)


@pytest.mark.parametrize(
    ("task", "models", "words"),
    [
        ("binary", ["v2"], "a table for each model"),
        ("binary", {"v2": 0.7}, "model 'v2'.*expected a threshold"),
        ("binary", {"v2": {"treshold": 0.7}}, "treshold"),
        ("binary", {"v2": {"threshold": "high"}}, "model 'v2': threshold"),
        ("regression", {"v2": {"threshold": 0.7}}, "for the binary task"),
    ],
)
def test_bad_settings_of_a_model_are_refused(task, models, words):
    with pytest.raises(ValueError, match=words):
        Monitor(task, models=models)


def traffic(monitor, first, now):
    rng, ids = np.random.default_rng(first), np.arange(first, first + 3000)
    tags = {tag: rng.integers(0, 4, 3000) for tag in "abc"}
    for model in ("v1", "v2"):
        times = now - np.linspace(3000, 0, 3000)
        made = Event(model=model, id=ids, ts=times, y_score=rng.random(3000), tags=tags)
        assert not monitor.observe_columns(made, 3000, now)
    labels = Event(id=ids - 1500, y_true=rng.integers(0, 2, 3000))
    assert not monitor.observe_columns(labels, 3000, now)


@pytest.mark.parametrize(
    "changed",
    [
        {"threshold": 0.2},
        {"windows": ["1h", "1h:settled"]},
        {"windows": ["50", "2h:settled", "all"]},
        {"segments": ["b"]},
        {"segments": ["c", "b", "a"]},
        {"max_segments": 9},
        {"champion": "v1", "settle_after": 60},
        {"label_timeout": 60},
    ],
    ids=str,
)
def test_settings_changed_in_place_give_what_a_checkpoint_loaded_under_them_does(changed):
    before = {"windows": ["1h"], "segments": ["a"], "max_segments": 2}
    monitor, loaded = Monitor("binary", **before), Monitor("binary", **before | changed)
    traffic(monitor, 0, START)
    monitor.advance(START + 100)
    parts = monitor.checkpoint()
    stored = {key: bytes(part) for key, part in parts.items()}
    loaded.load(stored)
    change(monitor, **before | changed)
    for each in (monitor, loaded):
        traffic(each, 3000, START + 1000)
    assert {key: bytes(part) for key, part in parts.items()} == stored
    later = monitor.checkpoint(changes_only=True)
    again = Monitor.restore({k: stored[k] if x is None else bytes(x) for k, x in later.items()})
    ours, *others = (
        [each | {"findings": None} for each in one.snapshots(START + 1100)]
        for one in (monitor, loaded, again)
    )
    assert others == [ours, ours]


def test_a_change_of_meaning_changes_nothing():
    monitor = Monitor("binary")
    with pytest.raises(SettingsConflict, match="logits"):
        change(monitor, logits=True, windows=["5m"])
    assert monitor.settings == Settings.of(task="binary")


def states(monitor, now):
    monitor.snapshots(now)
    return [(each["model"], each["state"]) for each in monitor.take_alert_changes()]


def test_alerts_keep_their_states_and_a_running_wait():
    monitor = Monitor("binary", alerts=[RULE | {"for": 60}])
    send(monitor, START, 40, **MISS)
    assert states(monitor, START) == []
    change(monitor, alerts=[RULE | {"for": 60, "below": 0.8}], segments=["a"])
    assert states(monitor, START + 60) == [("default", "firing")]
    change(monitor, alerts=[RULE], windows=["5m", "all"])
    assert states(monitor, START + 61) == []
    change(monitor, alerts=[RULE | {"model": "other"}])
    assert states(monitor, START + 62) == [("default", "ok")]


def test_a_retired_model_frees_its_place_keeps_its_periods_and_can_come_back():
    monitor = Monitor("binary", max_models=1)
    send(monitor, START, model="v1", id=1, y_score=0.9)
    retire(monitor, "v1")
    retire(monitor, "v1")
    send(monitor, START, model="v1", id=1, y_score=0.9)
    send(monitor, START, model="v2", **MISS)
    monitor = copy(monitor)
    assert [each["model"] for each in monitor.snapshots(START)] == ["v2"]
    with pytest.raises(KeyError, match="is retired"):
        monitor.snapshot("v1", START)
    send(monitor, START + 3 * DAY, id=1, y_true=1)
    assert [(x["model"], x["metrics"]["recall"]) for x in monitor.periods()] == [
        ("v1", 1),
        ("v2", 0),
    ]
    with pytest.raises(ValueError, match="max_models"):
        send(monitor, START + 3 * DAY, model="v1", **MISS)
    events = [Event(model="v2", retire=True), Event(model="v1", **MISS)]
    assert monitor.observe_many(events, START + 3 * DAY) == []
    assert (monitor.models, monitor.retired) == (["v1"], ["v2"])
    assert monitor.snapshot("v1", START + 3 * DAY)["windows"]["all"]["n"] == 2


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"model": "v9", "retire": True}, "no such model"),
        ({"retire": "yes"}, "expected true or false"),
        ({"retire": True, **MISS}, "no `id`, label or prediction"),
        ({"retire": False}, "an event needs"),
    ],
)
def test_a_bad_retirement_is_refused(event, words):
    monitor = Monitor("binary")
    send(monitor, START, **MISS)
    with pytest.raises(ValueError, match=words):
        monitor.observe(event, START)
    assert monitor.models == ["default"]


def test_a_firing_alert_of_a_retired_model_has_one_last_change_even_after_a_checkpoint():
    monitor = Monitor("binary", alerts=[RULE], champion="v1")
    send(monitor, START, 40, model="v1", **MISS)
    send(monitor, START, 40, model="v2", y_true=1, y_score=0.9)
    assert states(monitor, START) == [("v1", "firing")]
    retire(monitor, "v1")
    monitor = copy(monitor)
    [last] = monitor.take_alert_changes()
    assert (last["model"], last["state"], last["stale"]) == ("v1", "ok", False)
    assert "retired" in last["reason"]
    assert states(copy(monitor), START) == []
    assert "'v1', which is retired" in str(monitor.snapshot("v2", START)["findings"])


def test_retired_models_go_when_there_are_too_many_or_their_periods_have(monkeypatch):
    monkeypatch.setattr(retiring, "MOST_RETIRED", 10)
    monitor = Monitor("binary", champion="v0", max_models=2, label_timeout="900d")
    for number in range(30):
        for id in ("early", "late"):
            send(monitor, START, model=f"v{number}", id=id, y_score=0.9)
        send(monitor, START, id="early", y_true=1)
        retire(monitor, f"v{number}")
    assert monitor.retired == ["v0", *(f"v{number}" for number in range(21, 30))]
    monitor = copy(monitor)
    assert (monitor.counters["pending"], monitor.counters["expired"]) == (10, 20)
    send(monitor, START, id="late", y_true=0)
    assert {(each["n"], each["pending"]) for each in monitor.periods()} == {(2, 0)}
    for days in (2, 402):
        send(monitor, START + days * DAY, model="new", **MISS)
        monitor.advance(START + days * DAY + HOUR)
        if days == 2:
            back = copy(monitor)
            back.add_model("v29")
            windows = back.snapshot("v29", START)["windows"]
            assert (windows["1000"]["n"], windows["all"]["n"]) == (0, 2)
    assert copy(monitor).retired == ["v0"]


def test_a_checkpoint_that_lists_no_thresholds_was_decided_by_that_of_its_settings():
    """The first release's do not."""
    old = Monitor("binary")
    send(old, START, id=1, y_score=0.6)
    parts = {key: bytes(part) for key, part in old.checkpoint().items()}
    head = msgpack.decode(parts["head"])
    del head["thresholds"]
    monitor = Monitor("binary", threshold=0.7)
    monitor.load(parts | {"head": msgpack.encode(head)})
    for id in (1, 2):
        send(monitor, START, id=id, y_score=0.6)
    assert monitor.counters["duplicates"] == 1
    assert "threshold_changed" in codes(monitor, "1h", START)
