"""A log as the events that a service would have been sent."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from streameval.monitor import FARTHEST_AHEAD
from streameval.values import Array

from .log import Log
from .problems import ROW_BITS
from .rows import Rows, array
from .workspace import InputError

Columns = dict[str, Any]


class Replay:
    """Reads the whole log first, so that its bad rows are known before any event is sent."""

    def __init__(self, log: Log) -> None:
        self._log = log
        _store(log)
        [(self.total,)] = log.space.db.execute("SELECT count(*) FROM events").fetchall()

    def events(
        self, speed: float | None, keep_ts: bool, wait_until: Callable[[float], float]
    ) -> Iterator[tuple[int, Columns]]:
        """Counts of events with their arguments for ``log_many``, each when it is due.

        ``wait_until`` takes seconds since its first call, and returns them as they are afterwards.
        """
        start = None
        for batch in self._log.space.batches(self._in_order(), self._log.batch_size, "sending"):
            rows, times = Rows.from_arrow(batch), array(batch["due"], np.nan)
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
        follows = f"(place >= {self._log.first_label_file << ROW_BITS} AND ts IS NULL)"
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
    times = [] if log.inputs.files else [_modified(source.name) for source in log.sources]
    tags = "".join(f", tag{at} VARCHAR" for at in range(len(log.inputs.segments)))
    with log.space.db.cursor() as db:
        db.execute(f"""
            CREATE TABLE events (place BIGINT, stream SMALLINT, model SMALLINT, id VARCHAR,
                ts DOUBLE, y_true DOUBLE, y_pred DOUBLE, y_score DOUBLE, weight DOUBLE,
                retract DOUBLE, classes INTEGER[], scores DOUBLE[] {tags})""")
        for rows in log.read():
            if times and len(rows):
                given = rows.numbers.get("ts", np.full(len(rows), np.nan))
                if (untimed := np.isnan(given)).any():
                    file = int(rows.codes["place"][0]) >> ROW_BITS
                    modified = _checked(log.sources[file].name, times[file])
                    rows.numbers["ts"] = np.where(untimed, modified, given)
            db.from_arrow(rows.to_arrow()).query("batch", "INSERT INTO events BY NAME FROM batch")
    # From here on ``place`` holds the order, and keeping it besides would take memory.
    log.space.db.execute("SET preserve_insertion_order = false")


def _modified(name: str) -> float:
    """What comes down a pipe is new."""
    about = os.stat(0 if name == "standard input" else name)
    return about.st_mtime if stat.S_ISREG(about.st_mode) else time.time()


def _checked(name: str, modified: float) -> float:
    if (ahead := modified - time.time()) > FARTHEST_AHEAD:
        raise InputError(
            f"{name} has rows without a ts, and its time of modification is {ahead:,.0f} s ahead "
            "of now: give them a ts, or set its time with `touch`"
        )
    return modified
