"""Reloading the config, and retiring models, in a service that runs on."""

import json
from urllib.request import urlopen

import pytest

from streameval.consumers import Subscriber
from streameval.consumers.cli.views.received import Received
from streameval.consumers.service import state
from streameval.consumers.service.entries import AlertState, Reload

from ..store.support import Run, declaring, settings
from ..support import HIT, PATIENCE, all_window, unused_address, wait_until

STREAM = "[streams.default]\ntask = 'binary'\n"
RULE = {"name": "low", "metric": "accuracy", "below": 0.9, "window": "all"}
MISS = {"y_true": 0, "y_score": 0.9}


def reload(run, config):
    run.store.count(Reload(run.store.now(), config))


def status_when(subscriber, holds):
    def arrived():
        subscriber.receive(0.02)
        return subscriber.status and holds(subscriber.status)

    wait_until(arrived)
    return subscriber.status


def test_a_good_file_applies_and_a_bad_one_changes_nothing(
    tmp_path, start_service, make_producer, caplog
):
    path, received = tmp_path / "streams.toml", Received()
    path.write_text(STREAM)
    service = start_service(None, config=path)
    producer = make_producer(service.endpoints["ingest"])
    files = [
        (f"{STREAM}threshold = 0.95\n[", "streams.toml"),
        (f"{STREAM}threshold = 0.95\nlogits = true", "stored with logits"),
        (f"{STREAM}[streams.default.models.default]\nthreshold = 0.95", None),
    ]
    with Subscriber(service.endpoints["publish"]) as subscriber:
        for text, error in files:
            producer.log(**HIT)
            producer.flush(PATIENCE)
            path.write_text(text)
            assert service.reload() == (error is None)
            status = status_when(
                subscriber,
                lambda x, error=error: (
                    error in str(x["config_error"]) if error else not x["config_error"]
                ),
            )
            received.add_status(status, 0)
            assert [error in each for each in received.warnings()] == [True] * bool(error)
            assert (error or "") in caplog.text
    producer.log(**HIT)
    producer.flush(PATIENCE)
    assert all_window(service)["metrics"]["recall"] == 3 / 4
    service.stop()
    assert not service.reload()


@pytest.mark.parametrize("checkpoint", [False, True])
def test_reloads_and_retirements_survive_a_crash(tmp_path, checkpoint):
    last = declaring("default", threshold=0.95, segments=list("abc"), windows=["5m", "all"])
    run = Run(tmp_path, declaring("default", "other"))
    run.send(HIT, HIT | {"model": "old"}, HIT | {"stream": "other"}, {"id": 1, "y_score": 0.9})
    if checkpoint:
        run.checkpoint()
    run.time += 10
    reload(run, last)
    run.send(HIT | {"tags": {"c": 1}}, {"model": "old", "retire": True})
    if checkpoint:
        run.checkpoint()
    run.send({"id": 1, "y_true": 1})
    before = run.numbers()
    assert before[0]["models"] == {"default": ["default"]}
    assert run.snapshot()["windows"]["all"]["metrics"]["recall"] == 2 / 3
    run.crash()
    with Run(tmp_path, last, at=run.time) as run:
        assert run.numbers() == before
        reload(run, declaring("other"))
        assert run.rows("other")["all"] == 1


@pytest.mark.parametrize("how", ["retired", "rule removed", "stream removed"])
def test_an_alert_s_last_change_outlives_a_crash_until_it_is_published(tmp_path, how):
    def publish(run):
        monitor = run.store.state.monitors["default"]
        changes = monitor.take_alert_changes()
        run.store.count(AlertState(run.store.now(), "default", monitor.alert_state))
        return [each["state"] for each in changes]

    run = Run(tmp_path, config := settings(alerts=[RULE]))
    run.send(*[MISS] * 40)
    run.snapshot()
    assert publish(run) == ["firing"]
    if how == "retired":
        run.send({"retire": True})
    else:
        reload(run, config := settings() if how == "rule removed" else declaring("other"))
    for expected in (["ok"], []):
        run.crash()
        run = Run(tmp_path, config)
        assert publish(run) == expected
    run.store.close()


def test_a_lower_max_ids_is_reached_in_steps_that_a_replay_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_MOST_IDS_SHED", 100)
    run = Run(tmp_path)
    run.send(*(HIT | {"id": id} for id in range(1000)))
    reload(run, config := settings(max_ids=700))
    forgotten = []
    for id in range(1000, 1005):
        run.send(HIT | {"id": id})
        forgotten.append(run.snapshot()["counters"]["forgotten"])
    assert 100 <= forgotten[0] < 110
    assert 305 <= forgotten[-1] < 310
    before = run.numbers()
    run.crash()
    with Run(tmp_path, config) as run:
        assert run.numbers() == before


def test_a_retired_model_leaves_every_view(start_service, make_producer):
    service = start_service(alerts=[RULE], http=unused_address())
    producer, publish = make_producer(service.endpoints["ingest"]), service.endpoints["publish"]

    def get(path):
        with urlopen(service.endpoints["http"].rstrip("/") + path, timeout=PATIENCE) as answer:
            return answer.read().decode()

    with Subscriber(publish, timeout=PATIENCE, alerts=True) as alerts:
        status_when(alerts, bool)
        producer.log_many(model="old", y_true=[0] * 40, y_score=[0.9] * 40)
        assert next(alerts)["state"] == "firing"
        wait_until(lambda: 'model="old"' in get("/metrics"))
        received = Received()
        with Subscriber(publish, timeout=PATIENCE) as subscriber:
            received.add_snapshot(next(subscriber), 0)
        assert producer.retire("old")
        assert next(alerts)["state"] == "ok"
        status = status_when(alerts, lambda status: status["models"] == {"default": []})
    received.add_status(status, 0)
    assert (received.models, status["labels_only"], status["rejected"]) == ([], [], 0)
    with Subscriber(publish) as subscriber:
        assert subscriber.receive(0.1) is None
    wait_until(lambda: 'model="old"' not in get("/metrics"))
    assert json.loads(get("/api/page"))["models"] == []
    assert [each["n"] for each in json.loads(get("/api/periods?model=old"))] == [40]
