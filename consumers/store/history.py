"""The past of every window's metrics, and each change of an alert, in a database of their own.

A point's level is that of the longest step that it is the first in, and says how long it is kept.
So thinning only deletes, and every point that remains is one that a snapshot really showed.

Every query is one statement with one row for an answer: SQLite gives up the GIL for each step, and
while the service is busy it waits 5 ms to have it back.
"""

import math
import sqlite3
import threading
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from streameval.monitor import Forget

from . import database
from .database import Damage, StateError, insert, scalar
from .series import AlertChanges, Json, Layout, point_of, series_of

FILE = "history.db"
SCHEMA = """CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, model TEXT, window TEXT, layout TEXT);
CREATE TABLE points (level INTEGER, time REAL, run INTEGER, data BLOB);
CREATE INDEX points_by_age ON points (level, time, run);
CREATE TABLE alerts (time REAL, stream TEXT, model TEXT, data BLOB)"""
"""A run is one window of one model during one life of the service. The index starts with level and
time so that a commit appends to it in a few places, however many runs there are."""

DEFAULT_RETENTION = "30d"
MAX_BYTES = 512 << 20
MAX_BYTES_IN_MEMORY = 64 << 20
MAX_ALERT_CHANGES = 20_000

_LEVELS = ((1, 600), (10, 2 * 3600), (120, 86400), (1200, 7 * 86400), (3600, math.inf))
"""Seconds between points, and the age up to which they are kept that close."""
_ALL_LEVELS = f"level IN ({', '.join(map(str, range(len(_LEVELS))))})"
_NAMED = "coalesce(stream = :stream, 1) AND coalesce(model = :model, 1)"
_DURING = "time BETWEEN :since AND :until"
_ANSWER_CHANGES = 1000
_ANSWER_POINTS = 20_000

_Key = tuple[str, str, str]


class Query(msgspec.Struct, forbid_unknown_fields=True):
    """``None`` and the empty list stand for all."""

    stream: str | None = None
    model: str | None = None
    window: str | None = None
    metric: list[str] = []
    since: float = -math.inf
    until: float = math.inf
    points: Annotated[int, msgspec.Meta(ge=2, le=5000)] = 1000
    """The most for a series, not counting those that mark gaps."""


class _Run(NamedTuple):
    id: int
    layout: Layout
    latest: float


def check(folder: Path) -> None:
    """Raise ``StateError`` if the folder has a history that cannot be used. Changes no file."""
    path = folder / FILE
    try:
        if path.exists():
            with closing(database.open_to_read(path)) as connection:
                connection.execute("SELECT layout, level, alerts.data FROM runs, points, alerts")
    except (Damage, OSError, sqlite3.Error) as error:
        if not database.is_damage(error):
            raise StateError(f"cannot use the history in {folder}: {error}") from None
        raise StateError(
            f"the history in {folder} is damaged, and left untouched: {error}; restore a backup,"
            f" or move {FILE} away, which changes no metric"
        ) from None


def forget(folder: Path, stream: str, what: Forget) -> None:
    """Delete the history of a stream, or only that of ``what`` if that names anything."""
    if not (folder / FILE).exists():
        return
    check(folder)
    names = {key: msgspec.json.encode(each).decode() for key, each in what._asdict().items()}
    values = {"stream": stream, "all": not any(what), **names}

    def among(value: str, key: str) -> str:
        return f"{value} IN (SELECT value FROM json_each(:{key}))"

    def of_rule(field: str) -> str:
        return f"json_extract(CAST(substr(data, 5) AS TEXT), '$.rule.{field}')"

    named = f"stream = :stream AND (:all OR {among('model', 'models')}"
    runs = f"FROM runs WHERE {named} OR {among('window', 'windows')})"
    rules = f"{among(of_rule('window'), 'windows')} OR {among(of_rule('segment'), 'segments')}"
    with closing(database.open_to_write(folder / FILE)) as connection, connection:
        connection.execute("BEGIN")
        connection.execute(f"DELETE FROM points WHERE run IN (SELECT id {runs})", values)
        connection.execute(f"DELETE {runs}", values)
        connection.execute(f"DELETE FROM alerts WHERE {named} OR {rules})", values)


class History:
    """In a state folder that has passed ``check``, or without one in memory. For any thread.

    Methods raise ``sqlite3.Error`` if the disk fails them.
    """

    def __init__(self, folder: Path | None, retention: float) -> None:
        if folder is None:
            self._connection = sqlite3.connect(
                ":memory:", isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(SCHEMA)
        else:
            if not (folder / FILE).exists():
                database.create(unfinished := folder / f"new-{FILE}", SCHEMA)
                for leftover in folder.glob(f"{FILE}-*"):
                    leftover.unlink()
                unfinished.rename(folder / FILE)
            self._connection = database.open_to_write(folder / FILE)
            if not database.is_current(self._connection):  # Each run lists its own metrics.
                self._connection.execute(f"PRAGMA user_version = {database.FORMAT}")
            # A power cut may then cost the last points, and the journal has the disk to itself.
            self._connection.execute("PRAGMA synchronous = NORMAL")
        self._retention = retention
        self._max_bytes = MAX_BYTES_IN_MEMORY if folder is None else MAX_BYTES
        self._lock = threading.Lock()
        self._runs: dict[_Key, _Run] = {}
        self._changes = AlertChanges(self._alerts("1", {}, MAX_ALERT_CHANGES)[0])
        self._unwritten: deque[Json] = deque(maxlen=MAX_ALERT_CHANGES)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def add(self, snapshots: Iterable[Mapping[str, Any]]) -> bool:
        """Return whether anything was due.

        If this fails, the points are lost and the changes of alerts wait for the next call.
        """
        due: dict[_Key, tuple[int, Layout, list[float]]] = {}
        for snapshot in snapshots:
            self._unwritten.extend(self._changes.of(snapshot["alerts"]))
            for name, window in snapshot["windows"].items():
                key, time = (snapshot["stream"], snapshot["model"], name), snapshot["time"]
                latest = self._runs[key].latest if key in self._runs else math.nan
                steps = sum(time // step != latest // step for step, _ in _LEVELS)
                if steps:
                    due[key] = (steps - 1, *point_of(time, window))
        if not due and not self._unwritten:
            return False
        with self._transaction():
            runs, points = {}, []
            ids = self._run_ids({key: layout for key, (_, layout, _) in due.items()})
            for key, (level, layout, values) in due.items():
                runs[key] = _Run(ids[key], layout, values[0])
                points.append((level, values[0], ids[key], _seal(array("d", values), ids[key])))
            insert(self._connection, "points", points)
            alerts = [
                (each["time"], each["stream"], each["model"], _seal(msgspec.json.encode(each)))
                for each in self._unwritten
            ]
            insert(self._connection, "alerts", alerts)
        self._runs |= runs
        self._unwritten.clear()
        return True

    def thin(self, now: float) -> None:
        """Delete what is too old for its level, and then the oldest of each level until it fits."""
        with self._transaction() as execute:
            for level, (_, age) in enumerate(_LEVELS):
                before = now - min(age, self._retention)
                execute("DELETE FROM points WHERE level = ? AND time < ?", (level, before))
            execute(
                "DELETE FROM alerts WHERE time < ? OR rowid <= (SELECT max(rowid) FROM alerts) - ?",
                (now - self._retention, MAX_ALERT_CHANGES),
            )
            while self._size() > self._max_bytes and self._drop_oldest():
                pass
            execute(
                "DELETE FROM runs WHERE id < ? AND id NOT IN (SELECT run FROM points)",
                (min((run.id for run in self._runs.values()), default=math.inf),),
            )

    def read(self, query: Query) -> Iterator[Json]:
        """First the ``alerts`` and a count of ``damaged`` records, and then each series."""
        with self._lock:
            values = msgspec.structs.asdict(query)
            alerts, damaged = self._alerts(f"{_NAMED} AND {_DURING}", values, _ANSWER_CHANGES)
            runs, records = self._select(query)
        series = defaultdict(list)
        for id, stream, model, window, names in sorted(runs):
            sound = [_unseal(bytes.fromhex(data), id) for data in records[str(id)]]
            try:
                layout = msgspec.json.decode(names, type=Layout)
                points = np.frombuffer(b"".join(filter(None, sound))).reshape(-1, layout.width)
            except (ValueError, TypeError):
                damaged += len(sound)
                continue
            damaged += sound.count(None)
            if len(points):
                series[stream, model, window].append((layout, points[points[:, 0].argsort()]))
        yield {"alerts": alerts, "damaged": damaged}
        for key, parts in series.items():
            yield series_of(key, parts, query.metric)

    def _select(self, query: Query) -> tuple[list[Any], defaultdict[str, list[str]]]:
        """The runs that a query names, and by run the last point of each step, in hex."""
        ask = partial(scalar, self._connection, **msgspec.structs.asdict(query))
        chosen = f"FROM runs WHERE {_NAMED} AND coalesce(window = :window, 1)"
        where = f"{_ALL_LEVELS} AND {_DURING} AND run IN (SELECT id {chosen})"
        listing = "SELECT json_group_array(json_array(id, stream, model, window, layout))"
        runs = msgspec.json.decode(ask(f"{listing} {chosen}"))
        span = ask(f"SELECT max(time) - min(time) FROM points WHERE {where}") or 0
        share = _ANSWER_POINTS // max(len({tuple(run[1:4]) for run in runs}), 1)
        steps = max(min(query.points, share) - 1, 1)
        found = ask(
            f"""SELECT group_concat(run || ':' || hex(data), ' ') FROM points WHERE rowid IN (
                SELECT id FROM (SELECT rowid AS id, max(time) FROM points WHERE {where}
                GROUP BY run, CAST(time / :step AS INTEGER)))""",
            # A power of two, so that the same points are picked while the range slides.
            step=2.0 ** math.ceil(math.log2(max(span / steps, 0.5))),
        )
        records = defaultdict(list)
        for record in (found or "").split():
            run, _, data = record.partition(":")
            records[run].append(data)
        return runs, records

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN")
            yield self._connection.execute

    def _run_ids(self, layouts: Mapping[_Key, Layout]) -> dict[_Key, int]:
        ids = {key: run.id for key, run in self._runs.items() if layouts.get(key) == run.layout}
        if new := [key for key in layouts if key not in ids]:
            last = scalar(self._connection, "SELECT coalesce(max(seq), 0) FROM sqlite_sequence")
            ids |= {key: id for id, key in enumerate(new, last + 1)}
            rows = [(ids[key], *key, msgspec.json.encode(layouts[key]).decode()) for key in new]
            insert(self._connection, "runs", rows)
        return ids

    def _alerts(self, where: str, values: Mapping[str, Any], most: int) -> tuple[list[Json], int]:
        """The latest changes, oldest first, and the number that are damaged."""
        found = scalar(
            self._connection,
            f"""SELECT group_concat(hex(data), ' ') FROM (
                SELECT data FROM alerts WHERE {where} ORDER BY rowid DESC LIMIT {most})""",
            **values,
        )
        records = [_unseal(bytes.fromhex(data)) for data in (found or "").split()]
        changes = [msgspec.json.decode(record) for record in records if record]
        return sorted(changes, key=lambda change: change["time"]), len(records) - len(changes)

    def _size(self) -> int:
        tables = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(
            scalar(
                self._connection, f"SELECT (page_count - freelist_count) * page_size FROM {tables}"
            )
        )

    def _drop_oldest(self) -> int:
        """Delete a twentieth of each level's time, and return how many points that was."""
        oldest, newest = (
            f"(SELECT {f}(time) FROM points WHERE level = ?1)" for f in ("min", "max")
        )
        query = (
            f"DELETE FROM points WHERE level = ?1 AND time <= {oldest} + ({newest} - {oldest})/20"
        )
        levels = range(len(_LEVELS))
        return sum(self._connection.execute(query, (level,)).rowcount for level in levels)


def _seal(record: "bytes | array[float]", run: int = 0) -> bytes:
    data = bytes(record)
    return database.checksum(data, run).to_bytes(4) + data


def _unseal(sealed: bytes, run: int = 0) -> bytes | None:
    return sealed[4:] if _seal(sealed[4:], run) == sealed else None
