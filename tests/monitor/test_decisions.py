"""Verdicts and alerts on streams whose truth is known. `simulations` runs these at full size."""

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.join.support import Story
from tests.monitor.simulations import (
    HOUR,
    alert_history,
    biased_pair,
    comparisons,
    ever_fires,
    first_verdict,
    in_label_order,
    minutes_to_fire,
    segment_firings,
)
from tests.routes import NOW
from tests.rows import close_to


@pytest.mark.parametrize("seed", range(5))
def test_slow_positives_give_equal_models_a_verdict_only_in_the_order_of_labels(seed):
    pair = biased_pair(seed, 10_000)
    assert first_verdict(comparisons(*pair, tick=120)) is None
    assert first_verdict(in_label_order(*pair))["verdict"] == "better"


@pytest.mark.parametrize("seed", range(3))
def test_a_clearly_better_model_is_found_in_spite_of_slow_positives(seed):
    found = first_verdict(comparisons(*biased_pair(seed, 10_000, edge=0.1), tick=120))
    assert found["verdict"] == "better"
    assert found["interval"][0] < -0.01 < found["interval"][1]


def test_a_steady_share_of_late_labels_does_not_prevent_a_verdict():
    labels, scores = biased_pair(0, 20_000, edge=0.1)
    delays = np.where(np.arange(20_000) % 20, 10, 200)
    *_, last = comparisons(labels, scores, 60, delays, settle_after=100)
    assert (last["verdict"], last["n"], last["waiting"]) == ("better", 20_000, 0)
    assert last["late"] == 1000


def test_labels_that_are_known_to_come_late_widen_the_interval_while_others_are_missing():
    readings = list(comparisons(*biased_pair(0, 20_000), tick=120, settle_after=600))
    informed = [reading for reading in readings if reading["late"] >= reading["waiting"] > 0]
    assert len(informed) > 10
    assert first_verdict([*informed, readings[-1]]) is None


def test_the_champion_leads_on_its_own_rows_and_loses_on_those_that_both_scored():
    monitor = Monitor("binary", windows=["all"], champion="v1")
    labels = np.arange(20_000) % 2
    rng = np.random.default_rng(0)
    right = {"v1": rng.permutation(10_000) < 8900, "v2": rng.permutation(10_000) < 9100}
    right["v1"] = np.concatenate([right["v1"], np.arange(10_000) < 9900])  # the easy ids
    for model, hits in right.items():
        truth = labels[: len(hits)]
        events = Event(model=model, id=np.arange(len(hits)), y_true=truth, y_pred=truth == hits)
        monitor.observe_columns(events, len(hits), NOW)
    champion, challenger = monitor.snapshots(NOW)
    overall = [each["windows"]["all"]["metrics"]["accuracy"] for each in (champion, challenger)]
    paired = challenger["comparison"]
    assert (overall, champion["comparison"]) == ([0.94, 0.91], None)
    assert (paired["champion_metrics"]["accuracy"], paired["metrics"]["accuracy"]) == (0.89, 0.91)
    assert (paired["verdict"], paired["loss"], paired["n"]) == ("better", "zero_one", 10_000)


def test_both_models_are_measured_with_the_champion_s_weights():
    labels, scores = biased_pair(0, 500)
    scores["cautious"] = np.random.default_rng(1).random(500)
    weights = np.arange(500) % 7
    monitor = Monitor("binary", champion="bold")
    for model, weight in [("bold", weights), ("cautious", None)]:
        events = Event(model=model, id=np.arange(500), y_score=scores[model], weight=weight)
        monitor.observe_columns(events, 500, NOW)
    monitor.observe_columns(Event(id=np.arange(500), y_true=labels), 500, NOW)
    paired = monitor.snapshot("cautious", NOW)["comparison"]
    ours, theirs = paired["metrics"], paired["champion_metrics"]
    for metrics, model in [(ours, "cautious"), (theirs, "bold")]:
        expected = sk.roc_auc_score(labels, scores[model], sample_weight=weights)
        assert metrics["auc"] == close_to(expected)
    assert paired["difference"] == close_to(ours["brier"] - theirs["brier"])


def test_a_few_missing_labels_hold_up_no_other_pair():
    labels, scores = biased_pair(0, 5000, edge=0.1)
    story = Story(champion="bold", settle_after=100)
    for model, column in scores.items():
        events = Event(model=model, id=np.arange(5000), y_score=column)
        story.monitor.observe_columns(events, 5000, NOW)
    ids = np.delete(np.arange(5000), [0, 1, 2500])
    story.monitor.observe_columns(Event(id=ids, y_true=labels[ids]), len(ids), NOW)
    early = story.at(1).label(0, labels[0]).snapshot("cautious")
    late = story.at(100).snapshot("cautious")["comparison"]
    assert (early["comparison"]["n"], early["comparison"]["verdict"]) == (4998, "better")
    assert (early["findings"], early["comparison"]["waiting"], late["waiting"]) == ([], 0, 2)
    assert early["comparison"]["interval"][1] - late["interval"][1] == close_to(2 / 4998)


def test_the_loss_can_change_at_a_restart():
    story = Story(champion="v1").predict("a", 0.5, model="v1").predict("a", y_true=1).at(1)
    compared = Story(champion="v1", loss="log_loss").load(story).snapshot()["comparison"]
    assert (compared["loss"], compared["difference"]) == ("log_loss", close_to(np.log(0.5 / 0.9)))


@pytest.mark.slow
def test_healthy_segments_wake_nobody_and_one_that_falls_to_chance_is_caught():
    healthy, fallen = segment_firings(0)
    assert max(healthy.values()) <= 2
    assert max(fallen.values()) <= 2 * HOUR


def test_a_comparison_says_what_it_lacks():
    def codes():
        return [finding["code"] for finding in story.snapshot()["findings"]]

    story = Story(champion="v1", settle_after=10, label_timeout=20)
    story.send(model="v1", y_true=1, y_score=0.9).send(y_true=1, y_score=0.9)
    assert codes() == ["nothing_compared"]
    story.predict("a", model="v1").predict("a", y_true=1).predict("b", model="v1").predict("b")
    assert codes() == []
    story.at(10)
    assert codes() == ["comparison_lacks_labels"]
    story.at(20)
    assert codes() == []


@pytest.mark.parametrize("seed", range(2))
def test_a_healthy_model_wakes_nobody(seed):
    assert not ever_fires(alert_history(seed, 4 * HOUR, tick=120))


@pytest.mark.parametrize("seed", range(2))
def test_a_fall_in_auc_fires_soon_after_its_rows_settle_and_stays_firing(seed):
    history = list(alert_history(seed, 4 * HOUR, fall_at=1.5 * HOUR, tick=120))
    assert minutes_to_fire(history, 1.5 * HOUR) <= 65
    states = [state for _, state, _ in history]
    assert set(states[states.index("firing") :]) == {"firing"}
