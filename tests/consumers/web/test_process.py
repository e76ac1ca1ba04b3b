"""The HTTP process: what it inherits, how it ends, and how it is started again."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import zmq

from streameval.consumers import ServiceError
from streameval.consumers.service import web_process
from streameval.consumers.service.web_process import WebProcess
from streameval.consumers.store import history
from streameval.consumers.web.access import Access, url_of
from streameval.consumers.web.messages import Setup

from ..store.support import execute
from ..support import FREE, HIT, PATIENCE, unused_address, wait_until
from .support import LOOPBACK, TOKEN, fetch, get, published

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it reads /proc")

READING = SimpleNamespace(accepting=True, stalled=False)
SERVE = "serve", "--task", "binary", "--ingest", FREE, "--publish", FREE

# It has no `if __name__` guard, and a fork that keeps every descriptor open until its input ends.
PROGRAM = f"""
import os, socket, sys
from streameval.consumers import Service

socket.setdefaulttimeout(0.001)
os.set_inheritable(os.open(__file__, os.O_RDONLY), True)
service = Service("binary", ingest={FREE!r}, publish={FREE!r}, http={LOOPBACK!r},
                  http_token={TOKEN!r})
service.start()
if fork := os.fork():
    print(service.endpoints["http"], fork, *sys.modules, flush=True)
os.read(0, 1)
os._exit(0)
"""


def about(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""


def children(pid):
    """Those that are HTTP processes."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    own = [each for each in pids if f"\nPPid:\t{pid}\n" in about(each, "status")]
    return [each for each in own if "streameval.consumers.web" in about(each, "cmdline")]


def has_ended(pid):
    return not re.search(r"State:\t[^ZX]", about(pid, "status"))


@pytest.fixture
def supervised(cleanup):
    """A started process, its address, and a function that tends it at a given time."""
    listener, poller = cleanup.enter_context(Access(LOOPBACK).listen()), zmq.Poller()
    web = WebProcess(listener, Setup(Access(LOOPBACK), None, 86400, {}), poller, {})
    cleanup.callback(web.close)
    web.start()
    return web, url_of(listener), lambda now: web.tend(READING, dict(poller.poll(0)), now)


def test_in_a_program_it_inherits_no_secret_and_dies_with_it(tmp_path, cleanup):
    (tmp_path / "program.py").write_text(PROGRAM)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    program = subprocess.Popen([sys.executable, "program.py"], cwd=tmp_path, text=True, **pipes)
    cleanup.enter_context(program)
    cleanup.callback(program.kill)
    url, fork, *modules = program.stdout.readline().split()
    assert {"uvicorn", "starlette", "prometheus_client"}.isdisjoint(modules)
    assert get(url, "/metrics").status == 401
    assert get(url, "/metrics", {"Authorization": f"Bearer {TOKEN}"}).status == 200

    [child] = children(program.pid)
    assert TOKEN not in about(child, "cmdline") + about(child, "environ")
    files = set()
    for descriptor in Path(f"/proc/{child}/fd").iterdir():
        with suppress(FileNotFoundError):  # A connection that has just closed.
            files.add(descriptor.readlink())
    ours = {path.name for path in files if path.is_relative_to(tmp_path)}
    assert ours == {history.LOCK, *(history.FILE + end for end in ("", "-wal", "-shm"))}

    program.kill()
    wait_until(lambda: has_ended(child))
    assert not has_ended(fork)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_both_leaves_it_to_record_the_last_snapshot(
    run, make_producer, tmp_path, number
):
    serve = run(*SERVE, "--http", LOOPBACK, "--interval", "1h", start_new_session=True)
    producer = make_producer(serve.expect(r"ingest on (\S+)", "stderr")[1])
    serve.expect("http on", "stderr")
    [child] = children(serve.process.pid)
    producer.log(**HIT)
    producer.flush(PATIENCE)
    os.killpg(serve.process.pid, number)
    assert serve.finish() == (0, "", "")
    assert has_ended(child)
    with closing(history.History(tmp_path / "streameval-state", 86400)) as past:
        assert past.read(history.Query(window="all"))["series"][0]["n"][-1] == 1


def test_a_killed_service_s_port_and_history_are_free_for_the_next(run, start_service, tmp_path):
    serve = run(*SERVE, "--http", unused_address())
    url = serve.expect(r"http on (\S+)", "stderr")[1]
    serve.process.kill()
    serve.process.wait()
    start_service(state=tmp_path / "streameval-state", http=url)
    assert get(url, "/healthz").status == 200


def test_counting_goes_on_while_it_is_stuck_or_dead_and_its_log_is_the_service_s(
    start_service, make_producer, tmp_path, caplog
):
    service = start_service(state=tmp_path, http=LOOPBACK, interval=0.001)
    url, producer = service.endpoints["http"], make_producer(service.endpoints["ingest"])
    [child] = children(os.getpid())
    os.kill(child, signal.SIGSTOP)
    try:
        for _ in range(10):  # Far more is published meanwhile than the channel holds.
            producer.log_many(model=list("abcdefghij"), y_true=[1] * 10, y_score=[0.9] * 10)
            producer.flush(PATIENCE)
    finally:
        os.kill(child, signal.SIGKILL)
    producer.log(**HIT)
    producer.flush(PATIENCE)
    wait_until(lambda: fetch(url, "/api/status")["received"] == 101)
    assert caplog.messages == ["the HTTP process failed (signal 9); starting another in 0.25 s"]

    execute(tmp_path / history.FILE, "DROP TABLE points")
    record = wait_until(lambda: caplog.records[1:])[0]
    assert (record.name, record.levelname) == ("streameval.consumers.service", "ERROR")
    assert record.getMessage().startswith("cannot write the history: no such table")


def test_a_successor_starts_with_the_latest_snapshots(supervised, simulated):
    web, url, tend = supervised
    for snapshots in simulated["binary"][1]:
        for message in published(snapshots):
            web._latest[message.topic] = message.payload
            web.publish(message.topic, message.payload)
    wait_until(lambda: fetch(url, "/api/snapshots") == snapshots)
    web._child.process.kill()
    web._child.process.wait()
    now = time.monotonic()
    tend(now)
    tend(now + 1)
    assert fetch(url, "/api/snapshots") == snapshots


def test_one_that_keeps_dying_waits_ever_longer_until_one_lasts(supervised, monkeypatch, caplog):
    web, _, tend = supervised
    now = time.monotonic()

    def dies_after(seconds):
        nonlocal now
        web._child.process.kill()
        web._child.process.wait()
        tend(now := now + seconds)
        delay = float(re.search(r"another in (\S+) s", caplog.messages[-1])[1])
        tend(now + 0.9 * delay)
        assert web._child is None
        tend(now := now + delay)
        return delay

    assert [dies_after(0) for _ in range(9)] == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30]
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert dies_after(30) == 0.25
    assert re.search(r"No such file.*another in 0.5 s", caplog.messages[-1])


def test_one_that_hangs_is_replaced_and_one_that_answers_is_not(supervised, monkeypatch, caplog):
    web, url, tend = supervised
    monkeypatch.setattr(web_process, "_SILENT_SECONDS", 1.0)
    first, now = web._child.process, time.monotonic()
    for _ in range(3):
        tend(now := now + 3600)  # The service's own pauses do not count against it.
        wait_until(lambda now=now: tend(now) or not web._silence)
    assert (web._child.process, caplog.messages) == (first, [])
    first.send_signal(signal.SIGSTOP)
    while web._child is not None:
        tend(now := now + 0.5)
    assert first.returncode == -signal.SIGKILL
    assert "failed (no answer in 1 s); starting another" in caplog.text
    tend(now + 1)
    assert get(url, "/api/status").status == 200


def test_one_that_does_not_stop_is_killed(supervised, monkeypatch, caplog):
    web, _, _ = supervised
    monkeypatch.setattr(web_process, "_STOP_SECONDS", 0.01)
    process = web._child.process
    process.send_signal(signal.SIGSTOP)
    for at in range(20):
        web.publish(b"status/", b'"%b"' % (b"%d" % at * 100_000))
    assert len(web._child._unsent) <= 1
    web.close()
    assert process.returncode == -signal.SIGKILL
    assert "did not stop" in caplog.text


def test_one_that_cannot_run_stops_the_start_and_frees_the_port(start_service, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    address = unused_address()
    with pytest.raises(ServiceError, match=r"^the HTTP process did not start: exit status 1$"):
        start_service(http=address)
    socket.create_server(("127.0.0.1", int(address.rpartition(":")[2]))).close()
