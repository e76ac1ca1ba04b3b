"""The HTTP side as part of the service and of the commands."""

import os
import pty
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from streameval.consumers import Service, ServiceError
from streameval.consumers.service.recovery import forget
from streameval.consumers.store import history
from streameval.monitor import Forget

from ..store.support import Child, contents
from ..support import FREE, HIT, PATIENCE, wait_until
from .support import LOOPBACK, TOKEN, fetch, get

SOCKETS = {"ingest": FREE, "publish": FREE}
SERVE = "serve", "--task", "binary", "--ingest", FREE, "--publish", FREE


def rows_in_history(service):
    series = fetch(service.endpoints["http"], "/api/history", window="all")["series"]
    return {each["model"]: each["n"] for each in series}


def test_history_outlives_a_restart_until_it_is_forgotten(tmp_path, make_producer):
    def serving():
        return Service("binary", state=tmp_path, interval=0.05, http=LOOPBACK, **SOCKETS)

    with serving() as service:
        producer = make_producer(service.endpoints["ingest"])
        for model in ("v1", "v2"):
            producer.log(model=model, **HIT)
        producer.flush(PATIENCE)
    forget(tmp_path, "default", Forget(models=["v1"]))
    with serving() as service:
        wait_until(lambda: None in rows_in_history(service)["v2"])
        [(model, rows)] = rows_in_history(service).items()
    assert (model, rows[0], rows[-1]) == ("v2", 1, 1)


def test_without_state_the_history_is_in_memory(
    start_service, make_producer, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    service = start_service(state=None, http=LOOPBACK)
    make_producer(service.endpoints["ingest"]).log(**HIT)
    assert wait_until(lambda: rows_in_history(service))["default"][0] == 1
    assert contents(tmp_path) == {}


def test_a_program_s_service_has_no_http_unless_asked(service):
    assert "http" not in service.endpoints


def test_a_damaged_history_stops_the_start_and_nothing_is_written(start_service, tmp_path):
    (tmp_path / history.FILE).write_bytes(b"some other file" * 100)
    before = contents(tmp_path)
    with pytest.raises(ServiceError, match=r"history in .* is damaged"):
        start_service(state=tmp_path, http=LOOPBACK)
    assert contents(tmp_path) == before


def test_a_history_that_cannot_be_made_stops_the_start(start_service, tmp_path):
    (tmp_path / f"new-{history.FILE}").mkdir()
    with pytest.raises(ServiceError, match=r"cannot use the history in .*Is a directory"):
        start_service(state=tmp_path, http=LOOPBACK)


def test_healthz_fails_while_the_disk_is_full(tmp_path, make_producer):
    with Child(tmp_path, http=LOOPBACK) as child:
        url, producer = child.endpoints["http"], make_producer(child.endpoints["ingest"])
        producer.log(**HIT)
        wait_until(lambda: fetch(url, "/api/snapshots") and get(url, "/healthz").status == 200)
        child.limit_files(0)
        producer.log(**HIT)
        wait_until(lambda: "cannot write the journal" in get(url, "/healthz").text)
        assert get(url, "/healthz").status == 503
        assert "\nstreameval_intake_up 0.0\n" in get(url, "/metrics").text
        assert fetch(url, "/api/snapshots")[0]["windows"]["all"]["n"] == 1
        child.limit_files(resource.RLIM_INFINITY)
        wait_until(lambda: get(url, "/healthz").status == 200)
        wait_until(lambda: 2 in rows_in_history(child).get("default", ()))


def test_serve_takes_its_token_from_a_file_and_does_not_log_it(run, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    serve = run(*SERVE, "--http", LOOPBACK, "--http-token-file", "token")
    url = serve.expect(r"http on (\S+)", "stderr")[1]
    assert get(url, "/api/status").status == 401
    assert get(url, "/api/status", {"Authorization": f"Bearer {TOKEN}"}).status == 200
    serve.process.send_signal(signal.SIGTERM)
    assert serve.finish() == (0, "", "")


def test_serve_says_in_one_line_what_is_wrong_with_http(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        status, _, err = run(*SERVE, "--http", address).finish()
    cause = "Address already in use; give another --http, or --http none"
    assert (status, err) == (1, f"streameval: cannot bind http to {address}: {cause}\n")
    status, _, err = run(*SERVE, "--http", LOOPBACK, "--http-token-file", TOKEN).finish()
    assert (status, err.count("\n"), TOKEN in err) == (2, 1, False)


@pytest.mark.slow
def test_on_a_terminal_the_demo_gives_its_dashboard_and_goes_on_until_ctrl_c(tmp_path, cleanup):
    # The story is cut to a second, so as to see it begin again.
    program = """import sys
from streameval.consumers.cli import main
sys.modules["streameval.consumers.cli.demo.demo"].ENDLESS_ROUND = "1s"
main()"""
    ours, theirs = pty.openpty()
    cleanup.callback(os.close, ours)
    command, env = [sys.executable, "-c", program, "demo"], os.environ | {"TERM": "dumb"}
    demo = cleanup.enter_context(subprocess.Popen(command, stdout=theirs, cwd=tmp_path, env=env))
    cleanup.callback(demo.kill)
    os.close(theirs)
    shown = b""
    while shown.count(b"Input disturbed") < 2:
        shown += os.read(ours, 1 << 16)
    url = re.search(r"dashboard is at (\S+)", shown.decode(errors="replace"))[1]
    assert wait_until(lambda: fetch(url, "/api/history")["series"])
    demo.send_signal(signal.SIGINT)
    with suppress(OSError):
        while os.read(ours, 1 << 16):
            pass
    assert demo.wait(PATIENCE) == 0
