"""Every event that a Producer accepts is counted or rejected exactly once."""

import itertools
import json
import pickle
import random
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import zmq

from streameval.consumers import DeliveryError, Producer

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


def test_events_go_out_without_a_flush(service, make_producer):
    producer = make_producer(service.endpoints["ingest"], stream="fraud", model="v2")
    assert producer.log(**HIT) is True
    producer.log(model="v3", **HIT)
    assert all_window(service, "fraud", "v2")["n"] == all_window(service, "fraud", "v3")["n"] == 1


def test_log_and_log_many_keep_their_order(start_service, make_producer):
    service = start_service("regression", windows=["2", "all"])
    producer = make_producer(service.endpoints["ingest"])
    producer.log(y_true=0, y_pred=1)
    producer.log_many(y_true=[0, 0], y_pred=[2, 4])
    producer.log(y_true=0, y_pred=8)
    producer.flush(PATIENCE)
    assert latest_windows(service)["2"]["metrics"]["mae"] == 6


def test_events_wait_for_the_service_and_keep_the_time_of_logging(start_service, make_producer):
    producer = make_producer(endpoint := unused_endpoint())
    producer.log(**HIT)
    producer.log_many(y_true=[1, 1], y_score=[0.9, 0.9], ts=[None, time.time()])
    with pytest.raises(TimeoutError, match="3 events"):
        producer.flush(0.15)
    assert producer.pending == 3
    service = start_service(ingest=endpoint, windows=["0.1s", "all"])
    producer.flush(PATIENCE)
    assert producer.pending == 0
    assert [window["n"] for window in latest_windows(service).values()] == [0, 3]


def test_rejections_are_raised_by_one_flush_and_logged(producer, caplog):
    producer.log(**HIT)
    producer.log(y_true="maybe", y_score=0.5)
    producer.log_many(y_true=[1, 1], y_score=np.array([0.5, np.nan]))
    with pytest.raises(DeliveryError, match="maybe") as error:
        producer.flush(PATIENCE)
    assert (error.value.dropped, error.value.rejected, producer.rejected) == (0, 2, 2)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)
    producer.flush(PATIENCE)
    producer.close()
    logged = [each.message for each in caplog.records if each.name.endswith("producer")]
    assert "maybe" in logged[0]


def test_a_full_buffer_drops_counts_and_logs(start_service, make_producer, caplog):
    producer = make_producer(endpoint := unused_endpoint(), max_buffer=10_000)
    accepted = sum(producer.log(**HIT) for _ in range(1000))
    assert 100 < accepted < 300
    assert (producer.pending, producer.dropped) == (accepted, 1000 - accepted)
    wait_until(lambda: "buffer_full" in caplog.text)
    service = start_service(ingest=endpoint)
    with pytest.raises(DeliveryError) as error:
        producer.flush(PATIENCE)
    assert error.value.reasons == {"buffer_full": 1000 - accepted}
    assert producer.log(**HIT)
    status_at(service, accepted + 1)


@pytest.mark.parametrize("block", [True, False])
def test_blocking_and_log_many_wait_for_room(start_service, make_producer, block):
    producer = make_producer(endpoint := unused_endpoint(), max_buffer=2000, block=block)

    def write():
        for _ in range(200):
            producer.log(**HIT) if block else producer.log_many(y_true=[1], y_score=[0.9])

    writer = threading.Thread(target=write)
    writer.start()
    writer.join(0.1)
    assert writer.is_alive()
    if not block:
        assert producer.log(**HIT), "log_many leaves room for log"
    service = start_service(ingest=endpoint)
    writer.join(PATIENCE)
    producer.flush(PATIENCE)
    status_at(service, 200 if block else 201)


def test_closing_frees_a_caller_that_waits_and_accounts_for_everything(make_producer, caplog):
    producer = make_producer(unused_endpoint(), max_buffer=1, block=True)
    producer.log(**HIT)
    closer = threading.Timer(0.05, producer.close)
    closer.start()
    assert producer.log(**HIT) is False
    closer.join()
    assert "dropped 1 event (unacknowledged)" in caplog.text
    assert producer.log_many(y_true=[1], y_score=[0.9]) is False
    with pytest.raises(DeliveryError) as error:
        producer.flush()
    assert error.value.reasons == {"unacknowledged": 1, "closed": 2}


def test_closing_delivers_what_is_queued(service):
    with Producer(service.endpoints["ingest"], close_timeout=PATIENCE) as producer:
        for _ in range(500):
            producer.log(**HIT)
    status_at(service, 500)


def test_a_producer_that_is_let_go_delivers_and_ends_its_thread(service):
    before = set(threading.enumerate())
    Producer(service.endpoints["ingest"], close_timeout=PATIENCE).log(**HIT)
    status_at(service, 1)
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_many_threads_share_one_producer(start_service, make_producer):
    service = start_service("regression")
    producer = make_producer(service.endpoints["ingest"], max_buffer=50_000, block=True)

    def write(error):
        for _ in range(20):
            for _ in range(100):
                producer.log(y_true=0, y_pred=error)
            producer.log_many(y_true=np.zeros(100), y_pred=np.full(100, error))
        producer.flush(PATIENCE)

    threads = [threading.Thread(target=write, args=(error,)) for error in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    window = all_window(service)
    assert (window["n"], window["metrics"]["mae"]) == (32_000, 3.5)


def test_loss_and_repetition_in_both_directions_change_nothing(start_service, make_producer):
    service, rng = start_service("regression"), random.Random(0)

    def unreliable(frames):
        return rng.choices([0, 1, 2], [1, 7, 2])[0]

    with Relay(service.endpoints["ingest"], unreliable, unreliable) as relay:
        producer = make_producer(relay.endpoint)
        for error in range(100):
            producer.log_many(y_true=[0, "bad"], y_pred=[error, 0])
        with pytest.raises(DeliveryError) as raised:
            producer.flush(PATIENCE)
    assert raised.value.rejected == status_at(service, 200)["rejected"] == 100
    assert all_window(service)["metrics"]["mae"] == 49.5


def test_a_lost_reply_is_asked_for_without_resending_the_batch(service, make_producer):
    sent, replies = [], itertools.count()

    def record(frames):
        sent.append(len(frames))
        return 1

    with Relay(service.endpoints["ingest"], record, lambda _: min(next(replies), 1)) as relay:
        producer = make_producer(relay.endpoint)
        producer.log(y_true="maybe", y_score=0.5)
        with pytest.raises(DeliveryError, match="0 dropped and 1 rejected"):
            producer.flush(PATIENCE)
    assert sent[0] == 2
    assert set(sent[1:]) == {1}


def test_batches_that_a_dying_service_took_go_to_the_next(
    start_service, make_producer, open_socket
):
    router = open_socket(zmq.ROUTER)
    producer = make_producer(endpoint := router.last_endpoint.decode())
    for rows in (1, 10, 100):
        producer.log_many(y_true=[1] * rows, y_score=[0.9] * rows)
    peer, header, _ = router.recv_multipart()
    assert json.loads(header)["sequence"] == 1
    router.send_multipart([peer, b'{"acknowledged": 1}'])
    wait_until(lambda: producer.pending == 110)
    router.context.destroy(linger=0)
    producer.log(**HIT)
    service = start_service(ingest=endpoint)
    producer.flush(PATIENCE)
    status_at(service, 111)


def test_a_clean_restart_under_load_counts_each_event_once(start_service, make_producer, tmp_path):
    service = start_service(state=tmp_path)
    producer = make_producer(service.endpoints["ingest"])
    for _ in range(3):
        stopper = threading.Thread(target=service.stop)
        stopper.start()
        for _ in range(200):
            producer.log_many(y_true=[1], y_score=[0.9])
        stopper.join()
        service = start_service(**service.endpoints, state=tmp_path)
    producer.flush(PATIENCE)
    status_at(service, 600)


@pytest.mark.parametrize(
    ("reply", "causes"),
    [
        (b"what?", ["the answer is not that of a streameval service"]),
        (b'{"acknowledged": 9}', []),
        (b'{"error": "no\\nway"}', [r"no\nway"]),
    ],
)
def test_a_senseless_reply_acknowledges_nothing(make_producer, open_socket, caplog, reply, causes):
    router = open_socket(zmq.ROUTER)
    producer = make_producer(endpoint := router.last_endpoint.decode())
    producer.log(**HIT)
    peer, *_ = router.recv_multipart()
    router.send_multipart([peer, reply])
    router.recv_multipart()
    wait_until(lambda: all(f"cannot deliver to {endpoint}: {c}" in caplog.messages for c in causes))
    assert producer.pending == 1
    assert all(line.isprintable() for line in caplog.messages)


PROGRAM = """
import multiprocessing, os, sys
from streameval.consumers import Producer
producer = Producer(sys.argv[1], close_timeout=float(sys.argv[2]))
def write(count):
    for _ in range(count):
        producer.log(y_true=1, y_score=0.9)
"""


def run(code, endpoint, close_timeout=PATIENCE):
    command = [sys.executable, "-c", PROGRAM + code, endpoint, str(close_timeout)]
    return subprocess.run(command, check=True, timeout=PATIENCE, capture_output=True, text=True)


def test_forked_children_send_their_own_events_and_exit_flushes(service):
    code = """
write(1)
producer.flush()
write(10)
if os.fork() == 0:
    write(100)
    sys.exit()
os.wait()
child = multiprocessing.get_context("fork").Process(target=write, args=(1000,))
child.start()
child.join()
write(10_000)
"""
    run(code, service.endpoints["ingest"])
    status_at(service, 11_111)


@pytest.mark.parametrize("setup", ["", "sys.platform = 'other'"], ids=["wiped page", "pid"])
def test_a_fork_from_c_sends_its_own_events(service, setup):
    code = f"""
import ctypes, threading
{setup}
write(1)
producer.flush()
# A thread that is asking for the GIL at such a fork can hang the child, so the sender is parked.
sys.setswitchinterval(100)
parked, forked = threading.Event(), threading.Event()
producer._sender._log = lambda now: parked.set() or forked.wait()
parked.wait()
write(10)
if ctypes.PyDLL(None).fork() == 0:
    assert producer.pending == 0
    write(100)
    producer.close()
    os._exit(0)
forked.set()
assert os.wait()[1] == 0
"""
    run(code, service.endpoints["ingest"])
    status_at(service, 111)


def test_tcp_gives_up_on_a_host_that_has_vanished(producer, monkeypatch):
    seen, connect = [], zmq.Socket.connect
    monkeypatch.setattr(
        zmq.Socket, "connect", lambda self, to: seen.append(self.tcp_maxrt) or connect(self, to)
    )
    producer.log(**HIT)
    producer.flush(PATIENCE)
    assert 30_000 in seen


def test_exit_without_a_service_ends_and_says_what_was_lost():
    assert "dropped 3 events" in run("write(3)", unused_endpoint(), close_timeout=0.1).stderr


def test_a_producer_loads_no_heavy_library():
    code = "print(*{'river', 'rich', 'typer', 'pandas', 'sklearn'} & set(sys.modules))"
    assert run(code, unused_endpoint()).stdout.strip() == ""


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": "localhost:5555"},
        {"stream": "s" * 257},
        {"model": ""},
        {"max_buffer": 0},
        {"max_spool": 0},
        {"spool": ""},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_bad_argument_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Producer(**options)


def test_a_producer_at_the_publish_port_asks_whether_that_is_the_right_one(service, make_producer):
    producer = make_producer(service.endpoints["publish"])
    producer.log(**HIT)
    wait_until(lambda: "is it the ingest port" in (producer.refusal or ""))


def test_a_producer_says_why_it_cannot_be_pickled(make_producer):
    with pytest.raises(TypeError, match="make one in each process"):
        pickle.dumps(make_producer(unused_endpoint()))
