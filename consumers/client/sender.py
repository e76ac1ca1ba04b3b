"""The thread that owns a producer's socket: it sends batches in order until each is acknowledged.

A batch is sent again only when the service says that it is missing. After a silence the sender
asks, with a header alone, so a service that is merely slow is never sent anything twice.
"""

import math
import threading
import time
from collections import deque
from contextlib import closing, suppress
from multiprocessing.util import Finalize

import msgspec
import zmq

from ..protocol.decoding import UNREADABLE
from ..protocol.wire import MAX_MESSAGE_BYTES, MAX_UNACKNOWLEDGED, Header, Reply
from ..reporting import ThrottledLog, counted, printable
from ..transport.connection import Connection
from ..transport.keys import ClientKeys
from ..transport.sockets import NO_WAIT, TICK, Context, Socket, new_socket, send_pair
from . import sigterm
from .outbox import Outbox, Source, logger

_ASK_SECONDS = 0.25
_WARN_SECONDS = 5.0
_STUCK_SECONDS = 2.0
_RETRANSMIT_MS = 30_000
"""TCP's keepalive does not notice a vanished host while data is unacknowledged, and this does."""

_decode_reply = msgspec.json.Decoder(Reply).decode


class _Transfer:
    """The batches of one source that are under way on one socket."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.highest_sent = 0
        self._oldest = source.acknowledged + 1
        self._attempt = 1
        self._asked_at = time.monotonic()
        self._in_flight: deque[int] = deque()
        """The sizes of the batches from the oldest on that were sent in this attempt."""

    @property
    def next(self) -> int:
        return self._oldest + len(self._in_flight)

    def send(self, socket: Socket, now: float) -> bool:
        """Send what the limits allow. Return False if the socket could not take it all."""
        try:
            while (
                len(self._in_flight) < MAX_UNACKNOWLEDGED
                and sum(self._in_flight) < MAX_MESSAGE_BYTES
                and (batch := self.source.batch(self.next)) is not None
            ):
                if not self._in_flight:
                    self._asked_at = now
                send_pair(socket, self._header(batch.sequence), batch.payload)
                self._in_flight.append(len(batch.payload))
                self.highest_sent = max(self.highest_sent, batch.sequence)
            if self._in_flight and now > self._asked_at + _ASK_SECONDS:
                socket.send(self._header(self.next - 1), NO_WAIT)
                self._asked_at = now
        except zmq.Again:
            return False
        return True

    def advance(self, upto: int) -> None:
        for _ in range(min(upto + 1, self.next) - self._oldest):
            self._in_flight.popleft()
        self._oldest = upto + 1
        self._asked_at = time.monotonic()

    def rewind(self, attempt: int | None) -> None:
        # One gap draws many such replies. Those to an earlier attempt have been acted on.
        if attempt == self._attempt:
            self._attempt += 1
            self._in_flight.clear()

    def _header(self, sequence: int) -> bytes:
        return msgspec.json.encode(Header(self.source.id, sequence, self._oldest, self._attempt))


class Sender:
    """Runs until the outbox is closed, and then until it is empty or ``patience`` runs out."""

    def __init__(
        self, endpoint: str, keys: ClientKeys, outbox: Outbox, patience: float, signals: bool
    ) -> None:
        self.patience = patience
        """Once closed, the seconds without an acknowledgement after which to give up."""
        self._endpoint = endpoint
        self._keys = keys
        self._outbox = outbox
        self._progress_at = self._turned_at = time.monotonic()
        self._closed_at = math.inf
        self._warned = False
        self._last_error: str | None = None
        self._logs = ThrottledLog(logger, "dropped"), ThrottledLog(logger, "the service rejected")
        # Unlike a handler of `atexit`, this also runs when a child of `multiprocessing` ends.
        self._at_exit = Finalize(None, outbox.close, exitpriority=0)
        if signals:
            sigterm.register(self)
        threading.Thread(target=self._run, name="streameval-producer", daemon=True).start()

    def begin_closing(self) -> None:
        self._outbox.close(0)

    def finish_closing(self) -> None:
        """Wait while the thread works. A signal may have caught its caller with the log's lock."""
        began = time.monotonic()
        while not self._outbox.close(TICK):
            if time.monotonic() > max(began, self._turned_at) + self.patience + _STUCK_SECONDS:
                lost = self._outbox.pending + self._outbox.dropped.total
                logger.warning("ending with %s undelivered in all", counted(lost))
                return

    def _run(self) -> None:
        try:
            with zmq.Context() as context:
                source: Source | None = self._outbox.source(time.monotonic())
                while source is not None:
                    # A reply does not name its producer id, so each id has a socket of its own.
                    with closing(self._connect(context)) as connection:
                        source = self._deliver(connection, _Transfer(source))
        except Exception:
            logger.exception("the producer for %s failed", self._endpoint)
        finally:
            silence = f"{self._endpoint} had not answered when the producer closed"
            self._outbox.abandon(self._outbox.refusal or silence)
            self._log(math.inf)
            self._at_exit.cancel()
            sigterm.unregister(self)
            self._outbox.end()

    def _connect(self, context: Context) -> Connection:
        # IMMEDIATE: batches queued for a lost connection would jump ahead of those resent.
        options = {"immediate": 1, "tcp_maxrt": _RETRANSMIT_MS}
        socket = new_socket(context, zmq.DEALER, self._endpoint, **options)
        return Connection(socket, self._endpoint, self._keys)

    def _deliver(self, connection: Connection, transfer: _Transfer) -> Source | None:
        """Return the source to go on with, or ``None`` when it is time to end."""
        socket, outbox, bell = connection.socket, self._outbox, self._outbox.bell.fileno()
        poller = zmq.Poller()
        poller.register(bell, zmq.POLLIN)
        sealed_at = 0.0
        while True:
            now = self._turned_at = time.monotonic()
            if (source := outbox.source(now)) is not transfer.source:
                return source
            if closed := outbox.closed:
                self._closed_at = min(self._closed_at, now)
            # While batches wait to be sent, events go on gathering into a large one.
            if (closed or now >= sealed_at + TICK) and transfer.next > source.sealed:
                outbox.seal()
                sealed_at = now
            if source.acknowledged >= source.sealed:
                if closed:
                    return None
                self._progress_at = now
            elif now > max(self._closed_at, self._progress_at) + self.patience:
                return None
            self._log(now)
            stalled = not transfer.send(socket, now)
            poller.register(socket, zmq.POLLIN | zmq.POLLOUT if stalled else zmq.POLLIN)
            ready = dict(poller.poll(math.ceil(1000 * TICK)))
            if bell in ready:
                outbox.bell.recv(4096)
            if ready.get(socket, 0) & zmq.POLLIN:
                with suppress(zmq.Again):
                    while True:
                        self._read(socket.recv(NO_WAIT), transfer)
            else:
                if refusal := connection.tend():
                    logger.error("cannot deliver, and keeping events: %s", refusal)
                outbox.refusal = connection.refusal

    def _read(self, frame: bytes, transfer: _Transfer) -> None:
        try:
            reply = _decode_reply(frame)
        except UNREADABLE:
            reply = Reply(error="the answer is not that of a streameval service")
        if reply.error is not None and reply.error != self._last_error:
            self._last_error = reply.error
            logger.error("cannot deliver to %s: %s", self._endpoint, printable(reply.error))
        upto = reply.acknowledged or 0
        if transfer.source is not self._outbox:  # Its own producer may have sent more.
            upto = min(upto, transfer.highest_sent)
        if transfer.source.acknowledged < upto <= transfer.highest_sent:
            self._outbox.refusal = None
            self._outbox.acknowledge(transfer.source, reply, upto)
            transfer.advance(upto)
            self._progress_at = time.monotonic()
            if self._warned:
                self._warned = False
                logger.info("%s is answering", self._endpoint)
        transfer.rewind(reply.resend)

    def _log(self, now: float) -> None:
        for log, losses in zip(self._logs, self._outbox.take_unlogged(), strict=True):
            log.write(losses, now)
        if not self._warned and self._progress_at + _WARN_SECONDS < now < math.inf:
            self._warned = True
            logger.warning("no answer from %s; keeping events for it", self._endpoint)
