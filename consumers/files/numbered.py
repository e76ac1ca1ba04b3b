"""Numbers each model's scored rows in the order of the files, for periods of so many rows.

Which predictions are scored is known only once all are joined, so the rows wait on disk.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streameval.monitor import LogMonitor, Outcome

from .arrays import Floats, Indices
from .log import Log
from .rows import Rows
from .splitting import unspooled

_LABEL = np.dtype([("scored", "?"), ("y_true", "f8")])


class Numbered:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._rows, self._labels = log.space.new_path(), log.space.new_path()
        self._labels.touch()
        self._count = 0
        self._recorded: dict[int, list[Indices]] = defaultdict(list)
        """By stream, the position of each prediction that the join holds, or -1 for a label."""

    def keep(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        with self._rows.open("wb") as file:
            for rows in batches:
                rows.codes["position"] = self._count + np.arange(len(rows))
                self._count += len(rows)
                pickle.dump(rows, file, pickle.HIGHEST_PROTOCOL)
                yield rows

    def note(self, stream: int, rows: Rows, outcomes: NDArray[np.uint8]) -> None:
        positions = np.where(outcomes & Outcome.PREDICTED, rows.codes["position"], -1)
        self._recorded[stream].append(positions[outcomes & Outcome.RECORDED > 0])
        if "y_true" in rows.numbers:
            whole = outcomes == Outcome.PREDICTED
            self._put(positions[whole], rows.numbers["y_true"][whole])

    def end_part(self, stream: int, monitor: LogMonitor) -> None:
        if positions := self._recorded.pop(stream, None):
            joined = monitor.joined().labels
            labels = joined.filled(np.nan)
            if joined.labels is not None:
                codes = np.array([*map(self._log.classes.labels.index, joined.labels), np.nan])
                labels = codes[joined.filled(-1)]
            self._put(np.concatenate(positions), labels)

    def scored(self) -> Iterator[Rows]:
        """With their final labels, no ids, and as ``ts`` their numbers from 0."""
        counts: Counter[tuple[int, int]] = Counter()
        for rows in filter(len, unspooled(self._rows)):
            labels = self._table()[rows.codes["position"]]
            rows.numbers["y_true"] = labels["y_true"]
            rows.texts.pop("id", None)
            rows = rows.where(labels["scored"])
            for key, own in rows.by_stream_and_model():
                own.numbers["ts"] = counts[key] + np.arange(len(own), dtype=float)
                counts[key] += len(own)
                yield own

    def _put(self, positions: Indices, labels: Floats) -> None:
        if (scored := (positions >= 0) & ~np.isnan(labels)).any():
            table = self._table()
            table["scored"][positions[scored]] = True
            table["y_true"][positions[scored]] = labels[scored]

    def _table(self) -> NDArray[Any]:
        return np.memmap(self._labels, _LABEL, "r+", shape=self._count)
