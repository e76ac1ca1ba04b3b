"""The service's life: its endpoints, inputs, logs and end."""

import json
import logging
import signal
import socket
import subprocess
import sys
import threading

import pytest
import zmq

from streameval.consumers import DeliveryError, Service, ServiceError, Subscriber
from streameval.consumers.protocol.wire import MAX_FRAME_BYTES, MAX_MESSAGE_BYTES
from streameval.consumers.service.publisher import Publisher

from ..support import (
    FREE,
    HIT,
    PATIENCE,
    all_window,
    latest_windows,
    status_at,
    unused_endpoint,
    wait_until,
)


@pytest.fixture
def subscribed(start_service, open_socket):
    """Makes a publisher and a service, and returns them once the subscription has arrived."""

    def make(**options):
        publisher = open_socket(zmq.XPUB, sndhwm=0)
        endpoint = publisher.last_endpoint.decode()
        service = start_service(subscribe=[endpoint, endpoint], **options)
        publisher.recv()
        return publisher, service

    return make


def test_all_three_inputs_feed_the_same_stream(subscribed, open_socket, make_producer, encode):
    publisher, service = subscribed()
    push = open_socket(zmq.PUSH, service.endpoints["pull"])
    for message in (HIT, [HIT, HIT], {"columns": {"y_true": [1] * 4, "y_score": [0.9] * 4}}):
        push.send(encode(message))
        publisher.send(encode(message))
    make_producer(service.endpoints["ingest"]).log(**HIT)
    assert status_at(service, 15)["rejected"] == 0
    assert all_window(service)["n"] == 15


def test_a_published_message_may_follow_a_topic_frame_or_the_prefix(subscribed, encode):
    publisher, service = subscribed(topic="preds")
    publisher.send_multipart([b"other", encode(HIT)])
    publisher.send_multipart([b"preds", encode(HIT)])
    publisher.send_multipart([b"preds.eu", encode(HIT), encode(HIT)])
    publisher.send(b"preds" + encode(HIT))
    publisher.send(b"preds " + encode(HIT))
    assert status_at(service, 5)["rejected"] == 0


def test_a_message_too_large_is_counted_and_costs_no_neighbour(service, open_socket):
    push = open_socket(zmq.PUSH, service.endpoints["pull"])
    push.send(bytes(MAX_MESSAGE_BYTES + 1))
    push.send_json(HIT)
    assert status_at(service, 2)["reasons"] == {"too_large": 1}


def test_a_subscription_comes_back_after_a_frame_that_zeromq_refuses(subscribed):
    publisher, service = subscribed()
    publisher.send(bytes(MAX_FRAME_BYTES + 1), copy=False)
    assert [publisher.recv(), publisher.recv()] == [b"\x00", b"\x01"]
    publisher.send_json(HIT)
    assert status_at(service, 2)["reasons"] == {"connection_dropped": 1}


def test_a_subscription_follows_its_publisher_through_a_restart(subscribed, open_socket):
    publisher, service = subscribed()
    endpoint = publisher.last_endpoint.decode()
    publisher.close(linger=0)
    publisher = open_socket(zmq.XPUB)

    def rebound():
        try:
            return publisher.bind(endpoint)
        except zmq.ZMQError:
            return None

    wait_until(rebound)
    publisher.recv()
    publisher.send_json(HIT)
    assert status_at(service, 1)["rejected"] == 0


def test_stopping_counts_what_was_received_and_publishes_it(start_service, open_socket):
    service = start_service(interval="1h")
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
        push = open_socket(zmq.PUSH, service.endpoints["pull"], immediate=1)
        for _ in range(5000):
            push.send_json(HIT)
        push.close(linger=-1)
        push.context.term()
        service.stop()
        assert next(subscriber)["windows"]["all"]["n"] == 5000
        assert subscriber.status["received"] == 5000


def test_the_last_snapshot_goes_out_even_if_it_moves_an_alert(start_service, make_producer):
    rule = {"name": "low", "metric": "accuracy", "below": 0.9, "window": "all"}
    service = start_service(interval="1h", alerts=[rule])
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
        producer = make_producer(service.endpoints["ingest"])
        producer.log_many(y_true=[0] * 200, y_score=[0.9] * 200)
        producer.flush(PATIENCE)
        service.stop()
        assert next(subscriber)["alerts"][0]["state"] == "firing"


def test_stop_ends_run_and_frees_the_ports(start_service):
    service = Service("binary", ingest="tcp://localhost:0", publish=FREE, state=None)
    runner = threading.Thread(target=service.run)
    runner.start()
    wait_until(lambda: "publish" in service.endpoints)
    service.stop()
    runner.join(PATIENCE)
    assert not runner.is_alive()
    assert start_service(pull=None, **service.endpoints).endpoints == service.endpoints
    with pytest.raises(ServiceError, match="only once"):
        service.start()


def test_a_stop_that_comes_before_run_is_not_missed():
    service = Service("binary", ingest=FREE, publish=FREE, state=None)
    service.stop()
    service.run()
    assert sorted(service.endpoints) == ["ingest", "publish"]


SIGNALLED = """
import signal
from streameval.consumers import Service
signal.signal(signal.SIGINT, signal.default_int_handler)
free = "tcp://127.0.0.1:*"
service = Service("binary", ingest=free, publish=free, interval="1h")
signal.signal(signal.SIGTERM, lambda *_: service.stop())
service.start()
print(*service.endpoints.values(), flush=True)
try:
    service.run()
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_run_after_a_last_snapshot(number, make_producer, cleanup, tmp_path):
    command = [sys.executable, "-c", SIGNALLED]
    process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    ingest, publish = process.stdout.readline().split()
    subscriber = cleanup.enter_context(Subscriber(publish, timeout=PATIENCE))
    wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
    producer = make_producer(ingest)
    producer.log(**HIT)
    producer.flush(PATIENCE)
    process.send_signal(number)
    assert next(subscriber)["windows"]["all"]["n"] == 1
    assert process.wait(PATIENCE) == 0


def test_a_failure_of_the_loop_is_raised_by_run(monkeypatch):
    monkeypatch.setattr(Publisher, "publish_due", lambda *_: 1 / 0)
    with pytest.raises(ServiceError, match="ZeroDivisionError"):
        Service("binary", ingest=FREE, publish=FREE, state=None).run()


def test_a_port_in_use_is_one_line_and_leaves_nothing_bound(service, start_service):
    taken, free = service.endpoints["publish"], unused_endpoint()
    with pytest.raises(ServiceError) as error:
        start_service(ingest=free, publish=taken)
    assert str(error.value) == f"cannot bind publish to {taken}: Address already in use"
    assert start_service(ingest=free).endpoints["ingest"] == free


@pytest.mark.parametrize(
    "options",
    [
        {"ingest": "127.0.0.1:5555"},
        {"ingest": "tcp://127.0.0.1"},
        {"ingest": "tcp://127.0.0.1:70000"},
        {"publish": None},
        {"pull": "ipc:///" + "long" * 30},
        {"subscribe": ["tcp://127.0.0.1:*"]},
    ],
    ids=str,
)
def test_a_bad_endpoint_is_refused(options):
    with pytest.raises(ServiceError, match="endpoint"):
        Service("binary", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"windows": ["soon"]}, "a window is 'soon'"),
        ({"interval": 0}, "interval is 0"),
        ({"ingest": None}, "has no input"),
        ({"topic": "t"}, "topic applies to subscribe"),
        ({"max_streams": 0}, "max_streams must be at least 1"),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        Service("binary", **options)


def test_settings_reach_each_stream(start_service, make_producer):
    service = start_service(windows=["all"], threshold=0.95, classes=["ok", "fraud"])
    make_producer(service.endpoints["ingest"], stream="s").log(y_true="fraud", y_score=0.9)
    confusion = all_window(service, "s")["confusion"]
    assert confusion == {"classes": ["ok", "fraud"], "counts": [[0, 0], [1, 0]]}


def test_streams_share_one_limit_on_ids(start_service, make_producer):
    service = start_service(max_ids=3)
    producer = make_producer(service.endpoints["ingest"])
    producer.log_many(stream=list("aabb"), id=[1, 2, 3, 4], y_score=[0.5] * 4)
    assert latest_windows(service, "b")["1h"]["pending"] == 2
    assert latest_windows(service, "a")["1h"]["pending"] == 1


def test_a_stream_too_many_is_told_how_to_make_room(start_service, make_producer):
    producer = make_producer(start_service(max_streams=1).endpoints["ingest"])
    producer.log_many(stream=["a", "b"], y_true=[1, 1], y_score=[0.9, 0.9])
    with pytest.raises(DeliveryError, match=r"1 too_many_streams .*max_streams.*streameval forget"):
        producer.flush(PATIENCE)


def test_only_so_many_new_streams_are_tried_for_one_message(service, open_socket):
    push = open_socket(zmq.PUSH, service.endpoints["pull"])
    push.send_json([{"stream": f"s{number}"} for number in range(1200)])
    assert status_at(service, 1200)["reasons"] == {"incomplete": 1000, "too_many_streams": 200}
    push.send_json(HIT)
    assert all_window(service)["n"] == 1


def test_an_ipc_path_is_taken_only_if_nothing_lives_there(start_service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(ServiceError, match="other than a socket"):
        start_service(ingest="ipc://notes")
    assert (tmp_path / "notes").read_text() == "precious"

    first = start_service(ingest="ipc://in")
    with pytest.raises(ServiceError, match="already in use"):
        start_service(ingest="ipc://in")
    first.stop()
    assert start_service(ingest="ipc://in").endpoints["ingest"] == "ipc://in"


def test_ipv6_loopback(start_service, make_producer):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    service = start_service(ingest="tcp://[::1]:*", publish="tcp://[::1]:*")
    make_producer(service.endpoints["ingest"]).log(**HIT)
    assert all_window(service)["n"] == 1


def test_the_log_has_the_endpoints_and_few_escaped_rejections(start_service, open_socket, caplog):
    caplog.set_level(logging.INFO, "streameval")
    service = start_service(state=None)
    push = open_socket(zmq.PUSH, service.endpoints["pull"])
    for sent in range(1, 6):
        push.send(json.dumps({"y_true": "\x1b[2J\nforged", "y_score": 0.5}).encode())
        status_at(service, sent)
    service.stop()
    assert caplog.messages[:3] == [f"{name} on {at}" for name, at in service.endpoints.items()]
    assert sum(int(line.split()[1]) for line in caplog.messages[3:]) == 5
    assert len(caplog.messages[3:]) < 5
    assert all(line.isprintable() for line in caplog.messages)
