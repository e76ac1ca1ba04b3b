"""The files of a spool: each producer id's batches, and how far they are acknowledged.

``ID.SEQUENCE.events`` holds records, from that batch on. A record is one event of a batch, or a
whole message. Each names its batch, so whoever sends it makes the same batches under the same id,
and the service counts them once. ``ID.position`` holds the last number acknowledged, and its lock
shows that a living process is looking after the id.
"""

import errno
import fcntl
import os
import re
import struct
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from ..paths import PathText, named_folder
from ..protocol.encoding import array_header
from .outbox import Batch, logger

_NAME = re.compile(r"(?P<id>[0-9a-f]{32})\.(?:position|(?P<first>[0-9]{16})\.events)")
_CHECKSUM = struct.Struct("<I")
_FIELDS = struct.Struct("<QII")
"""The batch, the rows of a message or 0 for one event, and the bytes of the payload."""
HEADER_BYTES = _CHECKSUM.size + _FIELDS.size

_taken: dict[tuple[int, str], object] = {}
"""By pid and id. A POSIX lock, unlike ``flock``, does not live on in forks of a killed process,
but neither does it keep out the other producers of its own."""


def check_folder(spool: PathText) -> Path:
    """Make the folder if need be. Raises ``OSError`` if it cannot be used."""
    folder = named_folder("spool", spool)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "cannot write in the spool", str(folder))
    return folder


def new_id() -> str:
    """Ids sort by age, so that the oldest events can be sent first."""
    return f"{time.time_ns():016x}{os.urandom(8).hex()}"


def survey(folder: Path) -> dict[str, int]:
    """The bytes that each id has in the folder, oldest first."""
    sizes: dict[str, int] = {}
    for match in _names(folder):
        with suppress(FileNotFoundError):
            sizes[match["id"]] = sizes.get(match["id"], 0) + os.stat(folder / match[0]).st_size
    return sizes


def _names(folder: Path) -> list[re.Match[str]]:
    return [match for name in sorted(os.listdir(folder)) if (match := _NAME.fullmatch(name))]


def _pack(sequence: int, rows: int, payload: bytes) -> bytes:
    body = _FIELDS.pack(sequence, rows, len(payload)) + payload
    return _CHECKSUM.pack(crc32(body)) + body


def _unpack(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The records, up to the first that is torn or damaged."""
    at = 0
    while (start := at + HEADER_BYTES) <= len(data):
        sequence, rows, size = _FIELDS.unpack_from(data, at + _CHECKSUM.size)
        end = start + size
        if _CHECKSUM.unpack_from(data, at)[0] != crc32(data[at + _CHECKSUM.size : end]):
            return
        yield sequence, rows, data[start:end]
        at = end


def _open(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


@dataclass
class EventFile:
    path: Path
    first: int
    size: int = 0
    """The bytes that count. Whatever lies beyond them is written over."""
    read: int = 0
    descriptor: int = -1

    def write(self, sequence: int, rows: int, payload: bytes) -> int:
        """Put a record at the end. It counts once the caller adds the result to ``size``."""
        record = _pack(sequence, rows, payload)
        if os.pwrite(self.descriptor, record, self.size) < len(record):
            os.ftruncate(self.descriptor, self.size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return len(record)

    def finish(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            with suppress(OSError):
                os.ftruncate(descriptor, self.size)
            with suppress(OSError):
                os.close(descriptor)


class Files:
    """One id's files. One thread reads batches, in order, and others may meanwhile add to them."""

    def __init__(self, folder: Path, id: str) -> None:
        self.id = id
        self.acknowledged = 0
        self.event_files: deque[EventFile] = deque()
        self._folder = folder
        self._position_path = folder / f"{id}.position"
        self._position = -1
        self._records: dict[int, list[tuple[int, bytes]]] = {}
        self._batches: dict[int, Batch] = {}
        self._is_mine = _taken.setdefault((os.getpid(), id), self) is self

    def begin_file(self, first: int) -> EventFile:
        if self.event_files:
            self.event_files[-1].finish()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        while self._position < 0 and not self._lock(0):
            pass
        # Written now, so that it needs no room when the disk is full.
        os.pwrite(self._position, _pack(self.acknowledged, 0, b""), 0)
        path = self._folder / f"{self.id}.{first:016d}.events"
        self.event_files.append(file := EventFile(path, first, descriptor=_open(path)))
        return file

    def read(self, sequence: int) -> Batch:
        """Read a sealed batch. One that is missing is empty, as the service takes no gaps."""
        if sequence not in self._batches:
            for file in list(self.event_files):
                if file.first > sequence:
                    break
                if file.read < file.size:
                    self._load(file)
            records = self._records.pop(sequence, [])
            if records and (rows := records[0][0]):
                self._batches[sequence] = Batch(sequence, records[0][1], rows)
            else:
                payload = array_header(len(records)) + b"".join([each for _, each in records])
                self._batches[sequence] = Batch(sequence, payload, len(records))
        return self._batches[sequence]

    def release(self, upto: int) -> int:
        """Note an acknowledgement, and return how many events from the files it covers."""
        done = [self._batches.pop(each) for each in list(self._batches) if each <= upto]
        self.acknowledged = upto
        # After a failure here the batches are sent again, and the service knows them.
        with suppress(OSError):
            os.pwrite(self._position, _pack(upto, 0, b""), 0)
        while len(self.event_files) > 1 and self.event_files[1].first <= upto + 1:
            with suppress(OSError):
                self.event_files.popleft().path.unlink()
        return sum(batch.events for batch in done)

    def delete(self) -> None:
        """Remove the files. The position goes last, and only if nothing that needs it is left."""
        try:
            for file in self.event_files:
                file.path.unlink(missing_ok=True)
            if self._position >= 0:
                self._position_path.unlink(missing_ok=True)
        finally:
            self._unlock()

    def close(self) -> None:
        """Leave the files to another producer."""
        self._unlock()
        self._records.clear()
        self._batches.clear()
        if self._is_mine:
            self._is_mine = False
            _taken.pop((os.getpid(), self.id), None)

    def _lock(self, flags: int) -> bool:
        """Return False if the file was deleted by the process that had it before."""
        descriptor = _open(self._position_path)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | flags)
            if os.fstat(descriptor).st_nlink:
                self._position = descriptor
        finally:
            if self._position != descriptor:
                os.close(descriptor)
        return self._position >= 0

    def _unlock(self) -> None:
        while self.event_files:
            self.event_files.pop().finish()
        descriptor, self._position = self._position, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _load(self, file: EventFile) -> None:
        data, unread = b"", (end := file.size) - file.read
        with suppress(FileNotFoundError), file.path.open("rb") as opened:
            opened.seek(file.read)
            data = opened.read(unread)
        for sequence, rows, payload in _unpack(data):
            unread -= HEADER_BYTES + len(payload)
            if sequence > self.acknowledged:
                self._records.setdefault(sequence, []).append((rows, payload))
        file.read = end
        if unread:
            logger.warning("skipped the last %d bytes of %s: torn or damaged", unread, file.path)


class Leftovers(Files):
    """The batches of a producer that has ended. There are none while another process has them."""

    def __init__(self, folder: Path, id: str) -> None:
        super().__init__(folder, id)
        self.sealed = self.delivered = 0
        self.error: OSError | None = None
        try:
            with suppress(BlockingIOError):
                if self._is_mine and self._lock(fcntl.LOCK_NB):
                    self._take_over()
        except OSError as error:
            self.error = error

    @property
    def is_done(self) -> bool:
        return self.error is not None or self.acknowledged >= self.sealed

    def batch(self, sequence: int) -> Batch | None:
        try:
            return self.read(sequence) if sequence <= self.sealed else None
        except OSError as error:
            self.error = error
            return None

    def release(self, upto: int) -> int:
        self.delivered += (events := super().release(upto))
        return events

    def finish(self) -> None:
        """Delete the files, or after an ``error`` leave them."""
        try:
            if self.error is None:
                self.delete()
        except OSError as error:
            self.error = error
        self.close()

    def _take_over(self) -> None:
        for match in _names(self._folder):
            if match["id"] == self.id and match["first"]:
                path = self._folder / match[0]
                self.event_files.append(EventFile(path, int(match["first"]), path.stat().st_size))
        if self.event_files:
            first, last = self.event_files[0], self.event_files[-1]
            stored = [each[0] for each in _unpack(os.pread(self._position, HEADER_BYTES, 0))]
            self.acknowledged = max([first.first - 1, *stored])
            self.sealed = max([last.first, *(each[0] for each in _unpack(last.path.read_bytes()))])
