"""Reads a service's snapshots, or the changes in its alerts."""

import logging
import math
import os
import threading
import time
import weakref
from typing import Any, Self

import msgspec
import zmq

from streameval.monitor import check_name

from ..protocol.decoding import UNREADABLE
from ..protocol.wire import ALERT_TOPIC, PUBLISH_ENDPOINT, SNAPSHOT_TOPIC, STATUS_TOPIC, topic_part
from ..transport.connection import Connection
from ..transport.keys import KeySource, client_keys
from ..transport.sockets import TICK, Context, check_endpoint, new_socket, receive_frames
from .environment import CLIENT_KEY, SERVER_KEY, SUBSCRIBER_ENDPOINT, setting

logger = logging.getLogger(__name__)

_SILENCE_SECONDS = 5.0
_MAX_TOPICS = 100_000

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Subscriber:
    """Iterates over snapshots as dicts, starting with the latest, across restarts of the service.

    >>> for snapshot in Subscriber("tcp://127.0.0.1:5556", stream="fraud"):  # doctest: +SKIP
    ...     print(snapshot["model"], snapshot["windows"]["1h"]["metrics"]["auc"])

    Args:
        endpoint: The service's ``publish`` endpoint; by default
            ``$STREAMEVAL_SUBSCRIBER_ENDPOINT``, or port 5556 on loopback.
        stream: Only this stream's snapshots.
        model: Only those of models with this name.
        timeout: Iterating raises ``TimeoutError`` after this many seconds without a snapshot.
        alerts: Instead of snapshots, each change in the state of an alert, from now on.
        key: This client's secret key file, for a service that uses keys.
        server_key: That service's public key file.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        stream: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
        *,
        alerts: bool = False,
        key: KeySource | None = None,
        server_key: KeySource | None = None,
    ) -> None:
        self.status: dict[str, Any] | None = None
        """The latest status that was read while waiting for a snapshot."""
        self._endpoint = check_endpoint(setting(endpoint, SUBSCRIBER_ENDPOINT, PUBLISH_ENDPOINT))
        self._timeout = timeout
        self._kind = "alert" if alerts else "snapshot"
        self._prefix = ALERT_TOPIC if alerts else SNAPSHOT_TOPIC
        self._suffix = b"" if model is None else b"/" + topic_part(check_name("model", model))
        if stream is not None:
            self._prefix += topic_part(check_name("stream", stream)) + self._suffix[1:]
        self._digests: dict[bytes, int] = {}
        self._closed = False
        self._in_use = threading.Lock()
        keys = client_keys(setting(key, CLIENT_KEY), setting(server_key, SERVER_KEY))
        context: Context = zmq.Context()
        self._socket = new_socket(context, zmq.SUB, self._endpoint)
        # In this order, a status shows that the other subscription is in place.
        self._socket.subscribe(self._prefix)
        self._socket.subscribe(STATUS_TOPIC)
        self._connection = Connection(self._socket, self._endpoint, keys)
        self._heard_at = time.monotonic()
        self._release = weakref.finalize(self, _release, self._connection, context, os.getpid())
        self._release.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        if (snapshot := self.receive(self._timeout)) is not None:
            return snapshot
        if self._closed:
            raise StopIteration
        text = f"no {self._kind} from {self._endpoint} in {self._timeout} s"
        raise TimeoutError(f"{text}: {self.refusal}" if self.refusal else text)

    @property
    def refusal(self) -> str | None:
        """Why the service turns this subscriber away, as found while waiting for a snapshot."""
        return self._connection.refusal

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """Return the next snapshot, or ``None`` after ``timeout`` seconds or once closed."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        try:
            with self._in_use:
                return self._receive(deadline)
        finally:
            if self._closed:
                self.close()

    def close(self) -> None:
        """End the iteration. Any thread or signal handler may call this."""
        self._closed = True
        # If the socket is in use, `receive` closes it on its way out.
        if self._in_use.acquire(blocking=False):
            try:
                self._release()
            finally:
                self._in_use.release()

    def _receive(self, deadline: float) -> dict[str, Any] | None:
        while not self._closed:
            wait = max(0.0, min(TICK, deadline - time.monotonic()))
            if self._socket.poll(math.ceil(1000 * wait)):
                self._heard_at = time.monotonic()
                frames = receive_frames(self._socket)
                # A busy service leaves no pause in which to learn that it has relented.
                if self.refusal:
                    self._tend()
                if (snapshot := self._read(frames)) is not None:
                    return snapshot
                # Past the deadline, read on only through what is already waiting.
                if time.monotonic() < deadline + TICK:
                    continue
            elif not self._tend() and time.monotonic() - self._heard_at > self._patience():
                # The status is a heartbeat. Without it, the connection may be dead unnoticed.
                self._connection.renew()
                self._heard_at = time.monotonic()
            if time.monotonic() >= deadline:
                break
        return None

    def _tend(self) -> bool:
        """Follow the connection. Log a new refusal, and return whether there was one."""
        if refusal := self._connection.tend():
            logger.error("cannot subscribe: %s", refusal)
        return bool(refusal)

    def _patience(self) -> float:
        interval: float = (self.status or {}).get("interval", 0.0)
        return _SILENCE_SECONDS + 2 * interval

    def _read(self, frames: list[bytes]) -> dict[str, Any] | None:
        topic, payload = frames[0], frames[-1]
        if topic != STATUS_TOPIC and not topic.endswith(self._suffix):
            return None
        # Whenever anyone subscribes, the service repeats its latest messages to everyone.
        digest = hash(payload)
        if self._digests.get(topic) == digest:
            return None
        if len(self._digests) >= _MAX_TOPICS:
            self._digests.clear()
        self._digests[topic] = digest
        try:
            content = _decode(payload)
        except UNREADABLE as error:
            raise ValueError(f"{self._endpoint} is not a streameval service: {error}") from None
        if topic != STATUS_TOPIC:
            return content
        self.status = content
        return None


def _release(connection: Connection, context: Context, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has the sockets, but not ZeroMQ's threads.
        connection.close()
        context.term()
