"""Alerts reach their webhooks in order, whatever those do, and their addresses reach nobody."""

import json
import logging
from base64 import b64encode

import pytest

from streameval.consumers import Service, Subscriber
from streameval.consumers.service import state as state_module
from streameval.consumers.service import webhooks
from streameval.consumers.service.addresses import Addresses
from streameval.consumers.service.config import make_config

from ..store.support import Child, Run, contents
from ..support import PATIENCE, wait_until
from .receiver import SECRET, Receiver

RULE = {"name": "low", "metric": "accuracy", "below": 0.8, "window": 50}
SETTINGS = {"windows": [50], "alerts": [RULE]}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(webhooks, "FIRST_DELAY", 0.01)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def turn(make_producer):
    """Has a model's alert fire or resolve."""

    def turn(service, model, state, **tags):
        producer = make_producer(service.endpoints["ingest"], model=model)
        producer.log_many(y_true=[1] * 50, y_pred=[state == "ok"] * 50, tags=tags)
        with Subscriber(service.endpoints["publish"], model=model, timeout=PATIENCE) as snapshots:
            return next(a for each in snapshots for a in each["alerts"] if a["state"] == state)

    return turn


def status_when(service, condition):
    with Subscriber(service.endpoints["publish"]) as subscriber:

        def holds():
            subscriber.receive(0.02)
            return subscriber.status and condition(subscriber.status["webhooks"])

        wait_until(holds)
        return subscriber.status


def test_a_call_has_the_alert_and_names_stay_text(start_service, receiver, turn):
    rule = RULE | {"segment": "site", "webhook": receiver.url.replace("//", "//me:p%40ss@")}
    service = start_service(windows=[50], segments=["site"], alerts=[rule])
    alert = turn(service, "<!channel>", "firing", site="<@U1>&\n*b*")
    turn(service, "<!channel>", "ok", site="<@U1>&\n*b*")
    assert receiver.expect(2) == [("<!channel>", "firing"), ("<!channel>", "ok")]
    fired, resolved = receiver.taken
    assert fired.keys() >= alert.keys()
    assert fired["rule"] == alert["rule"]
    assert "webhook" not in fired["rule"]
    names = "default/&lt;!channel&gt; site=&lt;@U1&gt;&amp;\\n*b*"
    assert fired["text"] == f"low is firing for {names}: {fired['reason']}"
    assert resolved["text"].startswith("low has resolved for")
    assert (fired["mrkdwn"], fired["id"] != resolved["id"]) == (False, True)
    headers = receiver.tried[0][1]
    assert headers["Content-Type"] == "application/json"
    assert headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"


def test_an_alert_that_only_gains_data_calls_nobody():
    hooks = webhooks.Webhooks(Run(None).store)
    hooks.use(Addresses("http://127.0.0.1:1"))
    change = {"stream": "s", "name": "low", "state": "ok", "was": "no_data"}
    assert hooks.calls_for([change, change | {"state": "no_data", "was": "ok"}]) == []


def test_whatever_fails_is_tried_again_in_order_and_never_named(
    start_service, receiver, turn, tmp_path, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(webhooks, "_LONGEST_DELAY", 0.01)
    receiver.answer = 500
    service = start_service(state=tmp_path, webhook=receiver.url, **SETTINGS)
    changes = [("v1", "firing"), ("v2", "firing"), ("v1", "ok")]
    for change in changes:
        turn(service, *change)
    status_when(service, lambda hooks: hooks["waiting"] == 3)
    causes = {500: "500", 302: "redirects", 307: "307", "hang up": "Disconnected"}
    for answer, cause in (causes | {"babble": "BadStatusLine"}).items():
        receiver.answer = answer
        status = status_when(service, lambda hooks, cause=cause: cause in (hooks["error"] or ""))
        assert status["webhooks"]["waiting"] == 3
        assert SECRET not in json.dumps(status)
    receiver.answer = 200
    assert receiver.expect(3) == changes
    status_when(service, lambda hooks: hooks == {"waiting": 0, "dropped": 0, "error": None})
    service.stop()
    assert {path for path, _ in receiver.tried} == {f"/{SECRET}"}
    assert "the webhook of alert 'low' in stream 'default' fails" in caplog.text
    assert SECRET not in caplog.text
    assert not any(SECRET.encode() in data for data in contents(tmp_path).values())


def test_a_webhook_that_hangs_holds_up_nothing_else(start_service, receiver, turn, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.3)
    with Receiver("hang") as stuck:
        alerts = [RULE | {"name": "stuck", "webhook": stuck.url}, RULE]
        service = start_service(windows=[50], alerts=alerts, webhook=receiver.url)
        turn(service, "v1", "firing")
        turn(service, "v1", "ok")
        wait_until(lambda: [each for each in receiver.taken if each["state"] == "ok"])
        status_when(
            service, lambda x: "'stuck' in" in (x["error"] or "") and "answer" in x["error"]
        )
        stuck.answer = 200
        assert stuck.expect(2)[0] == ("v1", "firing")


def test_the_oldest_calls_make_room_and_the_rest_go_to_a_mended_address(
    start_service, receiver, turn, tmp_path, monkeypatch
):
    monkeypatch.setattr(state_module, "MAX_CALLS", 2)
    no_tls = receiver.url.replace("http", "https")
    service = start_service(state=tmp_path, webhook=no_tls, **SETTINGS)
    for model in "abc":
        turn(service, model, "firing")
    status_when(service, lambda hooks: hooks["dropped"] == 1 and hooks["error"])
    service.stop()
    start_service(state=tmp_path, webhook=receiver.url, **SETTINGS)
    assert receiver.expect(2) == [("b", "firing"), ("c", "firing")]


def test_a_reload_changes_webhooks_and_a_removed_rule_ends_at_its_own(
    start_service, receiver, turn, tmp_path
):
    path, stream = tmp_path / "config.toml", "[streams.default]\ntask = 'binary'\nwindows = [50]\n"
    rule = "alerts = [{name = 'low', metric = 'accuracy', below = 0.8, window = 50, webhook = %r}]"
    with Receiver(404) as wrong:
        path.write_text(stream + rule % wrong.url)
        service = start_service(None, config=path)
        turn(service, "v1", "firing")
        path.write_text(stream + "treshold = 1\n" + rule % receiver.url)
        assert not service.reload()
        tries = len(wrong.tried)
        wait_until(lambda: len(wrong.tried) > tries + 1)
        for text in (stream + rule % receiver.url, f"webhook = {wrong.url!r}\n{stream}"):
            path.write_text(text)
            assert service.reload()
        assert receiver.expect(2) == [("v1", "firing"), ("v1", "ok")]


@pytest.mark.slow
def test_calls_survive_a_kill_and_are_not_made_again_after_a_stop(tmp_path, receiver, turn):
    receiver.answer, options = 503, SETTINGS | {"webhook": receiver.url}
    for state in ("firing", "ok"):
        with Child(tmp_path, **options) as child:
            turn(child, "v1", state)
    receiver.answer = 200
    for model in ("v2", "v3"):
        with Child(tmp_path, **options) as child:
            turn(child, model, "firing")
            assert child.stop() == 0
    assert receiver.expect(4) == [
        ("v1", "firing"),
        ("v1", "ok"),
        ("v2", "firing"),
        ("v3", "firing"),
    ]


def test_the_nearest_webhook_is_used_and_none_is_in_the_config(tmp_path):
    rule = "silent = 'labels', for = '1h'"
    (path := tmp_path / "config.toml").write_text(
        f"""webhook = "http://localhost/top"
        streams.a.task = "binary"
        [streams.b]
        task = "binary"
        webhook = "http://localhost/stream"
        alerts = [
            {{name = "own", {rule}, webhook = "http://localhost/rule"}},
            {{name = "mute", {rule}, webhook = "none"}},
        ]"""
    )
    for flag, top in ((None, "http://localhost/top"), ("none", None)):
        config = make_config(path, addresses=(addresses := Addresses(flag)))
        found = [addresses.of(*each) for each in [("a", "own"), ("b", "x"), ("b", "own")]]
        assert found == [top, "http://localhost/stream", "http://localhost/rule"]
        assert addresses.of("b", "mute") is None
        assert "localhost" not in repr(config)


@pytest.mark.parametrize(
    "address",
    [SECRET, f"file:///{SECRET}", f"http://localhost:{SECRET}", f"http://localhost/ {SECRET}", 5],
)
def test_a_bad_address_is_refused_without_being_quoted(address):
    with pytest.raises(ValueError, match=r"^webhook: expected an http.* address, or none$"):
        Service("binary", webhook=address)
