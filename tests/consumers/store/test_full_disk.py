"""Writes that fail for real: at the system's limit on a file's size, or SQLite's on its pages."""

import resource

import pytest
import zmq

from streameval.consumers import Subscriber
from streameval.consumers.service import durable
from streameval.consumers.store import checkpoints

from ..support import HIT, PATIENCE, all_window, status_at, wait_until
from .support import Child, Run

pytestmark = pytest.mark.slow


def status_when(child, condition):
    with Subscriber(child.endpoints["publish"]) as subscriber:

        def arrived():
            subscriber.receive(0.02)
            return subscriber.status and condition(subscriber.status)

        wait_until(arrived)
    return subscriber.status


@pytest.fixture
def full(tmp_path, cleanup, make_producer):
    """A service that stored 5 events, and whose disk was full when its producer sent 100 more."""
    child = cleanup.enter_context(Child(tmp_path))
    producer = make_producer(child.endpoints["ingest"])
    producer.log_many(y_true=[1] * 5, y_score=[0.9] * 5)
    producer.flush(PATIENCE)
    status_at(child, 5)
    child.limit_files(0)
    for _ in range(100):
        producer.log_many(y_true=[1], y_score=[0.9])
    child.expect("no event is read or acknowledged")
    return child, producer


def test_a_full_disk_stops_acknowledgements_says_so_and_recovers(full, tmp_path, open_socket):
    child, producer = full
    open_socket(zmq.PUSH, child.endpoints["pull"]).send_json(HIT)
    status = status_when(child, lambda status: "the journal" in (status["storage_error"] or ""))
    later = status_when(child, lambda each: each["time"] > status["time"] + 0.6)
    assert (later["received"], producer.pending) == (5, 100)

    child.limit_files(resource.RLIM_INFINITY)
    producer.flush(PATIENCE)
    status_when(child, lambda status: status["storage_error"] is None)
    child.expect("is being written again")
    status_at(child, 106)
    child.kill()
    with Child(tmp_path) as child:
        assert all_window(child)["n"] == 106


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_ending_on_a_full_disk_loses_and_doubles_nothing(full, tmp_path, ending):
    child, producer = full
    if ending == "stop":
        assert child.stop() == 1
        assert "cannot write the journal" in child.log[-1]
    child.kill()
    with Child(tmp_path, **child.endpoints) as child:
        producer.flush(PATIENCE)
        assert all_window(child)["n"] == 105


def limit_pages(run, pages):
    run.store._checkpoints._connection.execute(f"PRAGMA max_page_count = {pages}").fetchall()


@pytest.mark.parametrize("room", [True, False], ids=["then room", "then a crash"])
def test_a_checkpoint_that_fails_part_way_loses_nothing(tmp_path, monkeypatch, room):
    monkeypatch.setattr(checkpoints, "TRANSACTION_BYTES", 1)
    run = Run(tmp_path)
    run.send(HIT)
    run.checkpoint()
    limit_pages(run, 40)
    for first in (0, 10_000):
        run.send(*(HIT | {"id": id} for id in range(first, first + 10_000)))
        run.checkpoint()
        assert "checkpoint" in run.store.status()["storage_error"]
        assert "disk is full" in run.store.status()["storage_error"]
    if room:
        limit_pages(run, 1 << 20)
        run.checkpoint()
        assert run.store.status()["storage_error"] is None
    expected = run.numbers()
    run.crash()
    with Run(tmp_path) as run:
        assert run.numbers() == expected


def test_without_checkpoints_intake_waits_rather_than_let_the_journal_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(durable, "CHECKPOINT_BYTES", 10_000)
    monkeypatch.setattr(durable, "RETRY_SECONDS", 0.01)
    with Run(tmp_path) as run:
        limit_pages(run, 1)
        run.send(*(HIT | {"id": id} for id in range(2000)))
        run.store.flush()
        wait_until(lambda: run.store.tend() or run.store.status()["storage_error"])
        assert not run.store.accepting
        run.store._finish_checkpoint()
        limit_pages(run, 1 << 20)
        wait_until(lambda: run.store.tend() or run.store.accepting)
