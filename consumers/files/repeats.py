"""Whether any id comes twice. Most logs that hold their own labels have none that does, and
finding that out costs far less than the join that it saves."""

from pathlib import Path

import numpy as np

from .rows import Indices

RUN = 1 << 20
"""Hashes are sorted this many at a time, and then compared about this many at a time."""
PARTS = 1024


class Repeats:
    """Takes hashes of 63 bits. Two ids that share one cost only time."""

    def __init__(self, path: Path) -> None:
        self.found = False
        self._path = path
        self._waiting: list[Indices] = []
        self._bounds: list[Indices] = []
        """For each sorted run in the file, where each part of the range of hashes starts."""
        self._written = 0

    def add(self, hashes: Indices) -> None:
        self._waiting.append(hashes.copy())
        # The first run is short, since a log with repeats mostly has them early.
        if not self._bounds or sum(map(len, self._waiting)) >= RUN:
            self._write()

    def finish(self) -> bool:
        if self._waiting:
            self._write()
        step = max(1, PARTS * RUN // max(self._written, RUN))
        for part in range(0, PARTS if len(self._bounds) > 1 else 0, step):
            if not self.found:
                spans = [(run[part], run[min(part + step, PARTS)]) for run in self._bounds]
                self._sorted([np.fromfile(self._path, "i8", b - a, offset=8 * a) for a, b in spans])
        return self.found

    def _write(self) -> None:
        run, self._waiting = self._sorted(self._waiting), []
        starts = np.r_[run.searchsorted(np.arange(PARTS) * (2**63 // PARTS)), len(run)]
        self._bounds.append(starts + self._written)
        self._written += len(run)
        with self._path.open("ab") as file:
            run.tofile(file)

    def _sorted(self, pieces: list[Indices]) -> Indices:
        hashes = np.concatenate(pieces)
        hashes.sort()
        self.found |= bool((hashes[1:] == hashes[:-1]).any())
        return hashes
