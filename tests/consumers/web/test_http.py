import logging
import socket
import threading
import time
from base64 import b64encode
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from streameval.consumers.web import prometheus, server
from streameval.consumers.web.access import Access
from streameval.consumers.web.app import Site
from streameval.consumers.web.channel import Channel
from streameval.consumers.web.latest import STALL_SECONDS, Latest
from streameval.consumers.web.messages import Beat

from ..support import PATIENCE, wait_until
from .support import TOKEN, fetch, get

PATHS = ["/", "/healthz", "/metrics", "/static/page.js"]
PATHS += [f"/api/{name}" for name in ("snapshots", "status", "history", "page", "vocabulary")]


def test_snapshots_come_as_a_list_whole_or_by_name(start_web, simulated):
    assert fetch(start_web().url, "/api/snapshots") == []
    snapshots = [each for _, rounds in simulated.values() for each in rounds[-1]]
    url = start_web(snapshots).url
    assert fetch(url, "/api/snapshots") == snapshots
    assert fetch(url, "/api/snapshots", stream="fraud", model="v2") == [snapshots[1]]
    history = wait_until(lambda: fetch(url, "/api/history", stream="fraud", metric="f1")["series"])
    assert history[0]["metrics"] == {"f1": [snapshots[0]["windows"]["2000"]["metrics"]["f1"]]}


def test_a_query_that_can_never_match_is_told_why(start_web, simulated):
    url = start_web(simulated["binary"][1][-1]).url
    for query, cause in {
        "history?since=yesterday": "since",
        "history?since=nan": "since",
        "history?since=2&until=1": "the earlier first",
        "history?points=1000000": "points",
        "history?modle=v1": "modle",
        "history?metric=auc&metric=nope": "metric is 'nope': expected one of tp, ",
        "history?stream=fraud&metric=mae": "metric is 'mae'",
        "history?window=hourly": "a window is 'hourly'",
        "history?model=": "model is ''",
        "snapshots?stream=" + "x" * 257: "1 to 256 bytes",
        "snapshots?model=v1&model=v2": "model is given more than once",
        "status?stream=fraud": "stream",
    }.items():
        response = get(url, f"/api/{query}")
        assert (response.status, cause in response.text) == (400, True), (query, response.text)
    assert fetch(url, "/api/history", stream="later", window="5m", metric="mae")["series"] == []


def test_it_is_read_only_and_serves_only_its_own_files(start_web):
    url = start_web().url
    for path in PATHS:
        response = get(url, path)
        assert response.status == get(url, path, method="HEAD").status == 200
        policy = response.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert {get(url, path, method=each).status for each in ("POST", "PUT", "DELETE")} == {405}
    assert get(url, "/static/../app.py").status == 404


def test_on_loopback_a_foreign_host_is_refused(start_web):
    url = start_web().url
    for host in ("localhost:8080", "LOCALHOST", "127.0.0.1", "[::1]:5580"):
        assert get(url, "/", {"Host": host}).status == 200
    for host in (
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com:80",
        "a@localhost",
        "",
    ):
        assert {get(url, path, {"Host": host}).status for path in PATHS} == {403}


@pytest.mark.parametrize(
    "address", ["0.0.0.0:5580", "*:5580", "[::]:5580", "192.0.2.1:80", "a.example:80"]
)
def test_beyond_loopback_it_needs_a_token_and_takes_any_host(address):
    with pytest.raises(ValueError, match=r"beyond loopback.*--http-token-file"):
        Access(address)
    access = Access(address, TOKEN)
    assert access.takes_host("metrics.example")
    assert not access.takes_credentials("")
    assert access.takes_credentials(f"Bearer {TOKEN}")


@pytest.mark.parametrize("address", ["5580", ":5580", "127.0.0.1", "127.0.0.1:70000", "", 5580])
def test_a_bad_address_is_refused(address):
    with pytest.raises(ValueError, match="expected HOST:PORT or none"):
        Access(address)


@pytest.mark.parametrize("token", ["", "tiny", f"{TOKEN} x", f"{TOKEN}é", TOKEN.encode()])
def test_a_weak_token_is_refused_without_being_quoted(token):
    with pytest.raises(ValueError, match=r"^the http token must be 16 or more ASCII.* no space$"):
        Access("127.0.0.1:0", token)


def test_a_token_guards_every_path_but_healthz_and_is_never_logged(start_web, caplog):
    caplog.set_level(logging.DEBUG)
    url = start_web(token=TOKEN).url
    basic = b64encode(f"anyone:{TOKEN}".encode()).decode()
    for header in (f"Bearer {TOKEN}", f"basic {basic}"):
        assert {get(url, path, {"Authorization": header}).status for path in PATHS} == {200}
    for header in (
        "",
        TOKEN,
        "Bearer",
        f"Bearer {TOKEN}x",
        f"Basic {TOKEN}",
        "Basic é",
        "Bearer é",
    ):
        assert get(url, "/metrics", {"Authorization": header}).status == 401
    guarded = [path for path in PATHS if path != "/healthz"]
    assert {get(url, f"{path}?token={TOKEN}").status for path in guarded} == {401}
    assert get(url, "/healthz").text == "ok\n"
    assert get(url, "/").getheader("WWW-Authenticate").startswith("Basic")
    assert TOKEN not in caplog.text


def test_a_service_that_stops_reading_or_speaking_is_trouble_but_a_pause_is_not():
    latest = Latest([Beat(read_at=100, stalled=False)])
    assert latest.trouble(lambda: 100 + STALL_SECONDS) is None
    assert "have not been read for 11 s" in latest.trouble(lambda: 111)
    latest.take(Beat(read_at=111, stalled=False))
    assert latest.trouble(lambda: 111) is None


def test_healthz_fails_once_the_last_beat_is_old(start_web):
    web = start_web()
    assert get(web.url, "/healthz").status == 200
    web.send(Beat(time.monotonic() - STALL_SECONDS - 1, stalled=False))
    wait_until(lambda: get(web.url, "/healthz").status == 503)
    assert get(web.url, "/healthz").text.startswith("stalled: the inputs have not been read for")


def connect(web, cleanup):
    address = urlsplit(web.url)
    return cleanup.enter_context(
        socket.create_connection((address.hostname, address.port), PATIENCE)
    )


def is_closed(client):
    with suppress(ConnectionResetError):
        return client.recv(1) == b""
    return True


def test_silent_clients_make_room_for_others(start_web, cleanup):
    web = start_web()
    clients = [connect(web, cleanup) for _ in range(server.MAX_CONNECTIONS + 10)]
    assert get(web.url, "/healthz").text == "ok\n"
    assert all(map(is_closed, clients[:10]))


def test_half_a_request_is_not_waited_for(start_web, cleanup, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 0.05)
    client = connect(start_web(), cleanup)
    with suppress(ConnectionError):
        client.sendall(b"GET / HT")
    assert is_closed(client)


def test_a_client_that_does_not_read_holds_up_neither_others_nor_the_end(
    start_web, cleanup, simulated, caplog
):
    web = start_web([simulated["binary"][1][-1][0] | {"padding": "x" * (32 << 20)}])
    client = connect(web, cleanup)
    client.sendall(b"GET /api/snapshots HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"
    assert get(web.url, "/healthz").status == 200
    web.close()
    assert caplog.text == ""


def test_a_client_that_leaves_before_a_long_answer_is_not_logged(start_web, cleanup, caplog):
    names = [{"stream": "s", "model": str(at), "time": 0} for at in range(100)]
    web = start_web([each | {"windows": {}, "alerts": []} for each in names])
    for _ in range(5):
        with connect(web, cleanup) as client:
            client.sendall(b"GET /api/snapshots HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert client.recv(1) == b"H"
    assert len(fetch(web.url, "/api/snapshots")) == 100
    assert caplog.text == ""


def test_no_page_is_made_for_a_client_that_has_gone(start_web, cleanup, monkeypatch):
    made, finish = [], threading.Event()

    def page(_, query, details):
        made.append(query.model)
        assert finish.wait(PATIENCE)
        return b"done"

    monkeypatch.setattr(Site, "_page", page)
    web = start_web()
    for model in ("first", "gone"):
        client = connect(web, cleanup)
        client.sendall(f"GET /api/page?model={model} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        wait_until(lambda: made)
    client.shutdown(socket.SHUT_WR)
    assert is_closed(client)
    finish.set()
    assert get(web.url, "/api/page?model=last").text == "done"
    assert made == ["first", "last"]


def test_a_job_that_never_ends_stops_the_signs_of_life(start_web, cleanup, monkeypatch):
    began, finish, signs = threading.Event(), threading.Event(), []
    monkeypatch.setattr(server, "_RECORD_SECONDS", 0.001)
    monkeypatch.setattr(
        Channel, "show_life", lambda it, show=Channel.show_life: signs.append(show(it))
    )
    monkeypatch.setattr(Site, "_page", lambda *_: began.set() or (finish.wait(PATIENCE) and b""))
    web = start_web()
    connect(web, cleanup).sendall(b"GET /api/page HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert began.wait(PATIENCE)
    signs.clear()
    assert [get(web.url, "/healthz").status for _ in range(10)] == [200] * 10
    assert not signs
    finish.set()
    wait_until(lambda: signs)


def test_a_long_scrape_leaves_healthz_answering_and_is_shared(start_web, cleanup, monkeypatch):
    made, finish = [], threading.Event()

    def exposition(*_):
        made.append(b"done")
        assert finish.wait(PATIENCE)
        return b"done"

    monkeypatch.setattr(prometheus, "exposition", exposition)
    web = start_web()
    scrapers = [connect(web, cleanup) for _ in range(3)]
    for each in scrapers:
        each.sendall(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n")
    wait_until(lambda: made)
    assert get(web.url, "/healthz").status == get(web.url, "/api/status").status == 200
    finish.set()
    for each in scrapers:
        assert cleanup.enter_context(each.makefile("rb")).read().endswith(b"\r\n\r\ndone")
    assert len(made) == 1
