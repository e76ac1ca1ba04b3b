"""``POST /api/events``: who may, what is answered, and that an answer means counted once."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from streameval.consumers import Service
from streameval.consumers.protocol.wire import MAX_MESSAGE_BYTES
from streameval.consumers.transport.keys import create_pair
from streameval.consumers.web import posts
from streameval.consumers.web.messages import Answer, Answered, Beat

from ..store.support import Child
from ..support import HIT, PATIENCE, all_window, status_at, unused_endpoints, wait_until
from .support import LOOPBACK, TOKEN, fetch, get, post

WRITE_TOKEN = "another-horse-another-staple"


@pytest.fixture(scope="module")
def url():
    options = unused_endpoints() | {"ingest": None, "pull": None}
    with Service("binary", state=None, http=LOOPBACK, http_write=True, **options) as service:
        yield service.endpoints["http"]


def test_the_answer_has_each_rejection_and_is_the_same_for_a_repeat(url):
    for _ in range(2):
        response = post(url, [HIT, HIT, HIT | {"y_true": 7}], {"Idempotency-Key": "a"})
        answer = json.loads(response.text)
        assert "y_true" in answer["rejections"][0].pop("text")
        rejections = [{"index": 2, "reason": "bad_y_true"}]
        assert answer == {"received": 3, "rejected": 1, "rejections": rejections}
    assert post(url, HIT, {"Idempotency-Key": "a"}).status == 422
    assert fetch(url, "/api/status")["http_write"] == "open"


def test_a_body_may_come_in_chunks_and_be_as_large_as_a_message(url):
    chunks = iter([b'{"y_true": 1, "y_score": 0.9}\n' * 1000] * 3)
    assert json.loads(post(url, chunks).text)["received"] == 3000
    assert post(url, json.dumps(HIT).encode().ljust(MAX_MESSAGE_BYTES)).status == 200
    assert post(url, iter([b" " * MAX_MESSAGE_BYTES, b"{}"])).status == 413


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b" \n", {}, 400, "empty"),
        (b'{"y_true": 1', {}, 400, "cut short"),
        (b"y_true,y_score\n1,0.9\n", {}, 400, "cannot read a JSON message"),
        (b"\x81\xa1a\x01", {}, 400, "not JSON"),
        (b"[" + b"{}," * 100_000 + b"{}]", {}, 413, "100,000 events"),
        (b"", {"Content-Length": str(1 << 40)}, 413, "16,777,216 bytes"),
        (HIT, {"Content-Type": "text/plain"}, 415, "application/json"),
        (HIT, {"Content-Encoding": "gzip"}, 415, "uncompressed"),
        (HIT, {"Origin": "http://localhost:1"}, 403, "Origin"),
        (HIT, {"Origin": "null"}, 403, "Origin"),
        (HIT, {"Host": "example.com"}, 403, "Host"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(url, body, headers, status, cause):
    response = post(url, body, headers)
    assert (response.status, cause in response.text) == (status, True), response.text


def test_its_own_origin_and_any_json_type_are_taken(url):
    assert post(url, HIT, {"Origin": url}).status == 200
    for kind in ("Application/JSON; charset=utf-8", "application/x-ndjson", "application/jsonl"):
        assert post(url, HIT, {"Content-Type": kind}).status == 200


def test_a_client_that_sends_all_before_it_reads_still_learns_why(url):
    body, headers = bytes(MAX_MESSAGE_BYTES + 1), {"Content-Type": "application/json"}
    with pytest.raises(HTTPError, match="413") as refusal:
        build_opener(ProxyHandler({})).open(Request(url + posts.PATH, body, headers))
    refusal.value.close()


@pytest.mark.parametrize("token", [None, TOKEN])
def test_writing_is_off_unless_asked_for(start_web, token):
    url, headers = start_web(token=token).url, {"Authorization": f"Bearer {TOKEN}"}
    response = post(url, HIT, headers)
    assert (response.status, "--http-write-token-file" in response.text) == (403, True)
    assert json.loads(get(url, "/api/status", headers).text)["http_write"] == "off"


def test_one_token_reads_and_the_other_writes(start_service):
    service = start_service(http=LOOPBACK, http_token=TOKEN, http_write_token=WRITE_TOKEN)
    url = service.endpoints["http"]
    reader, writer = ({"Authorization": f"Bearer {each}"} for each in (TOKEN, WRITE_TOKEN))
    for headers in ({}, reader):
        response = post(url, HIT, headers)
        assert (response.status, "--http-write-token-file" in response.text) == (401, True)
    assert get(url, "/api/status", writer).status == 401
    assert post(url, HIT, writer).status == 200
    status_at(service, 1)


def test_writing_cannot_undercut_keys_or_tokens(tmp_path):
    secret, _ = create_pair(str(tmp_path / "service"))
    for options in (
        {"http": "0.0.0.0:0"},
        {"http_token": TOKEN},
        {"http_write_token": WRITE_TOKEN},
        {"key": secret, "allow": tmp_path},
    ):
        with pytest.raises(ValueError, match="give --http-write-token-file instead"):
            Service("binary", **{"http": LOOPBACK, "http_write": True} | options)
    with pytest.raises(ValueError, match="need --http"):
        Service("binary", http_write=True)
    with pytest.raises(ValueError, match="must differ"):
        Service("binary", http=LOOPBACK, http_token=TOKEN, http_write_token=TOKEN)
    with pytest.raises(ValueError, match="write token must be 16"):
        Service("binary", http=LOOPBACK, http_write_token="")


def test_slow_and_unanswered_bodies_share_a_bounded_room(start_web, cleanup, monkeypatch):
    monkeypatch.setattr(posts, "ROOM_BYTES", 1 << 20)
    web = start_web(write=True)
    address = urlsplit(web.url)

    def begin(length):
        connection = cleanup.enter_context(
            closing(HTTPConnection(address.netloc, timeout=PATIENCE))
        )
        headers = {"Content-Type": "application/json", "Content-Length": str(length)}
        connection.request("POST", posts.PATH, b"{}".ljust(400_000), headers)
        return connection

    def is_full():
        return post(web.url, b" " * 300_000).status == 503

    slow, gone = begin(500_000), begin(400_000)
    number = web.receive().number
    gone.close()
    wait_until(is_full)
    web.send(Answered(number, Answer(200, b"{}")))
    wait_until(lambda: not is_full())
    slow.sock.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: post(web.url, b" " * 900_000).status == 400)


def test_a_stalled_service_turns_posts_away_and_tells_a_probe_no_more(start_web):
    web = start_web(token=TOKEN, write_token=WRITE_TOKEN)
    web.send(Beat(0, stalled=True))
    wait_until(lambda: get(web.url, "/healthz").status == 503)
    assert get(web.url, "/healthz").text == "stalled\n"
    assert "written" in get(web.url, "/healthz", {"Authorization": f"Bearer {TOKEN}"}).text
    response = post(web.url, HIT, {"Authorization": f"Bearer {WRITE_TOKEN}"})
    assert (response.status, response.getheader("Retry-After")) == (503, "1")


@pytest.mark.slow
def test_no_answer_comes_while_the_disk_is_full(tmp_path):
    with Child(tmp_path, http=LOOPBACK, http_write=True) as child, ThreadPoolExecutor() as pool:
        url = child.endpoints["http"]
        child.limit_files(4 << 20)
        answer = pool.submit(post, url, HIT | {"padding": "x" * (5 << 20)})
        wait_until(lambda: get(url, "/healthz").status == 503)
        assert (answer.done(), post(url, HIT).status) == (False, 503)
        child.limit_files(1 << 30)
        assert answer.result().status == 200
    with Child(tmp_path) as child:
        assert all_window(child)["n"] == 1


@pytest.mark.slow
def test_each_post_counts_once_however_often_the_service_is_killed(tmp_path, cleanup):
    def start():
        return cleanup.enter_context(Child(tmp_path, http=LOOPBACK, http_write=True))

    child, done, answered = start(), threading.Event(), []

    def load(name):
        for number in count():
            key = f"{name}-{number}"
            while key not in answered:
                with suppress(OSError, HTTPException):
                    response = post(child.endpoints["http"], [HIT] * 100, {"Idempotency-Key": key})
                    answered.extend([key] * (response.status == 200))
                done.wait(0.005)
            if done.is_set():
                return

    loaders = [threading.Thread(target=load, args=(name,), daemon=True) for name in "abc"]
    for loader in loaders:
        loader.start()
    cleanup.callback(done.set)
    for _ in range(3):
        wait_until(lambda enough=len(answered) + 30: len(answered) > enough)  # noqa: B008
        child.kill()
        child = start()
    done.set()
    for loader in loaders:
        loader.join(PATIENCE)
    child.kill()
    child = start()
    assert post(child.endpoints["http"], [HIT] * 100, {"Idempotency-Key": "a-0"}).status == 200
    assert all_window(child)["n"] == 100 * len(set(answered))
