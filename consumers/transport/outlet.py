"""The socket that snapshots go out on.

ZeroMQ bounds the number of messages that wait for a subscriber, but not their bytes. It says when
it has let go of one, but neither who holds it up nor how to drop one peer. The system knows: a
stalled subscriber's connection takes no more bytes, and can be shut down.
"""

import logging
import os
import select
import socket as native
import time
from contextlib import suppress

import zmq

from .sockets import LINGER_MS, NO_WAIT, Context, new_socket, send_pair

logger = logging.getLogger("streameval.consumers.service")

MAX_QUEUED_BYTES = 64 << 20
"""For all subscribers together, as they share each message."""
STALL_SECONDS = 2.0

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
        limits = {"sndhwm": _QUEUED_MESSAGES, "maxmsgsize": _MAX_SUBSCRIPTION_BYTES}
        self.socket = new_socket(
            context, zmq.XPUB, endpoint, xpub_verbose=1, linger=LINGER_MS, **limits
        )
        self.latest: dict[bytes, bytes] = {}
        self._latest_bytes = 0
        self._queued: list[tuple[zmq.MessageTracker, int]] = []
        """The large messages that ZeroMQ may still hold, with their sizes."""
        self._queued_bytes = 0
        self._blocked_since: dict[int, float | None] = {}
        """By the descriptor of each subscriber's connection."""

    def send(self, topic: bytes, payload: bytes) -> None:
        self._latest_bytes += len(payload) - len(self.latest.get(topic, b""))
        self.latest[topic] = payload
        self._queue(topic, payload)

    def drop(self, topic: bytes) -> None:
        """New subscribers no longer get its last message."""
        self._latest_bytes -= len(self.latest.pop(topic, b""))

    def welcome(self) -> None:
        """Replay the latest messages that match new subscriptions. Old subscribers get them too."""
        prefixes: tuple[bytes, ...] = ()
        with suppress(zmq.Again):
            for _ in range(_SUBSCRIPTIONS_A_TURN):
                frame = self.socket.recv(NO_WAIT, copy=False)
                if frame.bytes.startswith(_SUBSCRIBE):
                    prefixes += (frame.bytes[1:],)
                    with suppress(zmq.ZMQError):  # Not every transport has a descriptor.
                        self._blocked_since.setdefault(int(frame.get(zmq.SRCFD)), None)
        for topic, payload in self.latest.items():
            if topic.startswith(prefixes):
                self._queue(topic, payload)

    def _queue(self, topic: bytes, payload: bytes) -> None:
        frame: bytes | zmq.Frame = payload
        if len(payload) > _SMALL_BYTES:
            self._drop_stalled()
            with suppress(RuntimeError):  # Tracking takes a thread, which Python refuses at exit.
                frame = zmq.Frame(payload, track=True, copy=False)
                assert frame.tracker is not None
                self._queued.append((frame.tracker, len(payload)))
                self._queued_bytes += len(payload)
        send_pair(self.socket, topic, frame)

    def _drop_stalled(self) -> None:
        now, poller = time.monotonic(), select.poll()
        for descriptor in self._blocked_since:
            poller.register(descriptor, select.POLLOUT)
        ready = dict(poller.poll(0))
        self._blocked_since = {
            descriptor: None if descriptor in ready else since or now
            for descriptor, since in self._blocked_since.items()
            if not ready.get(descriptor, 0) & select.POLLNVAL
        }
        limit = MAX_QUEUED_BYTES + _QUEUED_ROUNDS * self._latest_bytes
        if self._queued_bytes > limit:
            self._queued = [each for each in self._queued if not each[0].done]
            self._queued_bytes = sum(size for _, size in self._queued)
        for descriptor, since in list(self._blocked_since.items()):
            if self._queued_bytes > limit and since is not None and now >= since + STALL_SECONDS:
                del self._blocked_since[descriptor]
                with suppress(OSError):  # It has just left.
                    self._hang_up(descriptor)

    def _hang_up(self, descriptor: int) -> None:
        # The family only sizes the buffer for the address, and this one's is the longest.
        with native.fromfd(descriptor, native.AF_UNIX, native.SOCK_STREAM) as connection:
            # The subscriber may have left, and its descriptor gone to something else.
            address = connection.getsockname()
            if isinstance(address, tuple):
                ending = f":{address[1]}"
            else:
                ending = "ipc://" + os.fsdecode(address).replace("\0", "@")
            if self.socket.getsockopt_string(zmq.LAST_ENDPOINT).endswith(ending):
                connection.shutdown(native.SHUT_RDWR)
                behind = self._queued_bytes >> 20
                logger.warning("dropped a subscriber that was %d MiB behind", behind)
