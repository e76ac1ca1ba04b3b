"""The socket that snapshots go out on."""

from contextlib import suppress

import zmq

from .backlog import Backlog
from .sockets import LINGER_MS, NO_WAIT, Context, new_socket, send_pair

_MAX_SUBSCRIPTION_BYTES = 4096
_SUBSCRIPTIONS_A_TURN = 64
_QUEUED_MESSAGES = 2048
"""For each subscriber. Never set again once bound: if one has just left, that crashes ZeroMQ."""
_SMALL_BYTES = 32 << 10
"""That many messages of up to this size need no further bound."""
_QUEUED_ROUNDS = 4
"""However large the latest messages are together, a subscriber may be this many such behind."""
_SUBSCRIBE = b"\x01"


class Outlet:
    """An XPUB socket with the last message of each topic: one for each model, and the status."""

    def __init__(self, context: Context, endpoint: str) -> None:
        self.socket = new_socket(
            context,
            zmq.XPUB,
            endpoint,
            xpub_verbose=1,
            sndhwm=_QUEUED_MESSAGES,
            maxmsgsize=_MAX_SUBSCRIPTION_BYTES,
            linger=LINGER_MS,
        )
        self._latest: dict[bytes, bytes] = {}
        self._latest_bytes = 0
        self._backlog = Backlog(self.socket)

    def send(self, topic: bytes, payload: bytes) -> None:
        self._latest_bytes += len(payload) - len(self._latest.get(topic, b""))
        self._latest[topic] = payload
        self._queue(topic, payload)

    def drop(self, topic: bytes) -> None:
        """New subscribers no longer get its last message."""
        self._latest_bytes -= len(self._latest.pop(topic, b""))

    def welcome(self) -> None:
        """Replay the latest messages that match new subscriptions. Old subscribers get them too."""
        prefixes = []
        with suppress(zmq.Again):
            for _ in range(_SUBSCRIPTIONS_A_TURN):
                frame = self.socket.recv(NO_WAIT, copy=False)
                if frame.bytes.startswith(_SUBSCRIBE):
                    prefixes.append(frame.bytes[1:])
                    self._backlog.note(frame)
        wanted = tuple(prefixes)
        for topic, payload in self._latest.items():
            if topic.startswith(wanted):
                self._queue(topic, payload)

    def _queue(self, topic: bytes, payload: bytes) -> None:
        if len(payload) <= _SMALL_BYTES:
            send_pair(self.socket, topic, payload)
        else:
            self._backlog.trim(_QUEUED_ROUNDS * self._latest_bytes)
            send_pair(self.socket, topic, self._backlog.track(payload))
