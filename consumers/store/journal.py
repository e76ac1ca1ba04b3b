"""The entries since the latest checkpoint, written in groups by a thread of their own.

Entries are numbered from 1. A row holds those of one commit, under the number of its last.
"""

import os
import re
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from . import database
from .database import Damage

FILE = "journal.db"
SCHEMA = "CREATE TABLE journal (last INTEGER PRIMARY KEY, checksum INTEGER, entries BLOB)"
MARK = "journal.mark"
"""The number of the last entry committed. SQLite takes a damaged or missing log for one that a
crash cut short, and drops the rest in silence; this shows it. It may lag, so it needs no sync."""

RETRY_SECONDS = 0.5

_UNHURRIED_SECONDS = 0.1
"""How long entries gather while nobody waits for them."""
_GROUP_BYTES = 4 << 20
"""Past this a commit is no cheaper for each byte, and its copies only take memory."""
_TRIM_BYTES = 64 << 20


def read(folder: Path, after: int, kind: Any) -> Generator[Any]:
    """Yield the entries that follow number ``after``. Raises ``Damage`` if any is lost."""
    with closing(database.open_to_read(folder / FILE)) as connection:
        query = "SELECT rowid, checksum, entries FROM journal ORDER BY rowid"
        for last, checksum, data in connection.execute(query):
            what = f"record {last} of {FILE}"
            data = database.verified(what, data, checksum, last)
            if last > after:
                entries = database.decode(what, data, list[kind])
                if last - len(entries) > after:
                    raise Damage(f"{FILE} does not go on from entry {after}")
                yield from entries[after - last :]
                after = last
    if (committed := _read_mark(folder)) > after:
        raise Damage(f"it ends at entry {after}, and {MARK} shows that there were {committed}")


def _read_mark(folder: Path) -> int:
    with suppress(FileNotFoundError):
        if match := re.fullmatch(rb"(\d{20}) \1\n", (folder / MARK).read_bytes()):
            return int(match[1])
    return 0


class Journal:
    """Takes entries on one thread and commits them on another, which calls ``on_news`` after each
    attempt. What fails is tried again until it is written."""

    def __init__(self, folder: Path, serial: int, on_news: Callable[[], None]) -> None:
        self.committed = serial
        """The number of the last entry that is on disk."""
        self.error: str | None = None
        """Why the latest commit failed."""
        self._connection = database.open_to_write(folder / FILE)
        self._mark = os.open(folder / MARK, os.O_CREAT | os.O_WRONLY, 0o600)
        self._on_news = on_news
        self._queue: deque[bytes] = deque()
        self._appended_bytes = self._committed_bytes = 0
        self._rows: deque[tuple[int, int]] = deque(
            self._connection.execute("SELECT last, length(entries) FROM journal ORDER BY last")
        )
        self.size = sum(size for _, size in self._rows)
        """The bytes of the rows that have not been deleted."""
        self._released = 0
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="streameval-journal", daemon=True)
        self._thread.start()

    @property
    def unwritten(self) -> int:
        """The bytes that wait in memory."""
        return self._appended_bytes - self._committed_bytes

    def append(self, entry: object) -> int:
        """Queue the next entry, and return its size."""
        encoded = msgspec.msgpack.encode(entry)
        self._appended_bytes += len(encoded)
        self._queue.append(encoded)
        return len(encoded)

    def hurry(self) -> None:
        if self.error is None:
            self._wake.set()

    def release(self, serial: int) -> None:
        """Let go of the entries that a checkpoint has come to cover."""
        self._released = serial

    def close(self) -> None:
        """Try once more to commit what is left."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._connection.close()
        os.close(self._mark)

    def _run(self) -> None:
        last_round = False
        while not last_round:
            self._wake.wait(_UNHURRIED_SECONDS if self.error is None else RETRY_SECONDS)
            self._wake.clear()
            last_round = self._closing
            for group in database.in_groups(list(self._queue), len, _GROUP_BYTES):
                try:
                    self._commit(group)
                    self.error = None
                except Exception as error:
                    self.error = str(error) or type(error).__name__
                    break
                finally:
                    self._on_news()
            # Whatever keeps rows from being deleted will show in the next commit.
            with suppress(sqlite3.Error):
                while self._trim() and (last_round or not self._queue):
                    pass

    def _commit(self, group: list[bytes]) -> None:
        last = self.committed + len(group)
        data = msgspec.msgpack.encode(list(map(msgspec.Raw, group)))
        self._connection.execute(
            "INSERT OR REPLACE INTO journal VALUES (?, ?, ?)",
            (last, database.checksum(data, last), data),
        )
        for entry in group:
            self._queue.popleft()
            self._committed_bytes += len(entry)
        self._rows.append((last, len(data)))
        self.size += len(data)
        with suppress(OSError):
            os.pwrite(self._mark, b"%020d %020d\n" % (last, last), 0)
        self.committed = last

    def _trim(self) -> bool:
        """Delete a few released rows, so that no commit waits long. Return whether any went."""
        count = size = upto = 0
        for last, length in self._rows:
            if last > self._released or size >= _TRIM_BYTES:
                break
            count, size, upto = count + 1, size + length, last
        if count:
            self._connection.execute("DELETE FROM journal WHERE last <= ?", (upto,))
            for _ in range(count):
                self._rows.popleft()
            self.size -= size
        return count > 0
