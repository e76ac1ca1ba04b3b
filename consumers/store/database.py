"""Opens the SQLite files of a state folder, and says what is wrong with them."""

import os
import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

FORMAT = 2
"""The version of the tables and of all that is in them. Version 1 has the same tables, and each
monitor and accumulator in them upgrades itself as it is loaded."""

_UNSOUND = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_APPLICATION_ID = int.from_bytes(b"SEVS")
_PAGE_BYTES = 16 << 10
_WAL_BYTES = 8 << 20
"""SQLite copies its log into the database at this size, and a commit waits while it does."""
_SLICE = 4096
_LOG_START = struct.Struct(">I4xI20xB")

_T = TypeVar("_T")


class StateError(Exception):
    """The stored state cannot be used. The message is one line."""


class Damage(ValueError):
    """A file does not hold what was written to it."""


def is_damage(error: Exception) -> bool:
    """Whether a file is at fault, rather than the system or this program."""
    if isinstance(error, sqlite3.Error):
        # Without a name it is Python's own, over text that is not UTF-8.
        return getattr(error, "sqlite_errorname", _UNSOUND[0]).startswith(_UNSOUND)
    return isinstance(error, Damage)


def create(path: Path, schema: str) -> None:
    """Make a database that only its owner can read, in place of whatever is there."""
    for leftover in path.parent.glob(f"{path.name}-*"):
        leftover.unlink()
    os.close(os.open(path, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            f"""PRAGMA page_size = {_PAGE_BYTES};
            PRAGMA journal_mode = WAL;
            BEGIN;
            PRAGMA application_id = {_APPLICATION_ID};
            PRAGMA user_version = {FORMAT};
            {schema};
            COMMIT"""
        )


def open_to_read(path: Path) -> sqlite3.Connection:
    """Open a database and check its structure, without changing a byte of any of its files."""
    if not path.exists():
        raise Damage(f"{path.name} is missing")
    if not path.stat().st_size:  # SQLite would take it for new, and delete its log.
        raise Damage(f"{path.name} is empty")
    # Even a reader makes a log if there is none, and rewrites the log's index if there is one.
    if not _has_log(path):
        options = "immutable=1"
    else:
        options = f"mode=ro&readonly_shm={Path(f'{path}-shm').exists():d}"
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)
    try:
        if scalar(connection, "PRAGMA application_id") != _APPLICATION_ID:
            raise Damage(f"{path.name} is not a file of streameval")
        if (version := scalar(connection, "PRAGMA user_version")) not in (1, FORMAT):
            raise StateError(
                f"{path} is in format {version}, and this streameval reads format {FORMAT}:"
                " upgrade streameval"
            )
        if scalar(connection, "PRAGMA quick_check(1)") != "ok":
            raise Damage(f"{path.name} fails SQLite's check")
    except BaseException:
        connection.close()
        raise
    return connection


def _has_log(path: Path) -> bool:
    """Whether there is more to the log than a header, and that header is one.

    A crash can leave less. SQLite ignores such a log, but under ``readonly_shm`` it fails on it.
    """
    try:
        with open(f"{path}-wal", "rb") as log:
            magic, page_bytes, _ = _LOG_START.unpack(log.read(_LOG_START.size))
    except (FileNotFoundError, struct.error):
        return False
    return magic | 1 == 0x377F0683 and page_bytes in [512 << power for power in range(8)]


def open_to_write(path: Path) -> sqlite3.Connection:
    """Each statement is a transaction, on disk once it returns. For one thread at a time."""
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False
    )
    connection.executescript(
        f"""PRAGMA journal_mode = WAL;
        PRAGMA synchronous = FULL;
        PRAGMA fullfsync = ON;
        PRAGMA secure_delete = OFF;
        PRAGMA wal_autocheckpoint = {_WAL_BYTES // _PAGE_BYTES};
        PRAGMA journal_size_limit = {8 * _WAL_BYTES}"""
    )
    return connection


def is_current(connection: sqlite3.Connection) -> bool:
    return bool(scalar(connection, "PRAGMA user_version") == FORMAT)


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[Callable[..., sqlite3.Cursor]]:
    """Gives ``execute``. The file is marked as of this format in the same commit."""
    with connection:
        connection.execute("BEGIN")
        yield connection.execute
        if not is_current(connection):
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def in_groups(items: Iterable[_T], size_of: Callable[[_T], int], most: int) -> Iterator[list[_T]]:
    """A commit's worth at a time: each group but the last has just reached a size of ``most``."""
    group, size = [], 0
    for item in items:
        group.append(item)
        if (size := size + size_of(item)) >= most:
            yield group
            group, size = [], 0
    if group:
        yield group


def scalar(connection: sqlite3.Connection, query: str, /, **values: object) -> Any:
    return connection.execute(query, values).fetchall()[0][0]


def checksum(data: bytes | bytearray, start: int = 0) -> int:
    """CRC-32. Over 5 kB at once, zlib gives up the GIL, and may wait 5 ms to have it back."""
    view, start = memoryview(data), start & 0xFFFFFFFF
    for at in range(0, len(view), _SLICE):
        start = zlib.crc32(view[at : at + _SLICE], start)
    return start


def verified(what: str, data: object, expected: object, start: int = 0) -> bytes:
    if not isinstance(data, bytes) or checksum(data, start) != expected:
        raise Damage(f"{what} fails its checksum")
    return data


def decode(what: str, data: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise Damage(f"{what} cannot be read: {error}") from None
