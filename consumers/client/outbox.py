"""A producer's events from ``log`` to acknowledgement: the state that its threads share."""

import logging
import socket
import threading
import uuid
from contextlib import suppress
from typing import NamedTuple, Protocol

from ..protocol.encoding import BATCH_BYTES, array_header
from ..protocol.wire import MAX_MESSAGE_EVENTS, Rejection, Reply
from ..reporting import RejectionCounts, counted

logger = logging.getLogger("streameval.consumers.producer")

_BATCH_OVERHEAD = 160
"""Roughly the bytes that Python spends on a batch beside its payload."""


class Batch(NamedTuple):
    sequence: int
    payload: bytes
    events: int


class Source(Protocol):
    """The numbered batches of one producer id."""

    id: str
    sealed: int
    """The number of the last one."""
    acknowledged: int

    def batch(self, sequence: int) -> Batch | None:
        """Return an unacknowledged batch, or ``None`` if it cannot be had yet."""

    def release(self, upto: int) -> object:
        """Let go of the batches up to this one."""


class DeliveryError(Exception):
    """Events were dropped by the producer, or rejected by the service, since the last flush."""

    def __init__(self, dropped: int, rejected: int, reasons: dict[str, int], text: str) -> None:
        super().__init__(dropped, rejected, reasons, text)
        self.dropped = dropped
        self.rejected = rejected
        self.reasons = reasons
        """How many events were dropped or rejected for each reason."""

    def __str__(self) -> str:
        return f"{self.dropped:,} dropped and {self.rejected:,} rejected: {self.args[3]}"


class Losses:
    """Events that were not counted: in all, since the last flush, and since the last log line."""

    def __init__(self) -> None:
        self.total = 0
        self.unflushed = RejectionCounts()
        self.unlogged = RejectionCounts()

    def add(self, reason: str, count: int, text: str) -> None:
        self.total += count
        self.unflushed.add(reason, count, text)
        self.unlogged.add(reason, count, text)


class Outbox:
    """Encoded events in the order they were logged: numbered batches, then one still open."""

    def __init__(self, capacity: int, block: bool) -> None:
        self.id = uuid.uuid4().hex
        self.sealed = 0
        self.acknowledged = 0
        self.dropped = Losses()
        self.rejected = Losses()
        self.closed = False
        self.refusal: str | None = None
        self._on_disk = 0
        """The events in a spool that are not acknowledged."""
        self._capacity = capacity
        self._block = block
        self._ended = False
        self._warned = False
        # Re-entrant, so that a signal handler may flush or close while `log` holds it.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._open: list[bytes] = []
        self._open_bytes = 0
        self._batches: dict[int, Batch] = {}
        self._batch_bytes = 0
        self._limit_open()
        self.bell, self._ringer = socket.socketpair()
        """Readable when there is news for the sender, which otherwise looks every tick."""
        self._ringer.setblocking(False)

    @property
    def pending(self) -> int:
        with self._lock:
            return self._in_memory() + self._on_disk

    def add_event(self, event: bytes) -> bool:
        """Add one encoded event, and return whether there was room."""
        # The lock would double the cost of `log`. Appending is atomic, and `seal` takes only
        # the events that it has seen.
        if (held := self._open_bytes + len(event)) <= self._open_limit:
            self._open_bytes = held
            self._open.append(event)
            return True
        return self._add_batch(array_header(1) + event, 1, self._capacity, wait=self._block)

    def add_message(self, payload: bytes, events: int) -> bool:
        """Add a whole message as a batch, waiting for room. Return False if closed meanwhile."""
        # Half is left for `add_event` when that would drop events rather than wait its turn.
        limit = self._capacity if self._block else self._capacity // 2
        return self._add_batch(payload, events, limit, wait=True)

    def drop(self, reason: str, count: int, text: str) -> None:
        with self._lock:
            self.dropped.add(reason, count, text)

    def flush(self, timeout: float | None) -> None:
        with self._lock:
            self._hurry()
            last = self.sealed
            self._changed.wait_for(lambda: self._delivered(last) or self._ended, timeout)
            if not self._delivered(last):
                when = "when the producer closed" if self._ended else f"after {timeout} s"
                text = f"{self._undelivered()} not acknowledged {when}"
                raise TimeoutError(f"{text}: {self.refusal}" if self.refusal else text)
            dropped, rejected = self.dropped.unflushed.take(), self.rejected.unflushed.take()
        if losses := dropped + rejected:
            raise DeliveryError(
                sum(each.count for each in dropped),
                sum(each.count for each in rejected),
                {each.reason: each.count for each in losses},
                "; ".join(f"{each.count:,} {each.reason} ({each.text})" for each in losses),
            )

    def close(self, timeout: float | None = None) -> bool:
        """Take no more events, and wait for the sender to end. Return whether it has."""
        with self._lock:
            self.closed = True
            self._limit_open()
            self._hurry()
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._ended, timeout)

    # The sender's side.

    def source(self, now: float) -> Source:
        """Return what to send from. The sender asks at each of its turns."""
        return self

    def batch(self, sequence: int) -> Batch | None:
        with self._lock:
            return self._batches.get(sequence)

    def seal(self) -> None:
        with self._lock:
            left = len(self._open)
            while left > 0 and (events := self._open[:MAX_MESSAGE_EVENTS]):
                # Threads that add at the same moment may together overfill the open batch.
                while len(body := b"".join(events)) > BATCH_BYTES and len(events) > 1:
                    del events[len(events) // 2 :]
                count = len(events)
                self._number(array_header(count) + body, count, count, len(body))
                left -= count

    def acknowledge(self, source: Source, reply: Reply, upto: int) -> None:
        """Let go of batches. A reply repeats old rejections, so only those batches' count."""
        with self._lock:
            for each in reply.rejections:
                if source.acknowledged < (each.sequence or 0) <= upto:
                    self.rejected.add(each.reason, each.count, each.text)
            source.release(upto)
            self._changed.notify_all()

    def release(self, upto: int) -> None:
        while self.acknowledged < upto:
            self.acknowledged += 1
            if batch := self._batches.pop(self.acknowledged, None):
                self._batch_bytes -= len(batch.payload) + _BATCH_OVERHEAD
        self._limit_open()

    def take_unlogged(self) -> tuple[list[Rejection], list[Rejection]]:
        with self._lock:
            return self.dropped.unlogged.take(), self.rejected.unlogged.take()

    def abandon(self, text: str) -> None:
        """Give up on whatever is left in memory, and wake everyone who waits for it."""
        with self._lock:
            self.close(0)
            if lost := self._in_memory():
                self.dropped.add("unacknowledged", lost, text)
            self._batches.clear()
            if not self._on_disk:
                self.acknowledged = self.sealed

    def end(self) -> None:
        with self._lock:
            self.bell.close()
            self._ringer.close()
            self._ended = True
            self._changed.notify_all()

    def _in_memory(self) -> int:
        return len(self._open) + sum(batch.events for batch in self._batches.values())

    def _delivered(self, last: int) -> bool:
        return self.acknowledged >= last

    def _undelivered(self) -> str:
        return counted(self.pending)

    def _hurry(self) -> None:
        self.seal()
        with suppress(OSError):  # It is ringing already, or the sender has ended.
            self._ringer.send(b"\0")

    def _add_batch(self, payload: bytes, events: int, limit: int, *, wait: bool) -> bool:
        def fits() -> bool:
            held = self._batch_bytes + self._open_bytes
            return held == 0 or held + len(payload) <= limit

        with self._lock:
            if wait and not fits():
                self._hurry()
                self._changed.wait_for(lambda: self.closed or fits())
            if self.closed:
                self.dropped.add("closed", events, "the producer is closed")
                if self._ended and not self._warned:  # There is no sender left to log it.
                    self._warned = True
                    logger.warning("events are being dropped because the producer is closed")
                return False
            if not fits():
                text = f"max_buffer ({self._capacity:,} bytes) is full"
                self.dropped.add("buffer_full", events, text)
                return False
            self.seal()
            self._number(payload, events)
            self._hurry()
            return True

    def _number(self, payload: bytes, events: int, taken: int = 0, taken_bytes: int = 0) -> None:
        """Queue a batch, which holds the first ``taken`` of the open events."""
        batch, size = Batch(self.sealed + 1, payload, events), len(payload)
        # No call comes between these changes, so Ctrl-C cannot leave only some of them made.
        del self._open[:taken]
        self._open_bytes -= taken_bytes
        self.sealed += 1
        self._batch_bytes += size + _BATCH_OVERHEAD
        self._batches[batch.sequence] = batch
        self._limit_open()

    def _limit_open(self) -> None:
        room = min(BATCH_BYTES, self._capacity // 4, self._capacity - self._batch_bytes)
        self._open_limit = 0 if self.closed else room
