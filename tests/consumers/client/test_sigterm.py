"""A SIGTERM loses nothing in silence, in real servers and in plain programs."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.marks import slow

from ..support import PATIENCE, status_at, unused_endpoint, wait_until

UVICORN = "uvicorn webapp:asgi --port {port}"
GUNICORN = "gunicorn --workers 2 --bind 127.0.0.1:{port}"
ON_GUNICORN = f"{GUNICORN} webapp:asgi -k uvicorn.workers.UvicornWorker"


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        return int(connection.getresponse().read())


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop_under_load(command, folder, ingest, close_timeout=PATIENCE, quick=4):
    """Returns how many events were accepted, two requests' after the signal, and the log."""
    port, log = int(unused_endpoint().rpartition(":")[2]), folder / "log"
    variables = {"INGEST": ingest, "CLOSE_TIMEOUT": str(close_timeout)}
    variables |= {"PYTHONPATH": str(Path(__file__).parent)}
    variables |= {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}  # For gunicorn's own files.
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *command.format(port=port).split()],
            cwd=folder,
            env=os.environ | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with ThreadPoolExecutor() as pool:
        try:
            wait_until(lambda: is_open(port))
            accepted = sum(get(port, "/quick") for _ in range(quick))
            in_flight = []
            for name in ("first", "second"):
                in_flight.append(pool.submit(get, port, f"/{name}"))
                wait_until((folder / name).exists)
            server.terminate()
            wait_until(lambda: re.search("Shutting down|signal: term", log.read_text()))
            time.sleep(0.2)
            (folder / "go").touch()
            accepted += sum(each.result() for each in in_flight)
            server.wait(PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
    assert accepted == 100 * (quick + 2)
    return accepted, log.read_text()


@pytest.mark.parametrize(
    ("command", "quick"),
    [
        slow(UVICORN, 4),
        (f"{UVICORN} --workers 2", 4),
        (f"{GUNICORN} webapp:wsgi", 4),
        slow(f"{GUNICORN} webapp:wsgi --preload --threads 2", 4),
        slow(ON_GUNICORN, 4),
        # Each worker logs for the first time after the signal, and not on its main thread.
        slow(f"{ON_GUNICORN} --preload", 0),
    ],
)
def test_a_graceful_stop_delivers_all_that_was_accepted(service, tmp_path, command, quick):
    accepted, log = stop_under_load(command, tmp_path, service.endpoints["ingest"], quick=quick)
    assert "dropped" not in log
    assert "Traceback" not in log
    status_at(service, accepted)


@pytest.mark.slow
@pytest.mark.parametrize("command", [f"{UVICORN} --workers 2", f"{GUNICORN} webapp:wsgi"])
def test_a_graceful_stop_without_a_service_logs_how_many_were_lost(tmp_path, command):
    accepted, log = stop_under_load(command, tmp_path, unused_endpoint(), close_timeout=0.1)
    assert sum(map(int, re.findall(r"dropped (\d+) events \(unacknowledged", log))) == accepted


PROGRAM = """
import logging, multiprocessing, os, signal, sys, time
from streameval.consumers import Producer
def start(**options):
    global producer
    producer = Producer(sys.argv[1], **{"close_timeout": 30} | options)
def write(count):
    for _ in range(count):
        producer.log(y_true=1, y_score=0.9)
def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
"""


def run(code, endpoint):
    command = [sys.executable, "-c", PROGRAM + code, endpoint]
    return subprocess.run(command, timeout=PATIENCE, capture_output=True, text=True)


def test_a_plain_program_delivers_and_still_dies_of_the_signal(service):
    ended = run("start(); write(400); terminate(); time.sleep(60)", service.endpoints["ingest"])
    assert (ended.returncode, ended.stderr) == (-signal.SIGTERM, "")
    status_at(service, 400)


def test_the_workers_of_a_pool_deliver_when_it_ends_them(service):
    code = """
start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(write, [100] * 4)
"""
    assert run(code, service.endpoints["ingest"]).returncode == 0
    status_at(service, 400)


def test_a_child_that_never_logs_dies_at_once_however_soon_it_is_told_to():
    code = """
start()
for _ in range(10):
    if (child := os.fork()) == 0:
        sum(range(10**10))
        os._exit(0)
    os.kill(child, signal.SIGTERM)
    assert os.wait()[1] == signal.SIGTERM
"""
    assert run(code, unused_endpoint()).returncode == 0


def test_the_program_keeps_what_it_has_chosen_for_the_signal(service):
    code = """
import ctypes
original = signal.raise_signal
start(signals=False); write(1)
assert (signal.getsignal(signal.SIGTERM), signal.raise_signal) == (signal.SIG_DFL, original)

ctypes.CDLL(None).signal(signal.SIGTERM, ctypes.c_void_p(signal.SIG_IGN))
start(); write(1); terminate()

signal.signal(signal.SIGTERM, lambda *_: print("earlier"))
start(); write(1); signal.raise_signal(signal.SIGTERM)

signal.signal(signal.SIGTERM, signal.SIG_DFL)
start()
ours = signal.signal(signal.SIGTERM, lambda *args: ours(*args) or print("later"))
terminate(); write(1); producer.flush()
"""
    ended = run(code, service.endpoints["ingest"])
    assert (ended.returncode, ended.stdout.split()) == (0, ["earlier", "later"])


@pytest.mark.slow
def test_a_signal_in_the_middle_of_a_log_line_does_not_hang():
    code = """
logging.basicConfig()
start(close_timeout=0); write(3)
with logging.root.handlers[0].lock:
    terminate()
    time.sleep(60)
"""
    ended = run(code, unused_endpoint())
    assert ended.returncode == -signal.SIGTERM
    assert "ending with 3 events undelivered" in ended.stderr
