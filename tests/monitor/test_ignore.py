"""A label that equals `ignore` leaves its rows out, whenever it comes."""

import pickle

import numpy as np
import pytest

from streameval import Monitor, accumulators
from streameval.monitor import Event


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_only_the_labels_that_stand_are_counted(task):
    rng, count = np.random.default_rng(0), 300
    settings = {"windows": ["1h", "all"], "segments": ["half"], "champion": "a", "ignore": -100}
    monitor, other = (Monitor(task, settle_after=5, **settings) for _ in range(2))
    decisions, labels = rng.integers(2, size=(2, count)).tolist(), {}
    events = [
        {"id": id, "model": model, "y_pred": decisions[at][id], "tags": {"half": id % 2}}
        for id in range(count)
        for at, model in enumerate("ab")
    ]
    for id, label in zip(
        rng.integers(count, size=900), rng.choice([0, 1, -100, None], 900), strict=True
    ):
        events.append({"id": int(id), "y_true": label, "retract": label is None})
    for at, event in enumerate(rng.permutation(events)):
        (other if event["id"] % 5 == 0 else monitor).observe(event, now=at / 10)
        if "y_true" in event:
            labels[event["id"]] = event["y_true"]
        if at % 500 == 0:
            monitor = pickle.loads(pickle.dumps(monitor))
    monitor.merge(other)

    scored = [id for id, label in labels.items() if label in (0, 1)]
    expected = accumulators.accumulator_for(task)
    expected.update_many([labels[id] for id in scored], [decisions[1][id] for id in scored])
    waiting = sum(labels.get(id) is None for id in range(count))
    snapshot = pickle.loads(pickle.dumps(monitor)).snapshot("b", now=200)
    for window in snapshot["windows"].values():
        assert (window["n"], window["pending"], window["expired"]) == (len(scored), waiting, 0)
        assert window["confusion"]["counts"] == expected.confusion_matrix.tolist()
    assert sum(x["all"]["n"] for x in snapshot["segments"]["half"].values()) == len(scored)
    assert snapshot["comparison"]["n"] == len(scored)
    assert snapshot["comparison"]["metrics"]["accuracy"] == expected.accuracy
    assert snapshot["counters"]["pending"] == 2 * waiting


def test_a_late_label_that_is_ignored_ends_the_wait():
    monitor = Monitor("binary", ignore="unsure", label_timeout=100)
    monitor.observe({"id": 1, "y_score": 0.9}, now=0)
    monitor.observe({"id": 1, "y_true": "unsure"}, now=10)
    monitor.observe_columns(Event(y_true=["unsure", 1] * 20, y_score=np.full(40, 0.9)), 40, now=10)
    for now in 10, 1000:
        counters = (snapshot := monitor.snapshot("default", now))["counters"]
        assert (counters["ignored"], counters["pending"], counters["expired"]) == (21, 0, 0)
        assert [snapshot["windows"][name]["n"] for name in ("1000", "all")] == [20, 20]


def test_with_a_default_label_an_ignored_row_is_not_defaulted():
    monitor = Monitor("binary", ignore=-1, default_label=0, label_timeout=100)
    for event in {"id": 1, "y_pred": 1}, {"id": 2, "y_pred": 1}, {"id": 1, "y_true": -1}:
        monitor.observe(event, now=0)
    snapshot = pickle.loads(pickle.dumps(monitor)).snapshot("default", now=200)
    assert (snapshot["windows"]["all"]["n"], snapshot["counters"]["ignored"]) == (1, 1)


def test_settings_that_do_not_go_with_it_are_refused():
    with pytest.raises(ValueError, match="not regression"):
        Monitor("regression", ignore=0)
    with pytest.raises(ValueError, match="default_label cannot"):
        Monitor("binary", ignore=0, default_label=0, label_timeout=1)
    stored = {name: bytes(part) for name, part in Monitor("binary").checkpoint().items()}
    with pytest.raises(ValueError, match="ignore"):
        Monitor("binary", ignore=0).load(stored)
