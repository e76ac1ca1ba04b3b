"""What a producer has put in its spool is counted once, whatever becomes of that producer."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest

from streameval.consumers import DeliveryError
from streameval.consumers.client import spool as spool_module
from streameval.consumers.client import spooled
from tests.marks import slow

from ..support import (
    HIT,
    PATIENCE,
    Relay,
    all_window,
    latest_windows,
    status_at,
    unused_endpoint,
    wait_until,
)


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setattr(spooled, "TEND_SECONDS", 0.05)
    return tmp_path / "spool"


@pytest.fixture
def drain(make_producer, spool):
    """Has a later producer send what is in the spool."""

    def send(service):
        with make_producer(service.endpoints["ingest"], spool=spool) as later:
            later.flush(PATIENCE)
        assert list(spool.iterdir()) == []

    return send


def write(producer, count):
    return sum(producer.log(**HIT) for _ in range(count))


def size_of(spool):
    return sum(each.stat().st_size for each in spool.glob("*.events"))


def test_what_is_left_on_closing_goes_before_a_later_producer_s_own(
    start_service, make_producer, spool, caplog
):
    for error in (1, 2):
        with make_producer(unused_endpoint(), spool=spool) as producer:
            producer.log(y_true=0, y_pred=100)
            producer.log_many(y_true=[0, 0], y_pred=[100, 100])
            producer.log(y_true=0, y_pred=error)
        assert (producer.pending, producer.dropped) == (4, 0)
        with pytest.raises(TimeoutError, match=r"4 events .*when the producer closed"):
            producer.flush()
    assert f"left 4 events in {spool}" in caplog.text
    assert spool.stat().st_mode & 0o777 == 0o700
    assert {each.stat().st_mode & 0o777 for each in spool.iterdir()} == {0o600}
    service = start_service("regression", windows=["2", "all"])
    later = make_producer(service.endpoints["ingest"], spool=spool)
    later.log(y_true=0, y_pred=4)
    later.flush(PATIENCE)
    windows = latest_windows(service)
    assert (windows["all"]["n"], windows["2"]["metrics"]["mae"]) == (9, 3)
    wait_until(lambda: not any(spool.iterdir()))


PROGRAM = """
import os, signal, sys, time
from streameval.consumers import Producer
producer = Producer(sys.argv[1], spool=sys.argv[2])
for turn in range(int(sys.argv[3])):
    assert producer.log(y_true=1, y_score=0.9)
    if turn % 100 == 0:
        assert producer.log_many(y_true=[1, 0], y_score=[0.9, 0.1])
        time.sleep(0.002)
if os.fork() == 0:  # A child that outlives its parent must not keep the files from being sent.
    sys.stdin.read()
    os._exit(0)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("rounds", [1, slow(5)])
def test_every_accepted_event_counts_once_after_workers_are_killed(
    service, make_producer, spool, cleanup, rounds
):
    for _ in range(rounds):
        # One worker reaches the service, and the other never does.
        workers = [
            subprocess.Popen(
                [sys.executable, "-c", PROGRAM, endpoint, spool, "5000"], stdin=subprocess.PIPE
            )
            for endpoint in (service.endpoints["ingest"], unused_endpoint())
        ]
        for worker in workers:
            cleanup.enter_context(worker)
            assert worker.wait(PATIENCE) == -signal.SIGKILL
    for _ in range(2):
        make_producer(service.endpoints["ingest"], spool=spool)
    wait_until(lambda: not any(spool.iterdir()))
    assert status_at(service, rounds * 2 * 5100)["rejected"] == 0


def test_batches_that_were_counted_but_not_acknowledged_do_not_count_again(
    service, make_producer, spool, drain
):
    with Relay(service.endpoints["ingest"], backward=lambda _: 0) as relay:
        producer = make_producer(relay.endpoint, spool=spool)
        for turn in range(1, 4):
            write(producer, 10)
            status_at(service, 10 * turn)
    write(producer, 5)
    producer.close()
    drain(service)
    status_at(service, 35)


def test_a_new_service_gets_only_what_the_old_one_did_not_acknowledge(
    start_service, make_producer, spool, drain, monkeypatch
):
    monkeypatch.setattr(spooled, "TEND_SECONDS", 3600)  # Acknowledged events stay in the file.
    old = start_service()
    with make_producer(old.endpoints["ingest"], spool=spool) as producer:
        write(producer, 100)
        producer.flush(PATIENCE)
        old.stop()
        write(producer, 7)
    drain(new := start_service())
    status_at(new, 7)


def test_a_living_producer_keeps_its_files_and_another_takes_them_when_it_ends(
    service, make_producer, spool
):
    first = make_producer(unused_endpoint(), spool=spool)
    write(first, 10)
    second = make_producer(service.endpoints["ingest"], spool=spool)
    write(second, 1)
    second.flush(PATIENCE)
    status_at(service, 1)
    first.close()
    status_at(service, 11)
    write(second, 1)
    status_at(service, 12)


@pytest.mark.parametrize("damage", ["cut", "zeros", "flip"])
def test_a_torn_last_write_costs_only_its_own_event(
    service, make_producer, spool, drain, caplog, damage
):
    with make_producer(unused_endpoint(), spool=spool) as producer:
        write(producer, 10)
    [file] = spool.glob("*.events")
    endings = {"cut": b"", "zeros": bytes(4096), "flip": b"12345"}
    file.write_bytes(file.read_bytes()[:-5] + endings[damage])
    drain(service)
    status_at(service, 9)
    assert "torn or damaged" in caplog.text


def test_a_lost_file_does_not_hold_up_the_others(service, make_producer, spool, drain):
    with make_producer(unused_endpoint(), spool=spool, max_spool=16_000) as producer:
        write(producer, 100)
    first, second, *_ = sorted(spool.glob("*.events"))
    lost = len(list(spool_module._unpack(second.read_bytes())))
    second.unlink()
    next(spool.glob("*.position")).write_bytes(b"\xff" * 20)
    drain(service)
    assert not first.exists()
    assert status_at(service, 100 - lost)["rejected"] == 0


def test_files_that_are_not_the_spool_s_are_left_alone(service, make_producer, spool):
    spool.mkdir()
    (spool / "notes.events").write_text("mine")
    with make_producer(service.endpoints["ingest"], spool=spool) as producer:
        write(producer, 1)
        producer.flush(PATIENCE)
    assert os.listdir(spool) == ["notes.events"]


def test_leftovers_that_cannot_be_read_are_kept_and_hold_up_nothing(
    service, make_producer, spool, caplog
):
    (unreadable := spool / f"{0:032d}.{1:016d}.events").mkdir(parents=True)
    producer = make_producer(service.endpoints["ingest"], spool=spool)
    write(producer, 1)
    producer.flush(PATIENCE)
    assert "cannot send what was left" in caplog.text
    assert unreadable.exists()


def test_a_spool_that_is_deleted_in_use_says_what_was_lost(start_service, make_producer, spool):
    producer = make_producer(endpoint := unused_endpoint(), spool=spool, max_spool=16_000)
    write(producer, 100)
    shutil.rmtree(spool)
    service = start_service(ingest=endpoint)
    with pytest.raises(DeliveryError, match="spool_damaged"):
        producer.flush(PATIENCE)
    write(producer, 100)
    wait_until(lambda: not producer.pending)
    status_at(service, 200 - producer.dropped)


def test_a_full_disk_loses_nothing_and_keeps_the_order(
    start_service, make_producer, spool, monkeypatch, caplog
):
    producer = make_producer(endpoint := unused_endpoint(), spool=spool)
    pwrite, errors = os.pwrite, itertools.count(1)

    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def log():
        before = size_of(spool)
        assert producer.log(y_true=0, y_pred=next(errors))
        return size_of(spool) > before

    for fault in (lambda file, data, at: pwrite(file, data[:9], at), refuse):
        wait_until(log)
        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", fault)
            assert not log()
            assert not log()
    wait_until(log)
    assert caplog.text.count("wait in memory: No space left") == 1
    service = start_service("regression", ingest=endpoint, windows=["1", "all"])
    producer.flush(PATIENCE)
    last, whole = latest_windows(service).values()
    count = next(errors) - 1
    assert last["metrics"]["mae"] == whole["n"] == count
    assert whole["metrics"]["mae"] == (count + 1) / 2


def test_past_its_bound_the_folder_overflows_into_memory_and_then_drops(
    start_service, make_producer, spool, caplog
):
    endpoint, options = unused_endpoint(), {"max_spool": 50_000, "max_buffer": 10_000}
    with make_producer(endpoint, spool=spool, **options) as earlier:
        write(earlier, 500)
    producer = make_producer(endpoint, spool=spool, **options)
    accepted = write(producer, 2000)
    assert 49_000 < size_of(spool) <= 50_000
    assert (producer.pending, producer.dropped) == (accepted, 2000 - accepted)
    wait_until(lambda: "max_spool (50,000 bytes) is full" in caplog.text)
    service = start_service(ingest=endpoint)
    with pytest.raises(DeliveryError, match="buffer_full"):
        producer.flush(PATIENCE)
    status_at(service, 500 + accepted)
    wait_until(lambda: not any(spool.iterdir()))


def test_a_long_outage_takes_no_more_memory(start_service, make_producer, spool):
    producer = make_producer(endpoint := unused_endpoint(), spool=spool, max_buffer=1)
    write(producer, 1)
    time.sleep(0.2)
    producer.log_many(y_true=[1], y_score=[0.9])
    tracemalloc.start()
    try:
        for _ in range(1000):
            assert producer.log(tags={"padding": "x" * 200}, **HIT)
            assert producer.log_many(y_true=[1], y_score=[0.9])
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/client/*")])
    finally:
        tracemalloc.stop()
    assert sum(each.size for each in held.traces) < 20_000 < size_of(spool) / 10
    service = start_service(ingest=endpoint)
    producer.flush(PATIENCE)
    status_at(service, 2002)


def test_rejections_among_leftovers_are_reported(service, make_producer, spool):
    with make_producer(unused_endpoint(), spool=spool) as earlier:
        earlier.log(y_true="maybe", y_score=0.5)
    with pytest.raises(DeliveryError, match="maybe"):
        make_producer(service.endpoints["ingest"], spool=spool).flush(PATIENCE)


def test_threads_share_a_spool_that_keeps_filling(start_service, make_producer, spool, caplog):
    service = start_service("regression")
    producer = make_producer(service.endpoints["ingest"], spool=spool, max_spool=200_000)

    def work(error):
        for _ in range(10):
            for _ in range(100):
                producer.log(y_true=0, y_pred=error)
            producer.log_many(y_true=[0] * 100, y_pred=[error] * 100)

    threads = [threading.Thread(target=work, args=(error,)) for error in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    producer.flush(PATIENCE)
    window = all_window(service)
    assert (window["n"], window["metrics"]["mae"]) == (8000, 1.5)
    assert "damaged" not in caplog.text


def test_a_signal_handler_may_log_and_flush_in_the_middle_of_a_write(
    service, make_producer, spool, monkeypatch
):
    producer, pwrite = make_producer(service.endpoints["ingest"], spool=spool), os.pwrite

    caller = threading.current_thread()

    def interrupted(file, data, at):
        written = pwrite(file, data, at)
        # Not the write of the position, nor one of the service's.
        if len(data) > spool_module.HEADER_BYTES and threading.current_thread() is caller:
            monkeypatch.setattr(os, "pwrite", pwrite)
            producer.log(model="handler", **HIT)
            producer.flush(PATIENCE)
        return written

    monkeypatch.setattr(os, "pwrite", interrupted)
    write(producer, 2)
    producer.flush(PATIENCE)
    status_at(service, 3)


def test_a_folder_that_cannot_be_used_is_refused_at_once(make_producer, spool):
    spool.write_text("a file")
    with pytest.raises(FileExistsError):
        make_producer(unused_endpoint(), spool=spool)
