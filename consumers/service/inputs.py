"""The service's three inputs. Each drains its socket into the store, a bounded amount a turn."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import zmq
from msgspec.json import encode

from ..protocol.wire import MAX_FRAME_BYTES, Rejection
from ..transport.connection import Connection
from ..transport.keys import ClientKeys
from ..transport.sockets import (
    HAS_MORE,
    LINGER_MS,
    NO_WAIT,
    Context,
    Socket,
    new_socket,
    receive_frames,
    send_pair,
)
from .entries import Batch, Lost, Messages
from .memory import Store

logger = logging.getLogger(__name__)


_QUEUED_MESSAGES = 64
_DRAIN_BYTES = 1 << 18
# Beside a busy Python thread each `recv` may wait 5 ms for the GIL, so a count is no bound on time.
_DRAIN_SECONDS = 0.005
_BETWEEN_CLOCK_READS = range(16)


class Input(ABC):
    """A socket that events arrive on."""

    def __init__(self, context: Context, kind: int, endpoint: str, **options: int) -> None:
        self.socket: Socket = new_socket(
            context, kind, endpoint, maxmsgsize=MAX_FRAME_BYTES, **options
        )

    @abstractmethod
    def drain(self, store: Store) -> list[Rejection]:
        """Count some of the waiting messages, and return what was rejected."""

    def idle(self, store: Store) -> list[Rejection]:
        """Use a turn in which no message is waiting."""
        return []

    def close(self) -> None:
        self.socket.close()


class Ingest(Input):
    """Producers' numbered batches, each answered once it has been stored."""

    def __init__(self, context: Context, endpoint: str) -> None:
        super().__init__(context, zmq.ROUTER, endpoint, rcvhwm=8, linger=LINGER_MS)

    def drain(self, store: Store) -> list[Rejection]:
        batches: list[list[bytes]] = []
        size, deadline = 0, time.monotonic() + _DRAIN_SECONDS
        with suppress(zmq.Again):
            while not batches or (size < _DRAIN_BYTES and time.monotonic() < deadline):
                batches.append(receive_frames(self.socket))
                size += sum(map(len, batches[-1]))
        now = store.now()
        replies = {}
        rejections = []
        for peer, *frames in batches:
            # A third frame spoils a batch whatever it holds, so its bytes need not be stored.
            kept = frames if len(frames) <= 2 else [b""] * 3
            replies[peer], rejected = store.count(Batch(now, kept))
            rejections += rejected
        store.after_commit(partial(self._answer, replies))
        return rejections

    def _answer(self, replies: Mapping[bytes, object]) -> None:
        # A ROUTER drops what a peer has no room for. The next reply makes up for it.
        for peer, reply in replies.items():
            send_pair(self.socket, peer, encode(reply))


class Pull(Input):
    """Messages from PUSH senders. Each frame is a message."""

    def __init__(self, context: Context, endpoint: str) -> None:
        super().__init__(context, zmq.PULL, endpoint, rcvhwm=_QUEUED_MESSAGES)

    def drain(self, store: Store) -> list[Rejection]:
        return _take(store, self.socket.recv)


class Subscription(Input):
    """Messages from someone else's publisher, after a topic frame or a topic prefix."""

    def __init__(self, context: Context, endpoint: str, topic: bytes, keys: ClientKeys) -> None:
        super().__init__(context, zmq.SUB, endpoint, rcvhwm=_QUEUED_MESSAGES)
        self._endpoint = endpoint
        self._topic = topic
        self._in_message = False
        self.socket.subscribe(topic)
        self._connection = Connection(self.socket, endpoint, keys, attended=True)

    def drain(self, store: Store) -> list[Rejection]:
        return _take(store, self._receive)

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

    def _receive(self, flags: int) -> bytes:
        frame = self.socket.recv(flags)
        first, self._in_message = not self._in_message, bool(self.socket.get(HAS_MORE))
        if not first:
            return frame
        if self._in_message:
            return self._receive(flags)
        return frame.removeprefix(self._topic).lstrip()


def _take(store: Store, receive: Callable[[int], bytes]) -> list[Rejection]:
    payloads = _gather(receive)
    return store.count(Messages(store.now(), payloads)).rejections


def _gather(receive: Callable[[int], bytes]) -> list[bytes]:
    payloads = []
    size, deadline = 0, time.monotonic() + _DRAIN_SECONDS
    with suppress(zmq.Again):
        while True:
            for _ in _BETWEEN_CLOCK_READS:
                payload = receive(NO_WAIT)
                payloads.append(payload)
                size += len(payload)
                if size > _DRAIN_BYTES:
                    return payloads
            if time.monotonic() > deadline:
                break
    return payloads
