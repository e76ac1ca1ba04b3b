import json
import os
import pty
import select
import signal
import socket
import termios

import pytest

from streameval.consumers import Producer
from streameval.consumers.transport.keys import create_pair

from ..support import FREE
from .conftest import PATIENCE

AWKWARD = "[bold]é漢"


@pytest.fixture
def endpoint(start_service):
    """Of a service with two models and one refused event."""
    service = start_service(state=None, interval="0.1s", windows=["2", "all"])
    with Producer(service.endpoints["ingest"], stream="fraud") as producer:
        producer.log_many(model="v1", y_true=[0, 1, 1, 1], y_score=[0.1, 0.9, 0.8, 0.2])
        producer.log(model=AWKWARD, y_true=1, y_score=0.9)
        producer.log(model="v1", y_true="\x1b[2Jmaybe", y_score=0.5)
    return service.endpoints["publish"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_without_a_terminal_it_prints_plain_lines_until_stopped(run, endpoint, number):
    watch = run("watch", endpoint, env={"FORCE_COLOR": "1"})
    watch.expect(r"^\d\d:\d\d:\d\d fraud/v1 all n=4 .*accuracy=0.7500")
    watch.expect(r"^1 refused: .*maybe", "stderr")
    watch.process.send_signal(number)
    status, out, err = watch.finish()
    assert status == 0
    assert "\x1b" not in out + err
    assert "Traceback" not in err


def test_json_is_a_whole_snapshot_a_line_for_the_chosen_model(run, endpoint):
    watch = run("watch", endpoint, "--json", "--stream", "fraud", "--model", AWKWARD)
    snapshots = [json.loads(watch.expect(".*")[0]) for _ in range(3)]
    assert [each["model"] for each in snapshots] == [AWKWARD] * 3
    assert snapshots[0]["windows"]["all"]["metrics"]["auc"] is None


def test_a_name_beyond_the_encoding_does_not_stop_it(run, endpoint):
    watch = run("watch", endpoint, env={"PYTHONIOENCODING": "ascii"})
    assert watch.expect(r"fraud/\[bold\](\S+)")[1] == "??"


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_closed_pipe_ends_it_quietly(run, endpoint, flags):
    watch = run("watch", endpoint, *flags)
    assert "fraud" in watch.process.stdout.readline()
    watch.process.stdout.close()
    status, _, err = watch.finish()
    assert status == 0
    assert all("refused" in line or "Waiting" in line for line in err.splitlines())


def test_it_says_when_there_is_no_service(run):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        endpoint = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        watch = run("watch", endpoint)
        assert watch.expect(r"Waiting for a service at (\S+)\.", "stderr")[1] == endpoint


def test_it_says_that_its_key_is_not_allowed_and_gets_in_once_it_is(run, tmp_path):
    for name in ("service", "me"):
        create_pair(str(tmp_path / name))
    (tmp_path / "allowed").mkdir()
    keys = "--key", "service.key_secret", "--allow", "allowed"
    serve = run(
        "serve", "--task", "binary", "--ingest", FREE, "--publish", FREE, "--http", "none", *keys
    )
    endpoint = serve.expect(r"publish on (\S+)", "stderr")[1]
    watch = run("watch", endpoint, "--key", "me.key_secret", "--server-key", "service.key")
    key = watch.expect(r"^Turned away: \S+ does not allow the key (\S+)", "stderr")[1]
    assert key in (tmp_path / "me.key").read_text()
    (tmp_path / "me.key").rename(tmp_path / "allowed" / "me.key")
    assert watch.expect("is up", "stderr")


def test_on_a_terminal_it_draws_and_then_restores_the_screen(run, endpoint):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))
    watch = run("watch", endpoint, stdin=theirs, stdout=theirs)

    def read_until(wanted):
        seen = b""
        while wanted not in seen:
            assert select.select([ours], [], [], PATIENCE)[0]
            seen += os.read(ours, 1 << 16)
        return seen

    try:
        assert b"\x1b[?1049h" in read_until(b"fraud/v1")
        watch.process.send_signal(signal.SIGINT)
        assert b"\x1b[?25h" in read_until(b"\x1b[?1049l")
        while watch.process.poll() is None:
            if select.select([ours], [], [], 0.05)[0]:
                os.read(ours, 1 << 16)
        assert watch.finish() == (0, "", "")
    finally:
        os.close(ours)
        os.close(theirs)
