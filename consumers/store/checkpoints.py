"""The latest checkpoint: a head, and the parts of monitors that it refers to.

Changed parts go into new rows, a few to a transaction. Replacing the head then switches to all of
them at once, and only after that are the rows that it no longer needs deleted. So a crash at any
point leaves one whole checkpoint, and no transaction is long.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from streameval.monitor import Part, Parts

from . import database
from .database import Damage

FILE = "state.db"

TRANSACTION_BYTES = 4 << 20
CHUNK_BYTES = 4 << 20
"""A larger part takes several rows, as a blob of SQLite's holds no more than 1e9 bytes."""
_STATEMENT_ROWS = 400
"""Many rows go in one statement, as each has to wait for the GIL while the service is busy."""

_T = TypeVar("_T")


class Changes(NamedTuple):
    """A checkpoint to write. Each stream lists all its parts, as ``None`` where unchanged."""

    summary: Any
    """What it holds beside the streams."""
    streams: dict[str, dict[str, Part | None]]


class LazyParts(Parts):
    """Makes each part's bytes when asked, so that a large state is never in memory twice over."""

    def __init__(self, sources: Mapping[str, _T], to_bytes: Callable[[_T], bytes]) -> None:
        self._sources: Mapping[str, Any] = sources
        self._to_bytes = to_bytes

    def __getitem__(self, key: str) -> bytes:
        return self._to_bytes(self._sources[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


class _Row(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where a part is: in ``chunks`` rows from ``id`` on. The checksum is that of the whole."""

    id: int
    checksum: int
    chunks: int = 1

    @property
    def ids(self) -> range:
        return range(self.id, self.id + self.chunks)


class _Chunk(NamedTuple):
    """Once the last chunk of a part is written, its ``row`` takes its place in ``parts``."""

    id: int
    data: memoryview
    parts: dict[str, Part | _Row]
    key: str
    row: _Row


def _cost(chunk: _Chunk) -> int:
    """However small they are, only so many rows fit a statement."""
    return max(len(chunk.data), TRANSACTION_BYTES // _STATEMENT_ROWS)


class Head(msgspec.Struct, forbid_unknown_fields=True):
    summary: Any = {}
    streams: dict[str, dict[str, _Row]] = {}

    @property
    def rows(self) -> set[int]:
        return {id for parts in self.streams.values() for row in parts.values() for id in row.ids}


_EMPTY = msgspec.msgpack.encode(Head())
SCHEMA = f"""CREATE TABLE parts (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE head (checksum INTEGER, data BLOB);
INSERT INTO head VALUES ({database.checksum(_EMPTY)}, x'{_EMPTY.hex()}')"""


def read(connection: sqlite3.Connection) -> tuple[Head, dict[str, Parts]]:
    """Return the head, and each stream's parts, which are read and checked as they are used."""
    rows = connection.execute("SELECT data, checksum FROM head").fetchall()
    if len(rows) != 1:
        raise Damage(f"{FILE} has {len(rows)} heads")
    what = f"the head of {FILE}"
    head = database.decode(what, database.verified(what, *rows[0]), Head)
    fetch = partial(_fetch, connection)
    return head, {stream: LazyParts(parts, fetch) for stream, parts in head.streams.items()}


def _fetch(connection: sqlite3.Connection, row: _Row) -> bytes:
    query = "SELECT data FROM parts WHERE id >= ? AND id < ? AND typeof(data) = 'blob' ORDER BY id"
    chunks = [data for (data,) in connection.execute(query, (row.ids.start, row.ids.stop))]
    whole = b"".join(chunks) if len(chunks) == row.chunks else None
    return database.verified(f"part {row.id} of {FILE}", whole, row.checksum)


class Checkpoints:
    """Writes each checkpoint as its differences from the one before. For one thread at a time."""

    def __init__(self, folder: Path, head: Head) -> None:
        self._connection = database.open_to_write(folder / FILE)
        self._streams: dict[str, dict[str, Part | _Row]] = {
            stream: dict(parts) for stream, parts in head.streams.items()
        }
        """The latest of each part: the part itself until it is written, and then its row."""
        self._needed = head.rows
        self._rows: set[int] = {id for (id,) in self._connection.execute("SELECT id FROM parts")}
        self._last_id = max(self._rows, default=0)

    def write(self, changes: Changes) -> int:
        """Return the bytes written. If this fails, the next call makes up for it."""
        self._streams = {
            stream: {
                key: self._streams[stream][key] if part is None else part
                for key, part in parts.items()
            }
            for stream, parts in changes.streams.items()
        }
        for parts in changes.streams.values():
            parts.clear()  # So that each part is freed as soon as it is written.
        self._sweep()
        size = sum(map(self._insert, database.in_groups(self._chunks(), _cost, TRANSACTION_BYTES)))
        head = self._head(changes.summary)
        data = msgspec.msgpack.encode(head)
        # A commit that reports failure may yet be found after a crash.
        self._needed |= head.rows
        with database.transaction(self._connection) as execute:
            execute("UPDATE head SET checksum = ?, data = ?", (database.checksum(data), data))
        self._needed = head.rows
        self._sweep()
        return size + len(data)

    def close(self) -> None:
        self._connection.close()

    def _head(self, summary: Any) -> Head:
        """Refers to the parts that have been written so far."""
        streams = {
            stream: {key: row for key, row in parts.items() if isinstance(row, _Row)}
            for stream, parts in self._streams.items()
        }
        return Head(summary, streams)

    def _chunks(self) -> Iterator[_Chunk]:
        """Those of the parts that are still to be written."""
        for parts in self._streams.values():
            for key, part in parts.items():
                if not isinstance(part, _Row):
                    data = bytes(part)
                    starts = range(0, len(data) or 1, CHUNK_BYTES)
                    row = _Row(self._last_id + 1, database.checksum(data), len(starts))
                    self._last_id += row.chunks
                    for id, at in zip(row.ids, starts, strict=True):
                        yield _Chunk(id, memoryview(data)[at : at + CHUNK_BYTES], parts, key, row)

    def _insert(self, chunks: list[_Chunk]) -> int:
        self._rows.update(each.id for each in chunks)  # First, so a failure's rows are swept too.
        statement = f"INSERT INTO parts VALUES {', '.join(['(?, ?)'] * len(chunks))}"
        self._connection.execute(statement, [x for each in chunks for x in (each.id, each.data)])
        for each in chunks:
            if each.id == each.row.ids[-1]:
                each.parts[each.key] = each.row
        return sum(len(each.data) for each in chunks)

    def _sweep(self) -> None:
        """Delete the rows that neither the stored head nor the next one refers to."""
        unused = sorted(self._rows - self._needed - self._head(None).rows)
        for start in range(0, len(unused), _STATEMENT_ROWS):
            ids = unused[start : start + _STATEMENT_ROWS]
            marks = ", ".join("?" * len(ids))
            self._connection.execute(f"DELETE FROM parts WHERE id IN ({marks})", ids)
            self._rows.difference_update(ids)
