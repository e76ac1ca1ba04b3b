"""A log as the events that a service would have been sent."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .join import store
from .log import Log
from .problems import ROW_BITS
from .rows import Floats, Rows, array

Columns = dict[str, Any]


class Replay:
    """Reads the whole log first, so that its bad rows are known before any event is sent."""

    def __init__(self, log: Log) -> None:
        self._log = log
        store(log)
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
        log = self._log
        columns: Columns = {name: _plain(values) for name, values in rows.numbers.items()}
        if not keep_ts:
            del columns["ts"]
        if log.task != "regression":
            labels = np.array([*log.classes.labels, None], object)
            for name in ("y_true", "y_pred"):
                codes = np.nan_to_num(rows.numbers[name], nan=-1).astype(np.int64)
                columns[name] = labels[codes].tolist()
        if rows.has("by_class").any():
            scores = rows.scores_by_class([str(label) for label in log.classes.labels])
            if isinstance(scores, list):
                singles = _listed(rows.numbers["y_score"])
                scores = [each or single for each, single in zip(scores, singles, strict=True)]
            columns["y_score"] = scores
        for name, names in log.names.items():
            columns[name] = (
                np.array(names, object)[rows.codes[name]].tolist() if names[1:] else None
            )
        tags = {
            tag: rows.texts[f"tag{at}"].to_pylist() for at, tag in enumerate(log.inputs.segments)
        }
        return columns | {"id": rows.texts["id"].to_pylist(), "tags": tags or None}


def _plain(values: Floats) -> Any:
    """An array if it is whole, None if it is empty, and otherwise a list."""
    absent = np.isnan(values)
    return None if absent.all() else _listed(values) if absent.any() else values


def _listed(values: Floats) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
