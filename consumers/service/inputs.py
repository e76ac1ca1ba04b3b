"""The service's three inputs. Each drains its socket into the store, a bounded amount a turn."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import zmq
from msgspec.json import encode

from ..protocol.wire import MAX_FRAME_BYTES, Rejection
from ..transport import sockets
from ..transport.connection import Connection
from ..transport.keys import ClientKeys
from ..transport.sockets import HAS_MORE, LINGER_MS, NO_WAIT, Context
from .entries import Batch, Lost, Messages
from .memory import Store

logger = logging.getLogger(__name__)

_DRAIN_BYTES = 1 << 18
# Beside a busy Python thread each `recv` may wait 5 ms for the GIL, so a count is no bound on time.
_DRAIN_SECONDS = 0.005
_BETWEEN_CLOCK_READS = range(16)


class Input:
    """Messages from PUSH senders, where each frame is a message. The other inputs vary this."""

    kind = zmq.PULL
    queued_messages, linger = 64, 0

    def __init__(self, context: Context, endpoint: str) -> None:
        options = {"maxmsgsize": MAX_FRAME_BYTES, "rcvhwm": self.queued_messages}
        self.socket = sockets.new_socket(
            context, self.kind, endpoint, linger=self.linger, **options
        )
        self._receive: Callable[[int], bytes] = self.socket.recv

    def drain(self, store: Store) -> list[Rejection]:
        """Count some of the waiting messages, and return what was rejected."""
        payloads: list[bytes] = []
        receive, size, deadline = self._receive, 0, time.monotonic() + _DRAIN_SECONDS
        with suppress(zmq.Again):
            while not payloads or (size < _DRAIN_BYTES and time.monotonic() < deadline):
                for _ in _BETWEEN_CLOCK_READS:
                    payloads.append(payload := receive(NO_WAIT))
                    if (size := size + len(payload)) >= _DRAIN_BYTES:
                        break
        return store.count(Messages(store.now(), payloads)).rejections

    def idle(self, store: Store) -> list[Rejection]:
        """Use a turn in which no message is waiting."""
        return []

    def close(self) -> None:
        self.socket.close()


class Ingest(Input):
    """Producers' numbered batches, each answered once it has been stored."""

    kind = zmq.ROUTER
    queued_messages, linger = 8, LINGER_MS

    def drain(self, store: Store) -> list[Rejection]:
        batches: list[list[bytes]] = []
        size, deadline = 0, time.monotonic() + _DRAIN_SECONDS
        with suppress(zmq.Again):
            while not batches or (size < _DRAIN_BYTES and time.monotonic() < deadline):
                batches.append(sockets.receive_frames(self.socket))
                size += sum(map(len, batches[-1]))
        now, replies, rejections = store.now(), {}, []
        for peer, *frames in batches:
            # A third frame spoils a batch whatever it holds, so its bytes need not be stored.
            kept = frames if len(frames) <= 2 else [b""] * 3
            replies[peer], rejected = store.count(Batch(now, kept))
            rejections += rejected
        # A ROUTER drops what a peer has no room for. The next reply makes up for it.
        for peer, reply in replies.items():
            store.after_commit(partial(sockets.send_pair, self.socket, peer, encode(reply)))
        return rejections


class Subscription(Input):
    """Messages from someone else's publisher, after a topic frame or a topic prefix."""

    kind = zmq.SUB

    def __init__(self, context: Context, endpoint: str, topic: bytes, keys: ClientKeys) -> None:
        super().__init__(context, endpoint)
        self._endpoint, self._topic = endpoint, topic
        self._receive, self._in_message = self._after_topic, False
        self.socket.subscribe(topic)
        self._connection = Connection(self.socket, endpoint, keys, attended=True)

    def idle(self, store: Store) -> list[Rejection]:
        """Connect again where ZeroMQ will not: it never retries after refusing a frame."""
        connection, renewals = self._connection, self._connection.renewals
        if refusal := connection.tend():
            logger.error("cannot subscribe: %s", refusal)
        if connection.renewals == renewals or connection.refusal:
            return []
        text = (
            f"{self._endpoint} sent a frame over {MAX_FRAME_BYTES:,} bytes or is not a publisher;"
            " what it sent before the connection was made again is lost"
        )
        return store.count(Lost(store.now(), "connection_dropped", text)).rejections

    def close(self) -> None:
        self._connection.close()

    def _after_topic(self, flags: int) -> bytes:
        frame = self.socket.recv(flags)
        first, self._in_message = not self._in_message, bool(self.socket.get(HAS_MORE))
        if not first:
            return frame
        if self._in_message:
            return self._after_topic(flags)
        return frame.removeprefix(self._topic).lstrip()
