import re
import signal
import socket
import time

import pytest

from tests.marks import slow_except

from .conftest import PATIENCE

pytestmark = pytest.mark.slow

STARTED = r"publishing on tcp://127.0.0.1:(\d+)"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


@pytest.mark.parametrize("task", slow_except(["binary", "multiclass", "regression"], "binary"))
def test_a_segment_shows_the_fault_that_all_hides_and_nothing_is_left(run, task, tmp_path):
    status, out, err = run("demo", "--task", task, "--duration", "2s").finish()
    assert (status, err) == (0, "")
    assert "\x1b" not in out
    assert "Input disturbed" in out
    *_, last = re.finditer(r"(\S+) all +n=(\d+) .* pending=\d+\n\S+ \1 100 site=(\w+) ", out)
    assert 500 < int(last[2]) < 1000
    assert last[3] == "west"
    assert len(set(re.findall(r"/(\w+) counters pending=\d+ duplicates=", out))) == 2
    summary = re.search(r"went from (\S+) to (\S+)\.\nOver all rows it reads (\S+)\.\n", out)
    before, after, total = map(float, summary.groups())
    assert (after > before) == (task == "regression")
    assert abs(after - before) > max(0.2, 2 * abs(total - before))
    assert not listens(re.search(STARTED, out)[1])
    assert not list(tmp_path.iterdir())


def test_an_alert_fires_for_the_broken_site_and_a_verdict_is_reached(run, task):
    demo, seen = run("demo", "--task", task, "--duration", "14s"), set()
    while len(seen) < 2:
        match = demo.expect(r" (verdict) (?:better|worse) | alert firing poor site=(\w+)")
        seen.add(match[1] or match[2])
    assert seen == {"verdict", "west"}


def test_stopping_the_demo_stops_its_service_first(run):
    demo = run("demo", "--duration", "5m")
    port = demo.expect(STARTED)[1]
    demo.expect(" all +n=")
    demo.process.send_signal(signal.SIGTERM)
    status, _, err = demo.finish()
    assert (status, err) == (0, "")
    assert not listens(port)


def test_the_service_does_not_outlive_a_killed_demo(run):
    demo = run("demo", "--duration", "5m")
    port = demo.expect(STARTED)[1]
    assert listens(port)
    demo.process.kill()
    deadline = time.monotonic() + PATIENCE
    while listens(port):
        assert time.monotonic() < deadline
        time.sleep(0.05)
