"""The past of every window's metrics, and each change of an alert, in a database of their own.

A point's level is that of the longest step that it is the first in, and says how long it is kept.
So thinning only deletes, and every point that remains is one that a snapshot really showed.
"""

import fcntl
import math
import os
import sqlite3
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

import msgspec
import numpy as np

from streameval.monitor import Forget

from . import database
from .database import Damage, StateError, scalar
from .series import AlertChanges, Json, Layout, point_of, series_of

FILE = "history.db"
LOCK = "history.lock"
"""Held by the process that records, which a killed service leaves running for a moment."""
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
_SIZE = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_OLDEST, _NEWEST = (f"(SELECT {f}(time) FROM points WHERE level = ?1)" for f in ("min", "max"))
_DROP_OLDEST = f"""DELETE FROM points
    WHERE level = ?1 AND time <= {_OLDEST} + ({_NEWEST} - {_OLDEST}) / 20"""
_ANSWER_CHANGES = 1000
_ANSWER_POINTS = 20_000
_LOCK_SECONDS = 10.0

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
    """Raise ``StateError`` if the folder has a history that cannot be used. Changes no file.

    It first waits for an earlier service's HTTP process to go. While the caller holds the folder,
    no other can come.
    """
    path = folder / FILE
    try:
        if (folder / LOCK).exists():
            with _locked(folder):
                pass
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
    connection = database.open_to_write(folder / FILE)
    with closing(connection), database.transaction(connection) as execute:
        execute(f"DELETE FROM points WHERE run IN (SELECT id {runs})", values)
        execute(f"DELETE {runs}", values)
        execute(f"DELETE FROM alerts WHERE {named} OR {rules})", values)


class History:
    """In a state folder that has passed ``check``, or without one in memory. For one thread at a
    time.

    Methods raise ``sqlite3.Error`` if the disk fails them.
    """

    def __init__(self, folder: Path | None, retention: float) -> None:
        with ExitStack() as stack:
            if folder is not None:
                stack.enter_context(_locked(folder))
            self._connection = stack.enter_context(closing(_open(folder)))
            self._changes = AlertChanges(self._alerts("1", {}, MAX_ALERT_CHANGES)[0])
            self._resources = stack.pop_all()
        self._retention = retention
        self._max_bytes = MAX_BYTES_IN_MEMORY if folder is None else MAX_BYTES
        self._runs: dict[_Key, _Run] = {}
        self._unwritten: deque[Json] = deque(maxlen=MAX_ALERT_CHANGES)

    def close(self) -> None:
        self._resources.close()

    def note(self, changes: Iterable[Json]) -> None:
        """Take published changes of alerts, for the next ``add``. A batch of labels can fire and
        resolve an alert between two snapshots."""
        self._unwritten.extend(map(self._changes.change_to, changes))

    def add(self, snapshots: Iterable[Mapping[str, Any]], *, last: bool = False) -> bool:
        """Return whether anything was due. The ``last`` of a run are, however soon they come.

        If this fails, the points are lost and the changes of alerts wait for the next call.
        """
        due: dict[_Key, tuple[int, Layout, list[float]]] = {}
        for snapshot in snapshots:
            self._unwritten.extend(self._changes.of(snapshot["alerts"]))
            for name, window in snapshot["windows"].items():
                key, now = (snapshot["stream"], snapshot["model"], name), snapshot["time"]
                latest = self._runs[key].latest if key in self._runs else math.nan
                steps = sum(now // step != latest // step for step, _ in _LEVELS)
                if steps or (last and now != latest):
                    due[key] = (max(steps - 1, 0), *point_of(now, window))
        if not due and not self._unwritten:
            return False
        runs = {}
        with database.transaction(self._connection) as execute:
            for key, (level, layout, values) in due.items():
                run = runs[key] = _Run(self._run_id(key, layout), layout, values[0])
                point = level, run.latest, run.id, _seal(array("d", values), run.id)
                execute("INSERT INTO points VALUES (?, ?, ?, ?)", point)
            for each in self._unwritten:
                row = each["time"], each["stream"], each["model"], _seal(msgspec.json.encode(each))
                execute("INSERT INTO alerts VALUES (?, ?, ?, ?)", row)
        self._runs |= runs
        self._unwritten.clear()
        return True

    def thin(self, now: float) -> None:
        """Delete what is too old for its level, and then the oldest of each level until it fits."""
        with database.transaction(self._connection) as execute:
            for level, (_, age) in enumerate(_LEVELS):
                before = now - min(age, self._retention)
                execute("DELETE FROM points WHERE level = ? AND time < ?", (level, before))
            execute(
                "DELETE FROM alerts WHERE time < ? OR rowid <= (SELECT max(rowid) FROM alerts) - ?",
                (now - self._retention, MAX_ALERT_CHANGES),
            )
            while scalar(self._connection, _SIZE) > self._max_bytes:
                if not sum(execute(_DROP_OLDEST, (at,)).rowcount for at in range(len(_LEVELS))):
                    break
            execute(
                "DELETE FROM runs WHERE id < ? AND id NOT IN (SELECT run FROM points)",
                (min((run.id for run in self._runs.values()), default=math.inf),),
            )

    def read(self, query: Query) -> Json:
        """The ``series``, the changes of ``alerts``, and a count of ``damaged`` records."""
        values = msgspec.structs.asdict(query)
        alerts, damaged = self._alerts(f"{_NAMED} AND {_DURING}", values, _ANSWER_CHANGES)
        runs, records = self._select(values)
        found = defaultdict(list)
        for id, stream, model, window, names in runs:
            sound = [_unseal(data, id) for data in records[id]]
            try:
                layout = msgspec.json.decode(names, type=Layout)
                points = np.frombuffer(b"".join(filter(None, sound))).reshape(-1, layout.width)
            except (ValueError, TypeError):
                damaged += len(sound)
                continue
            damaged += sound.count(None)
            if len(points):
                found[stream, model, window].append((layout, points[points[:, 0].argsort()]))
        series = [series_of(key, parts, query.metric) for key, parts in found.items()]
        return {"series": series, "alerts": alerts, "damaged": damaged}

    def _select(self, query: Json) -> tuple[list[Any], defaultdict[int, list[bytes]]]:
        """The runs that a query names, and by run the last point of each step."""
        execute = self._connection.execute
        chosen = f"FROM runs WHERE {_NAMED} AND coalesce(window = :window, 1)"
        points = f"FROM points WHERE {_ALL_LEVELS} AND {_DURING} AND run IN (SELECT id {chosen})"
        runs = execute(f"SELECT * {chosen} ORDER BY id", query).fetchall()
        span = scalar(self._connection, f"SELECT max(time) - min(time) {points}", **query) or 0
        share = _ANSWER_POINTS // max(len({run[1:4] for run in runs}), 1)
        steps = max(min(query["points"], share) - 1, 1)
        # A power of two, so that the same points are picked while the range slides.
        step = 2.0 ** math.ceil(math.log2(max(span / steps, 0.5)))
        records = defaultdict(list)
        for run, data in execute(
            f"""SELECT run, CAST(data AS BLOB) FROM points WHERE rowid IN (SELECT id FROM (
                SELECT rowid AS id, max(time) {points}
                GROUP BY run, CAST(time / :step AS INTEGER)))""",
            query | {"step": step},
        ):
            records[run].append(data)
        return runs, records

    def _run_id(self, key: _Key, layout: Layout) -> int:
        if key in self._runs and self._runs[key].layout == layout:
            return self._runs[key].id
        row = *key, msgspec.json.encode(layout).decode()
        cursor = self._connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", row)
        return cast(int, cursor.lastrowid)

    def _alerts(self, where: str, values: Json, most: int) -> tuple[list[Json], int]:
        """The latest changes, oldest first, and the number that are damaged."""
        rows = self._connection.execute(
            f"SELECT CAST(data AS BLOB) FROM alerts WHERE {where} ORDER BY rowid DESC LIMIT {most}",
            values,
        )
        records = [_unseal(data) for (data,) in rows]
        changes = [msgspec.json.decode(record) for record in records if record]
        return sorted(changes, key=lambda change: change["time"]), len(records) - len(changes)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with open(os.open(folder / LOCK, os.O_CREAT | os.O_RDONLY, 0o600), "rb") as file:
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise OSError("the HTTP process of an earlier service still has it")
            time.sleep(0.01)
        try:
            yield
        finally:  # Closing alone would leave the lock with any child that was forked meanwhile.
            fcntl.flock(file, fcntl.LOCK_UN)


def _open(folder: Path | None) -> sqlite3.Connection:
    if folder is None:
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.executescript(SCHEMA)
        return connection
    if not (folder / FILE).exists():
        database.create(unfinished := folder / f"new-{FILE}", SCHEMA)
        for leftover in folder.glob(f"{FILE}-*"):
            leftover.unlink()
        unfinished.rename(folder / FILE)
    connection = database.open_to_write(folder / FILE)
    if not database.is_current(connection):  # Each run lists its own metrics.
        connection.execute(f"PRAGMA user_version = {database.FORMAT}")
    # A power cut may then cost the last points, and the journal has the disk to itself.
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _seal(record: "bytes | array[float]", run: int = 0) -> bytes:
    data = bytes(record)
    return database.checksum(data, run).to_bytes(4) + data


def _unseal(sealed: bytes | None, run: int = 0) -> bytes | None:
    return sealed[4:] if sealed and _seal(sealed[4:], run) == sealed else None
