"""The socket that snapshots go out on."""

from contextlib import suppress

import zmq

from .sockets import LINGER_MS, NO_WAIT, Context, new_socket, send_pair

_MAX_SUBSCRIPTION_BYTES = 4096
_SUBSCRIPTIONS_A_TURN = 64
_QUEUED_MESSAGES = 2048
"""For each subscriber. Never set again once bound: if one has just left, that crashes ZeroMQ."""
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

    def send(self, topic: bytes, payload: bytes) -> None:
        self._latest[topic] = payload
        send_pair(self.socket, topic, payload)

    def welcome(self) -> None:
        """Replay the latest messages that match new subscriptions. Old subscribers get them too."""
        prefixes = []
        with suppress(zmq.Again):
            for _ in range(_SUBSCRIPTIONS_A_TURN):
                frame = self.socket.recv(NO_WAIT)
                if frame.startswith(_SUBSCRIBE):
                    prefixes.append(frame[1:])
        wanted = tuple(prefixes)
        for topic, payload in self._latest.items():
            if topic.startswith(wanted):
                send_pair(self.socket, topic, payload)
