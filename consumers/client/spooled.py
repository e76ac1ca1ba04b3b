"""An outbox that keeps its events in a spool, and first sends what other producers left there.

A batch is wholly on disk or wholly in memory. It is in memory only if the spool could not take it,
so a full disk costs the protection of the spool and no events.
"""

import errno
import math
from contextlib import suppress
from pathlib import Path

from ..protocol.encoding import BATCH_BYTES
from ..reporting import counted
from .outbox import Batch, Outbox, Source, logger
from .spool import HEADER_BYTES, EventFile, Files, Leftovers, new_id, survey

TEND_SECONDS = 1.0
_QUIET_SECONDS = 60.0
_LEAST_FILES = 16
"""Room comes back a file at a time."""


class SpooledOutbox(Outbox):
    def __init__(self, capacity: int, block: bool, folder: Path, max_bytes: int) -> None:
        super().__init__(capacity, block)
        self.id = new_id()
        self._folder = folder
        self._files = Files(folder, self.id)
        self._max_bytes = max_bytes
        # A batch lies within one file, so this also keeps it within a message's limits.
        self._file_bytes = min(BATCH_BYTES, max_bytes // _LEAST_FILES)
        self._own_bytes = self._other_bytes = 0
        self._last_stored = 0
        """The batch of the latest event on disk."""
        self._writing: object = None
        self._paused = False
        self._failure: OSError | None = None
        self._leftovers: Leftovers | None = None
        self._behind = True
        """Whether others' events may still be waiting for this producer."""
        self._tend_at = -math.inf
        self._quiet_until: dict[str, float] = {}
        self._survey()

    def add_event(self, event: bytes) -> bool:
        with self._lock:
            return self._store(event, 0) or super().add_event(event)

    def add_message(self, payload: bytes, events: int) -> bool:
        with self._lock:
            if not self._store(payload, events):
                return super().add_message(payload, events)
            self._hurry()
            return True

    # The sender's side.

    def source(self, now: float) -> Source:
        if self._finish_leftovers(now):
            self._tend_at = now
        if now >= self._tend_at:
            self._tend_at = now + TEND_SECONDS
            self._tend(now)
        return self._leftovers or self

    def batch(self, sequence: int) -> Batch | None:
        with self._lock:
            if sequence > self.sealed or sequence in self._batches:
                return super().batch(sequence)
        try:
            return self._files.read(sequence)  # Without the lock, so that `log` does not wait.
        except OSError as error:
            self._complain("read", self._tend_at, f"cannot read the spool, and will retry: {error}")
            return None

    def seal(self) -> None:
        with self._lock:
            self._writing = None
            self.sealed = max(self.sealed, self._last_stored)
            super().seal()

    def release(self, upto: int) -> None:
        self._on_disk -= self._files.release(upto)
        self._own_bytes = sum(file.size for file in self._files.event_files)
        super().release(upto)
        if self._on_disk and upto >= self._last_stored:
            text = f"files in {self._folder} were damaged or deleted"
            self.dropped.add("spool_damaged", self._on_disk, text)
            self._on_disk = 0

    def abandon(self, text: str) -> None:
        with self._lock:
            super().abandon(text)
            self._clear()
            self._files.close()
        if self._leftovers:
            self._leftovers.close()
        if self._on_disk:
            kept = counted(self._on_disk)
            logger.warning("left %s in %s for a later producer: %s", kept, self._folder, text)

    def _delivered(self, last: int) -> bool:
        return super()._delivered(last) and not self._behind

    def _undelivered(self) -> str:
        others = f" and what earlier producers left in {self._folder}" * self._behind
        return super()._undelivered() + others

    def _store(self, payload: bytes, rows: int) -> bool:
        """Write one event, or a message of ``rows`` events. Return False if it cannot be."""
        while not (self.closed or self._paused):
            if rows or self._open:
                self.seal()
            try:
                file = self._file_for(HEADER_BYTES + len(payload))
                writing = self._writing = object()
                size = file.write(self.sealed + 1, rows, payload)
            except OSError as error:
                self._paused, self._failure = True, error
                return False
            # Otherwise a signal handler has logged or flushed meanwhile, and the record is void.
            if self._writing is writing:
                # No call comes between these changes, so Ctrl-C cannot leave only some made.
                file.size += size
                self._own_bytes += size
                self._on_disk += rows or 1
                self._last_stored = self.sealed + 1
                self.sealed += rows > 0
                return True
        return False

    def _file_for(self, size: int) -> EventFile:
        if self._own_bytes + self._other_bytes + size > self._max_bytes:
            raise OSError(errno.EDQUOT, f"max_spool ({self._max_bytes:,} bytes) is full")
        if files := self._files.event_files:
            last = files[-1]
            if last.descriptor >= 0 and (not last.size or last.size + size <= self._file_bytes):
                return last
        self.seal()
        return self._files.begin_file(self.sealed + 1)

    def _tend(self, now: float) -> None:
        for id in self._survey():
            if self._leftovers is None and now >= self._quiet_until.get(id, now):
                self._leftovers = Leftovers(self._folder, id)
                self._finish_leftovers(now)
        with self._lock:
            self._clear()
            failure, self._failure, self._paused = self._failure, None, False
            self._behind = self._leftovers is not None
            self._changed.notify_all()
        if failure is not None:
            text = f"cannot write in {self._folder}, so events wait in memory: {failure.strerror}"
            self._complain("write", now, text)

    def _survey(self) -> list[str]:
        """Measure what other producers have in the folder, and return their ids."""
        with suppress(OSError):  # Writing fails too, and says so.
            sizes = survey(self._folder)
            sizes.pop(self.id, None)
            self._other_bytes = sum(sizes.values())
            return list(sizes)
        return []

    def _finish_leftovers(self, now: float) -> bool:
        if (left := self._leftovers) is None or not left.is_done:
            return False
        self._leftovers = None
        left.finish()
        if left.error is not None:
            self._complain(left.id, now, f"cannot send what was left in the spool: {left.error}")
        elif left.delivered:
            logger.info("sent %s left in %s", counted(left.delivered), self._folder)
        return True

    def _clear(self) -> None:
        """Delete this producer's files if all in them is acknowledged."""
        if not self._on_disk:
            self._own_bytes = 0
            with suppress(OSError):
                self._files.delete()

    def _complain(self, subject: str, now: float, text: str) -> None:
        if now >= self._quiet_until.get(subject, now):
            self._quiet_until[subject] = now + _QUIET_SECONDS
            logger.error("%s", text)
