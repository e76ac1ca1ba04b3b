"""The service at the limits of the system: descriptors, memory, SQLite's blobs, and exit."""

import json
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing

import pytest
import zmq

from streameval.consumers.store import StateError, checkpoints, database
from streameval.consumers.transport import outlet as outlet_module
from streameval.consumers.transport.outlet import Outlet
from streameval.consumers.transport.sockets import bind

from ..store.support import Run, execute
from ..support import FREE, HIT, PATIENCE, status_at, unused_address, unused_endpoints, wait_until

PROGRAM = """
import json, resource, sys
from streameval.consumers import Service
from streameval.consumers.service import descriptors
descriptors._LOOK_SECONDS = 0.01
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 64))
with Service("binary", state=None, **json.loads(sys.argv[1])):
    print(*resource.getrlimit(resource.RLIMIT_NOFILE), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def cramped(cleanup, tmp_path):
    """Starts a service that may open 64 files, and returns its log."""

    def start(**options):
        command = [sys.executable, "-c", PROGRAM, json.dumps(options)]
        with (log := tmp_path / "log").open("w") as output:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": output}
            child = cleanup.enter_context(subprocess.Popen(command, text=True, **pipes))
        assert child.stdout.readline().split() == ["64", "64"]
        return log

    return start


def crowd(address, log):
    """Returns the log once more connections have come than there is room for."""
    host, port = address.removeprefix("tcp://").split(":")
    with ExitStack() as stack:
        for _ in range(70):
            stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
        wait_until(lambda: "open files" in log.read_text())
        time.sleep(0.1)
    return log.read_text().splitlines()


def test_the_limit_on_descriptors_is_raised_and_reaching_it_is_said_once(cramped, make_producer):
    endpoints = unused_endpoints()
    [line] = crowd(endpoints["ingest"], cramped(**endpoints))
    assert "the limit of 64 open files is reached" in line
    producer = make_producer(endpoints["ingest"])
    producer.log(**HIT)
    producer.flush(PATIENCE)


def test_the_http_process_says_so_once_too(cramped):
    address = unused_address()
    [line] = crowd(address, cramped(http=address, **unused_endpoints()))
    assert "the HTTP process has reached" in line


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_a_stalled_subscriber_is_dropped_and_a_reading_one_misses_nothing(
    cleanup, open_socket, monkeypatch, caplog, tmp_path_factory, transport
):
    monkeypatch.setattr(outlet_module, "MAX_QUEUED_BYTES", 4 << 20)
    monkeypatch.setattr(outlet_module, "STALL_SECONDS", 0.01)
    endpoint = FREE if transport == "tcp" else f"ipc://{tmp_path_factory.mktemp('ipc')}/s"
    context = zmq.Context()
    cleanup.callback(context.destroy, linger=0)
    outlet = Outlet(context, endpoint)
    endpoint = bind(outlet.socket, endpoint)
    subscribers = []
    for _ in range(2):
        subscribers.append(open_socket(zmq.SUB, endpoint, subscribe=b"", rcvhwm=1))
        assert outlet.socket.poll(1000 * PATIENCE)
        outlet.welcome()
    stalled, reading = subscribers
    for turn in range(60):
        outlet.send(b"topic", payload := bytes([turn]) * (1 << 20))
        assert reading.recv_multipart()[1] == payload
        time.sleep(0.002)
    assert caplog.text.count("dropped a subscriber") == 1

    def freed():
        outlet.welcome()
        return all(tracker.done for tracker, _ in outlet._queued)

    wait_until(freed)

    def caught_up():
        outlet.welcome()
        return stalled.poll(0) and stalled.recv_multipart()[1] == payload

    wait_until(caught_up)


def test_a_part_larger_than_a_blob_is_stored_in_chunks(tmp_path, monkeypatch):
    open_to_write = database.open_to_write

    def with_small_blobs(path):
        connection = open_to_write(path)
        if path.name == checkpoints.FILE:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4000)
        return connection

    monkeypatch.setattr(database, "open_to_write", with_small_blobs)
    monkeypatch.setattr(checkpoints, "CHUNK_BYTES", 1000)
    for _ in range(2):
        with Run(tmp_path) as run:
            run.send(*({"y_true": row % 2, "y_score": row / 1000} for row in range(1000)))
            numbers = run.numbers()
        assert run.store.status()["storage_error"] is None
    with Run(tmp_path) as run:
        assert run.numbers() == numbers
    with closing(database.open_to_read(tmp_path / checkpoints.FILE)) as connection:
        head, _ = checkpoints.read(connection)
        assert {id for (id,) in connection.execute("SELECT id FROM parts")} == head.rows
    largest = max(head.streams["default"].values(), key=lambda row: row.chunks)
    assert largest.chunks > 4
    execute(tmp_path / checkpoints.FILE, f"DELETE FROM parts WHERE id = {largest.id + 1}")
    with pytest.raises(StateError, match="is damaged"):
        Run(tmp_path)


def test_stopping_needs_no_new_thread(start_service, make_producer, tmp_path, monkeypatch):
    service = start_service(state=tmp_path)
    producer = make_producer(service.endpoints["ingest"])
    producer.log(**HIT)
    status_at(service, 1)

    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        service.stop()
    with closing(database.open_to_read(tmp_path / checkpoints.FILE)) as connection:
        assert "default" in checkpoints.read(connection)[0].streams
