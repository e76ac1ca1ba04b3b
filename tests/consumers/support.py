"""Real services and sockets for tests, on free loopback ports."""

import json
import socket
import threading
import time
from contextlib import suppress

import msgspec
import zmq

from streameval.consumers import Subscriber

FREE = "tcp://127.0.0.1:*"
PATIENCE = 30.0
"""Seconds after which a test fails. No passing test waits this long."""

HIT = {"y_true": 1, "y_score": 0.9}
FORMATS = {"json": lambda value: json.dumps(value).encode(), "msgpack": msgspec.msgpack.encode}


def unused_endpoint():
    """One that a test can bind, free and bind again while other tests take free ports.

    Its port is left in TIME_WAIT. The system then gives it to nobody who asks for any port, and
    a server that asks for this one with SO_REUSEADDR, as ZeroMQ does, still gets it.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        host, port = server.getsockname()
        with socket.create_connection((host, port)) as client:
            server.accept()[0].close()
            client.recv(1)
    return f"tcp://{host}:{port}"


def unused_address():
    return unused_endpoint().removeprefix("tcp://")


def unused_endpoints():
    return {name: unused_endpoint() for name in ("ingest", "pull", "publish")}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result


def status_at(service, received):
    """Returns the first status with at least that many events, having checked it has no more."""
    with Subscriber(service.endpoints["publish"]) as subscriber:

        def arrived():
            subscriber.receive(0.02)
            return subscriber.status and subscriber.status["received"] >= received

        wait_until(arrived)
    assert subscriber.status["received"] == received
    return subscriber.status


def latest_windows(service, stream="default", model="default"):
    """Returns the windows of a snapshot that was made after this call."""
    now = time.time()
    with Subscriber(service.endpoints["publish"], stream, model, PATIENCE) as subscriber:
        return next(each for each in subscriber if each["time"] > now)["windows"]


def all_window(service, *names):
    return latest_windows(service, *names)["all"]


class Relay:
    """Stands between one producer and a service, and passes each message as often as told.

    ``forward`` and ``backward`` take a message's frames and return 0 to lose it, 2 to double it.
    """

    def __init__(self, target, forward=lambda frames: 1, backward=lambda frames: 1):
        self._context = zmq.Context()
        front, back = self._context.socket(zmq.ROUTER), self._context.socket(zmq.DEALER)
        front.bind(FREE)
        back.connect(target)
        self.endpoint = front.last_endpoint.decode()
        self._running = True
        self._thread = threading.Thread(target=self._run, args=(front, back, forward, backward))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._running = False
        self._thread.join()

    def _run(self, front, back, forward, backward):
        try:
            while self._running:
                ready, _, _ = zmq.select([front, back], [], [], 0.02)
                if front in ready:
                    peer, *frames = front.recv_multipart()
                    for _ in range(forward(frames)):
                        with suppress(zmq.Again):
                            back.send_multipart(frames, zmq.DONTWAIT)
                if back in ready:
                    frames = back.recv_multipart()
                    for _ in range(backward(frames)):
                        front.send_multipart([peer, *frames])
        finally:
            self._context.destroy(linger=0)
