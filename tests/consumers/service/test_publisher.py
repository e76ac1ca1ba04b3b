"""What goes out on the publish endpoint, and how a Subscriber reads it."""

import itertools
import json
import threading
import time

import pytest
import zmq

from streameval.consumers import Subscriber
from streameval.consumers.client import subscriber as subscriber_module
from streameval.consumers.service.config import make_config
from streameval.consumers.service.intake import Intake
from streameval.consumers.service.memory import Store
from streameval.consumers.service.publisher import Publisher

from ..support import FREE, HIT, PATIENCE, all_window, unused_endpoint, wait_until


@pytest.fixture
def by_hand(cleanup):
    """Makes a publisher that publishes only when the test tells it to, and its endpoint."""

    def make(names, interval=3600):
        store = Store(make_config(None, task="binary", windows=["all"]))
        events = [HIT | {"stream": stream, "model": model} for stream, model in names]
        store.intake.take([json.dumps(events).encode()], store.now())
        context = zmq.Context()
        publisher = Publisher(context, FREE, store, interval)
        cleanup.callback(context.term)
        cleanup.callback(publisher.socket.close, linger=0)
        publisher.socket.sndbuf = 1 << 16  # So that the kernel hides no queue that is too short.
        publisher.socket.bind(FREE)
        return publisher, publisher.socket.last_endpoint.decode()

    return make


def next_while_welcoming(publisher, subscriber):
    return wait_until(lambda: publisher.welcome() or subscriber.receive(0))


def test_topics_are_percent_encoded_and_payloads_are_strict_json(service, producer, open_socket):
    producer.log(stream="a/b", model="é 1", **HIT)
    sub = open_socket(zmq.SUB, service.endpoints["publish"], subscribe=b"snapshot/")
    topic, payload = sub.recv_multipart()
    assert topic == b"snapshot/a%2Fb/%C3%A9%201/"
    snapshot = json.loads(payload, parse_constant=pytest.fail)
    assert (snapshot["stream"], snapshot["model"]) == ("a/b", "é 1")
    assert snapshot["windows"]["all"]["metrics"]["auc"] is None


def test_an_idle_service_goes_on_publishing_and_its_windows_empty(start_service, make_producer):
    service = start_service(windows=["0.3s", "all"])
    make_producer(service.endpoints["ingest"]).log(**HIT)
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        wait_until(lambda: next(subscriber)["windows"]["0.3s"]["n"] == 0)
        assert next(subscriber)["windows"]["all"]["n"] == 1


def test_snapshots_go_out_while_there_is_a_backlog(service, open_socket, monkeypatch):
    take = Intake.take
    monkeypatch.setattr(Intake, "take", lambda *args: time.sleep(0.03) or take(*args))
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
        push = open_socket(zmq.PUSH, service.endpoints["pull"])
        for _ in range(20):
            push.send(json.dumps(HIT).encode().ljust(1 << 20))
        seen = {0}
        while 20 not in seen:
            seen.add(next(subscriber)["windows"]["all"]["n"])
    assert seen == set(range(21))


def test_every_model_has_its_turn_when_rounds_overrun(by_hand):
    publisher, endpoint = by_hand([("s", model) for model in "abc"], interval=1e-9)
    with Subscriber(endpoint, timeout=PATIENCE) as subscriber:
        for _ in range(2):
            assert publisher.socket.poll(1000 * PATIENCE)
            publisher.socket.recv()
        for _ in range(6):
            publisher.publish_due(seconds=0)
        assert [next(subscriber)["model"] for _ in range(6)] == list("abcabc")


def test_a_new_subscriber_gets_the_latest_and_an_old_one_no_repeat(by_hand):
    publisher, endpoint = by_hand([("s", "m")])
    publisher.publish_all()
    with Subscriber(endpoint) as old:
        first = next_while_welcoming(publisher, old)
        with Subscriber(endpoint) as new:
            assert next_while_welcoming(publisher, new) == first
            assert wait_until(lambda: publisher.welcome() or new.receive(0) or new.status)
        publisher.publish_all()
        assert old.receive(PATIENCE)["time"] > first["time"]


def test_a_slow_newcomer_gets_more_models_than_zeromq_queues_by_default(by_hand, open_socket):
    names = list(itertools.product(map(str, range(20)), map(str, range(100))))
    publisher, endpoint = by_hand(names)
    publisher.publish_all()
    sub = open_socket(zmq.SUB, endpoint, subscribe=b"snapshot/", rcvhwm=1, rcvbuf=1 << 16)
    assert publisher.socket.poll(1000 * PATIENCE)
    publisher.welcome()
    snapshots = [json.loads(sub.recv_multipart()[1]) for _ in names]
    assert [(each["stream"], each["model"]) for each in snapshots] == names


@pytest.mark.parametrize(
    ("stream", "model"), [("fraud", None), (None, "v1"), ("fraud", "v1"), (None, None)]
)
def test_names_match_whole(by_hand, stream, model):
    names = list(itertools.product(["fraud2", "v1", "fraud"], ["v10", "av1", "v1"]))
    publisher, endpoint = by_hand(names)
    publisher.publish_all()
    wanted = [(s, m) for s, m in names if stream in (None, s) and model in (None, m)]
    with Subscriber(endpoint, stream, model) as subscriber:
        snapshots = [next_while_welcoming(publisher, subscriber) for _ in wanted]
    assert [(each["stream"], each["model"]) for each in snapshots] == wanted


def test_a_subscriber_survives_a_restart(start_service, make_producer):
    first = start_service()
    make_producer(first.endpoints["ingest"], model="before").log(**HIT)
    with Subscriber(first.endpoints["publish"], timeout=PATIENCE) as subscriber:
        assert next(subscriber)["model"] == "before"
        started = subscriber.status["started"]
        first.stop()
        make_producer(start_service(**first.endpoints).endpoints["ingest"]).log(**HIT)
        wait_until(lambda: next(subscriber)["model"] == "default")
        wait_until(lambda: next(subscriber) and subscriber.status["started"] > started)


def test_a_subscriber_connects_afresh_when_the_status_stops(open_socket, monkeypatch):
    monkeypatch.setattr(subscriber_module, "_SILENCE_SECONDS", 0.1)
    silent = open_socket(zmq.XPUB, xpub_verbose=1)
    frames = []

    def subscribed_twice():
        subscriber.receive(0.02)
        while silent.poll(0):
            frames.append(silent.recv())
        return frames.count(b"\x01status/") > 1

    with Subscriber(silent.last_endpoint.decode()) as subscriber:
        assert wait_until(subscribed_twice)


def test_a_stalled_subscriber_holds_up_nobody(start_service, make_producer, open_socket):
    service = start_service(interval=0.001)
    open_socket(zmq.SUB, service.endpoints["publish"], subscribe=b"", rcvhwm=1, rcvbuf=1024)
    producer = make_producer(service.endpoints["ingest"])
    producer.log_many(model=list(map(str, range(50))), y_true=[1] * 50, y_score=[0.9] * 50)
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        for _ in range(3000):
            next(subscriber)
    producer.log(**HIT)
    assert all_window(service)["n"] == 1


def test_waiting_ends_with_none_or_a_timeout_error():
    with Subscriber(unused_endpoint(), timeout=0.01) as subscriber:
        assert subscriber.receive(0) is None
        assert subscriber.status is None
        with pytest.raises(TimeoutError, match="no snapshot from tcp://"):
            next(subscriber)


@pytest.mark.filterwarnings("error")
def test_a_subscriber_that_is_let_go_closes_itself(service, producer):
    producer.log(**HIT)
    assert next(Subscriber(service.endpoints["publish"], timeout=PATIENCE))["model"] == "default"


def test_closing_from_another_thread_ends_the_iteration():
    subscriber = Subscriber(unused_endpoint())
    closer = threading.Timer(0.05, subscriber.close)
    closer.start()
    assert list(subscriber) == []
    closer.join()
    assert subscriber.receive() is None
