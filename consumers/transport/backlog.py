"""Bounds the bytes that wait for subscribers, where ZeroMQ bounds only the number of messages.

ZeroMQ says when it has let go of a message, but neither who holds it up nor how to drop one peer.
The system knows: a stalled subscriber's connection takes no more bytes, and can be shut down.
"""

import logging
import os
import select
import socket as native
import time
from contextlib import suppress

import zmq

from .sockets import Socket

logger = logging.getLogger("streameval.consumers.service")

MAX_BYTES = 64 << 20
"""For all subscribers together, as they share each message."""
STALL_SECONDS = 2.0


class Backlog:
    """The large messages that a publishing socket still holds, and who may be holding them up."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._held: list[tuple[zmq.MessageTracker, int]] = []
        self._bytes = 0
        self._blocked_since: dict[int, float | None] = {}
        """By the descriptor of each subscriber's connection."""

    def note(self, subscription: zmq.Frame) -> None:
        with suppress(zmq.ZMQError):  # Not every transport has one.
            self._blocked_since.setdefault(int(subscription.get(zmq.SRCFD)), None)

    def track(self, payload: bytes) -> zmq.Frame | bytes:
        """Return what to send for the payload."""
        try:
            frame = zmq.Frame(payload, track=True, copy=False)
        except RuntimeError:  # Tracking takes a thread, and Python may start none at exit.
            return payload
        assert frame.tracker is not None
        self._held.append((frame.tracker, len(payload)))
        self._bytes += len(payload)
        return frame

    def trim(self, allowance: int) -> None:
        """Drop the stalled subscribers if more is held than the limit and ``allowance``."""
        stalled = self._stalled()
        if self._bytes <= MAX_BYTES + allowance:
            return
        self._held = [each for each in self._held if not each[0].done]
        self._bytes = sum(size for _, size in self._held)
        if self._bytes > MAX_BYTES + allowance:
            for descriptor in stalled:
                del self._blocked_since[descriptor]
                with suppress(OSError):  # It has just left.
                    self._drop(descriptor)

    def _stalled(self) -> list[int]:
        now, poller = time.monotonic(), select.poll()
        for descriptor in self._blocked_since:
            poller.register(descriptor, select.POLLOUT)
        ready = dict(poller.poll(0))
        self._blocked_since = {
            descriptor: None if descriptor in ready else since or now
            for descriptor, since in self._blocked_since.items()
            if not ready.get(descriptor, 0) & select.POLLNVAL
        }
        return [
            descriptor
            for descriptor, since in self._blocked_since.items()
            if since is not None and now >= since + STALL_SECONDS
        ]

    def _drop(self, descriptor: int) -> None:
        endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        # The family only sizes the buffer for the address, and this one's is the longest.
        with native.fromfd(descriptor, native.AF_UNIX, native.SOCK_STREAM) as connection:
            # The subscriber may have left, and its descriptor gone to something else.
            address = connection.getsockname()
            if isinstance(address, tuple):
                ending = f":{address[1]}"
            else:
                ending = "ipc://" + os.fsdecode(address).replace("\0", "@")
            if endpoint.endswith(ending):
                connection.shutdown(native.SHUT_RDWR)
                logger.warning("dropped a subscriber that was %d MiB behind", self._bytes >> 20)
