import logging
import socket
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from streameval.consumers.web import pace, prometheus, server
from streameval.consumers.web.access import Access
from streameval.consumers.web.app import Site
from streameval.consumers.web.feed import STALL_SECONDS, Feed

from ..support import PATIENCE, wait_until
from .support import TOKEN, fetch, get

PATHS = ["/", "/healthz", "/metrics", "/static/live.js"]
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


def test_a_token_guards_every_path_and_is_never_logged(start_web, caplog):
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
    assert {get(url, f"{path}?token={TOKEN}").status for path in PATHS} == {401}
    assert get(url, "/").getheader("WWW-Authenticate").startswith("Basic")
    assert TOKEN not in caplog.text


def test_a_loop_that_stops_reading_is_trouble_but_a_pause_is_not():
    now = 0
    feed = Feed(lambda: now)
    now = STALL_SECONDS
    feed.beat(reading=False, stalled=False)
    assert feed.trouble() is None
    now += 1
    assert "have not been read for 11 s" in feed.trouble()
    feed.beat(reading=True, stalled=False)
    assert feed.trouble() is None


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


def test_a_thread_rests_twenty_times_its_work_and_saves_up_only_a_second():
    now = worked = 0.0
    allowance = pace.Allowance(lambda: now, lambda: worked)
    for idle, work, rest in [(0, 0.04, 0), (0, 0.02, 0.2), (0.2, 0.01, 0.2), (999, 0.06, 0.2)]:
        now, worked = now + idle, worked + work
        assert allowance.charge() == pytest.approx(rest)
    worked += 60
    assert allowance.charge() == pytest.approx(1)


@pytest.mark.parametrize(
    ("path", "maker"),
    [("/api/page", (Site, "_page")), ("/metrics", (prometheus, "exposition"))],
    ids=["pages", "scrapes"],
)
def test_many_clients_get_no_more_than_the_share(start_web, monkeypatch, path, maker):
    starts, cost = [], 0.01

    def work(*_):
        starts.append(time.monotonic())
        end = time.thread_time() + cost
        while time.thread_time() < end:
            pass
        return b"done"

    def ask(_):
        while len(starts) < 8:
            assert get(url, path).text == "done"

    monkeypatch.setattr(*maker, work)
    url = start_web().url
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(ask, range(4)))
    # A busy machine only makes this longer.
    assert starts[7] - starts[0] >= 7 * cost / pace.SHARE - pace._HORIZON_SECONDS - 0.01


def test_no_page_is_made_for_a_client_that_has_gone(start_web, cleanup, monkeypatch):
    made, finish = [], threading.Event()

    def page(_, query):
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


def test_a_long_scrape_leaves_the_rest_answering(start_web, monkeypatch):
    began, finish = threading.Event(), threading.Event()

    def exposition(*_):
        began.set()
        assert finish.wait(PATIENCE)
        return b"done"

    monkeypatch.setattr(prometheus, "exposition", exposition)
    url, answers = start_web().url, []
    scraper = threading.Thread(target=lambda: answers.append(get(url, "/metrics").text))
    scraper.start()
    assert began.wait(PATIENCE)
    assert get(url, "/healthz").status == get(url, "/api/page").status == 200
    finish.set()
    scraper.join()
    assert answers == ["done"]
