"""Alerts from a real service: published once, and kept across any kind of restart."""

import json

import pytest
import zmq

from streameval.consumers import Subscriber

from ..store.support import Child
from ..support import PATIENCE, wait_until

CONFIG = """
[streams."a/b"]
task = "binary"
champion = "v1"
windows = [50, "all"]

[[streams."a/b".alerts]]
name = "low"
metric = "accuracy"
below = 0.8
window = 50
for = "0.05s"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return str(tmp_path / "config.toml")


def listening(endpoint, **options):
    subscriber = Subscriber(endpoint, timeout=PATIENCE, alerts=True, **options)
    wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
    return subscriber


def send(producer, right, model="v2"):
    producer.log_many(stream="a/b", model=model, y_true=[1] * 50, y_pred=[right] * 50)
    producer.flush(PATIENCE)


def test_each_change_goes_out_once_on_its_model_s_topic(
    start_service, config, make_producer, open_socket, cleanup
):
    endpoints = start_service(None, config=config).endpoints
    producer = make_producer(endpoints["ingest"])
    plain = open_socket(zmq.SUB, endpoints["publish"])
    plain.subscribe(b"alert/")
    plain.subscribe(b"status/")
    plain.recv_multipart()
    plain.unsubscribe(b"status/")
    alerts = cleanup.enter_context(listening(endpoints["publish"], model="v2"))

    send(producer, right=0)
    fired = next(alerts)
    assert fired.items() >= {"name": "low", "stream": "a/b", "state": "firing", "value": 0}.items()
    topic, payload = plain.recv_multipart()
    assert (topic, json.loads(payload)) == (b"alert/a%2Fb/v2/", fired)

    newcomer = cleanup.enter_context(listening(endpoints["publish"], stream="a/b"))
    send(producer, right=0, model="v1")
    assert next(newcomer)["model"] == "v1"
    send(producer, right=1)
    assert (next(alerts)["state"], next(newcomer)["state"]) == ("ok", "ok")


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_after_a_restart_it_is_still_firing_and_has_not_fired_again(
    end, tmp_path, config, make_producer, cleanup
):
    options = {"task": None, "config": config}
    child = cleanup.enter_context(Child(tmp_path / "state", **options))
    producer = make_producer(child.endpoints["ingest"])
    with listening(child.endpoints["publish"]) as alerts:
        send(producer, right=0)
        fired = next(alerts)
        getattr(child, end)()

    child = cleanup.enter_context(Child(tmp_path / "state", **options, **child.endpoints))
    with listening(child.endpoints["publish"]) as alerts:
        with Subscriber(child.endpoints["publish"], timeout=PATIENCE) as snapshots:
            [alert] = next(snapshots)["alerts"]
        assert (alert["state"], alert["since"]) == ("firing", fired["since"])
        send(producer, right=1)
        assert next(alerts)["state"] == "ok"


def test_a_timeout_says_that_no_alert_came(service):
    with (
        Subscriber(service.endpoints["publish"], timeout=0.05, alerts=True) as alerts,
        pytest.raises(TimeoutError, match="no alert"),
    ):
        next(alerts)
