"""A log as the events that a service would have been sent."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from streameval.monitor import FARTHEST_AHEAD
from streameval.values import Array

from .arrays import array
from .log import Log
from .rows import Rows
from .workspace import InputError

Columns = dict[str, Any]

_NUMBERS = ("ts", "y_true", "y_pred", "y_score", "weight", "retract")


class Replay:
    """Reads the whole log first, so that its bad rows are known before any event is sent."""

    def __init__(self, log: Log) -> None:
        self._log = log
        log.run(lambda: _store(log))
        [(self.total,)] = log.space.db.execute("SELECT count(*) FROM events").fetchall()

    def events(
        self, speed: float | None, keep_ts: bool, wait_until: Callable[[float], float]
    ) -> Iterator[tuple[int, Columns]]:
        """Counts of events with their arguments for ``log_many``, each when it is due.

        ``wait_until`` takes seconds since its first call, and returns them as they are afterwards.
        """
        start = None
        for batch in self._log.space.db.sql(self._in_order()).to_arrow_reader(self._log.batch_size):
            rows, times = _from_arrow(batch), array(batch["due"], np.nan)
            start = times[0] if start is None else start
            # Events with no time come last, and at once.
            due = np.fmax.accumulate(np.nan_to_num((times - start) / (speed or np.inf)))
            sent = 0
            while sent < len(rows):
                upto = max(int(due.searchsorted(wait_until(due[sent]), "right")), sent + 1)
                yield upto - sent, self._columns(rows.take(np.arange(sent, upto)), keep_ts)
                sent = upto

    def _in_order(self) -> str:
        """By time and then by place. A label file's row that has no time follows the last other
        row of its id, so that the service need not remember every id at once."""
        follows = f"(place > {self._log.labels_after} AND ts IS NULL)"
        return f"""
            WITH last AS (
                SELECT stream, id, max(coalesce(ts, 'inf')) AS last_ts, max(place) AS last_place
                FROM events SEMI JOIN (FROM events WHERE {follows}) USING (stream, id)
                WHERE NOT {follows} GROUP BY ALL)
            SELECT events.*, CASE WHEN {follows} THEN nullif(last_ts, 'inf') ELSE ts END AS due
            FROM events LEFT JOIN last USING (stream, id)
            ORDER BY due NULLS LAST,
                CASE WHEN {follows} THEN coalesce(last_place, place) ELSE place END, place"""

    def _columns(self, rows: Rows, keep_ts: bool) -> Columns:
        columns = msgspec.structs.asdict(self._log.columns(rows, timed=keep_ts))
        del columns["retire"]
        if isinstance(scores := columns["y_score"], dict):
            columns["y_score"] = {str(label): column for label, column in scores.items()}
        streams = self._log.names["stream"]
        return columns | {
            "stream": Array(rows.codes["stream"], None, streams) if streams[1:] else None
        }


def _store(log: Log) -> None:
    """Reads the log into the table ``events``. Labels alone take their file's time by default."""
    tags = "".join(f", tag{at} VARCHAR" for at in range(len(log.inputs.segments)))
    with log.space.db.cursor() as db:
        db.execute(f"""
            CREATE OR REPLACE TABLE events (place BIGINT, stream SMALLINT, model SMALLINT,
                id VARCHAR, {" DOUBLE, ".join(_NUMBERS)} DOUBLE, classes INTEGER[],
                scores DOUBLE[] {tags})""")
        for rows in log.read():
            if not (log.inputs.files or (timed := rows.has("ts")).all()):
                modified = _modified(log.problems.files[-1][1].name)
                rows.numbers["ts"] = np.where(timed, rows.numbers.get("ts", 0), modified)
            db.from_arrow(_to_arrow(rows)).query("batch", "INSERT INTO events BY NAME FROM batch")


def _to_arrow(rows: Rows) -> Any:
    columns = rows.codes | rows.texts
    columns |= {name: pa.array(x, mask=np.isnan(x)) for name, x in rows.numbers.items()}
    if rows.by_class is not None:
        given = ~np.isnan(rows.by_class)
        ends = np.r_[0, given.sum(axis=1).cumsum()]
        columns["classes"] = pa.ListArray.from_arrays(ends, np.nonzero(given)[1])
        columns["scores"] = pa.ListArray.from_arrays(ends, rows.by_class[given])
    return pa.table(columns)


def _from_arrow(batch: Any) -> Rows:
    rows = Rows(
        {name: array(batch[name], 0).astype(np.int64) for name in ("place", "stream", "model")},
        {name: array(batch[name], np.nan) for name in _NUMBERS},
        {name: batch[name] for name in batch.schema.names if name.startswith(("id", "tag"))},
    )
    if len(classes := array(batch["classes"].flatten(), 0)):
        owners = np.repeat(np.arange(len(rows)), array(batch["scores"].value_lengths(), 0))
        rows.by_class = np.full((len(rows), classes.max() + 1), np.nan)
        rows.by_class[owners, classes] = array(batch["scores"].flatten(), 0)
    return rows


def _modified(name: str) -> float:
    """What comes down a pipe is new."""
    about = os.stat(0 if name == "standard input" else name)
    modified = about.st_mtime if stat.S_ISREG(about.st_mode) else time.time()
    if (ahead := modified - time.time()) > FARTHEST_AHEAD:
        raise InputError(
            f"{name} has rows without a ts, and its time of modification is {ahead:,.0f} s ahead "
            "of now: give them a ts, or set its time with `touch`"
        )
    return modified
