"""The thread that owns a producer's socket: it sends batches in order until each is acknowledged.

A batch is sent again only when the service says that it is missing. After a silence the sender
asks, with a header alone, so a service that is merely slow is never sent anything twice.
"""

import math
import threading
import time
import uuid
from collections import deque
from contextlib import closing, suppress
from multiprocessing.util import Finalize

import msgspec
import zmq

from ..protocol.decoding import UNREADABLE
from ..protocol.wire import MAX_MESSAGE_BYTES, MAX_UNACKNOWLEDGED, Header, Reply
from ..reporting import ThrottledLog, printable
from ..transport.connection import Connection
from ..transport.keys import ClientKeys
from ..transport.sockets import NO_WAIT, TICK, Context, Socket, new_socket, send_pair
from .outbox import Outbox, logger

_ASK_SECONDS = 0.25
_WARN_SECONDS = 5.0

_decode_reply = msgspec.json.Decoder(Reply).decode


class Sender:
    """Runs until the outbox is closed, and then until it is empty or ``patience`` runs out."""

    def __init__(self, endpoint: str, keys: ClientKeys, outbox: Outbox, patience: float) -> None:
        self.patience = patience
        """Once closed, the seconds without an acknowledgement after which to give up."""
        self._endpoint = endpoint
        self._keys = keys
        self._outbox = outbox
        self._id = uuid.uuid4().hex
        self._attempt = 1
        self._oldest = 1
        self._highest_sent = 0
        self._in_flight: deque[int] = deque()
        """The sizes of the batches from the oldest on that were sent in this attempt."""
        self._progress_at = self._asked_at = time.monotonic()
        self._warned = False
        self._last_error: str | None = None
        self._logs = ThrottledLog(logger, "dropped"), ThrottledLog(logger, "the service rejected")
        # Unlike a handler of `atexit`, this also runs when a child of `multiprocessing` ends.
        self._at_exit = Finalize(None, outbox.close, exitpriority=0)
        threading.Thread(target=self._run, name="streameval-producer", daemon=True).start()

    def _run(self) -> None:
        try:
            context: Context = zmq.Context()
            # IMMEDIATE: batches queued for a lost connection would jump ahead of those resent.
            socket = new_socket(context, zmq.DEALER, self._endpoint, immediate=1)
            with context, closing(Connection(socket, self._endpoint, self._keys)) as connection:
                self._deliver(connection)
        except Exception:
            logger.exception("the producer for %s failed", self._endpoint)
        finally:
            silence = f"{self._endpoint} had not answered when the producer closed"
            self._outbox.abandon(self._outbox.refusal or silence)
            self._log(math.inf)
            self._at_exit.cancel()
            self._outbox.end()

    def _deliver(self, connection: Connection) -> None:
        socket, outbox, bell = connection.socket, self._outbox, self._outbox.bell.fileno()
        poller = zmq.Poller()
        poller.register(bell, zmq.POLLIN)
        closed_at, sealed_at = math.inf, 0.0
        while True:
            now = time.monotonic()
            if outbox.closed:
                closed_at = min(closed_at, now)
            # While batches wait to be sent, events go on gathering into a large one.
            if (outbox.closed or now >= sealed_at + TICK) and outbox.batch(self._next) is None:
                outbox.seal()
                sealed_at = now
            if outbox.batch(self._oldest) is None:
                if closed_at <= now:
                    return
                self._progress_at = now
            elif now > max(closed_at, self._progress_at) + self.patience:
                return
            self._log(now)
            stalled = not self._send(socket, now)
            poller.register(socket, zmq.POLLIN | zmq.POLLOUT if stalled else zmq.POLLIN)
            ready = dict(poller.poll(math.ceil(1000 * TICK)))
            if bell in ready:
                outbox.bell.recv(4096)
            if ready.get(socket, 0) & zmq.POLLIN:
                with suppress(zmq.Again):
                    while True:
                        self._read(socket.recv(NO_WAIT))
            else:
                if refusal := connection.tend():
                    logger.error("cannot deliver, and keeping events: %s", refusal)
                outbox.refusal = connection.refusal

    @property
    def _next(self) -> int:
        return self._oldest + len(self._in_flight)

    def _header(self, sequence: int) -> bytes:
        return msgspec.json.encode(Header(self._id, sequence, self._oldest, self._attempt))

    def _send(self, socket: Socket, now: float) -> bool:
        """Send what the window allows. Return False if the socket could not take it all."""
        try:
            while (
                len(self._in_flight) < MAX_UNACKNOWLEDGED
                and sum(self._in_flight) < MAX_MESSAGE_BYTES
                and (batch := self._outbox.batch(self._next)) is not None
            ):
                send_pair(socket, self._header(batch.sequence), batch.payload)
                self._in_flight.append(len(batch.payload))
                self._highest_sent = max(self._highest_sent, batch.sequence)
            if self._in_flight and now > max(self._asked_at, self._progress_at) + _ASK_SECONDS:
                socket.send(self._header(self._next - 1), NO_WAIT)
                self._asked_at = now
        except zmq.Again:
            return False
        return True

    def _read(self, frame: bytes) -> None:
        try:
            reply = _decode_reply(frame)
        except UNREADABLE:
            reply = Reply(error="the answer is not that of a streameval service")
        if reply.error is not None and reply.error != self._last_error:
            self._last_error = reply.error
            logger.error("cannot deliver to %s: %s", self._endpoint, printable(reply.error))
        if self._oldest <= (upto := reply.acknowledged or 0) <= self._highest_sent:
            self._outbox.refusal = None
            self._outbox.acknowledge(reply, upto)
            for _ in range(min(upto + 1, self._next) - self._oldest):
                self._in_flight.popleft()
            self._oldest = upto + 1
            self._progress_at = time.monotonic()
            if self._warned:
                self._warned = False
                logger.info("%s is answering", self._endpoint)
        # One gap draws many such replies. Those to an earlier attempt have been acted on.
        if reply.resend == self._attempt:
            self._attempt += 1
            self._in_flight.clear()

    def _log(self, now: float) -> None:
        for log, losses in zip(self._logs, self._outbox.take_unlogged(), strict=True):
            log.write(losses, now)
        if not self._warned and self._progress_at + _WARN_SECONDS < now < math.inf:
            self._warned = True
            logger.warning("no answer from %s; keeping events for it", self._endpoint)
