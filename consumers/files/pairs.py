"""Puts the rows of each comparison back in the order of the files, once all parts are joined."""

from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

import numpy as np

from streameval.monitor import LogMonitor

from .arrays import Floats
from .workspace import Workspace

_STRIDE = 1 << 14
"""About so many pairs for each part are sorted at once."""


class Pairs:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._paths: dict[tuple[LogMonitor, int], list[Path]] = defaultdict(list)

    def end_part(self, monitor: LogMonitor) -> None:
        for challenger, pairs in monitor.take_pairs():
            self._paths[monitor, challenger].append(path := self._space.new_path())
            with path.open("wb") as file:
                np.save(file, pairs)

    def hand_back(self) -> None:
        for (monitor, challenger), paths in self._paths.items():
            # Each is mapped afresh, as a mapping holds a file descriptor.
            edges = [np.load(path, "r")[::_STRIDE, 0].copy() for path in paths]
            starts = np.sort(np.concatenate(edges))[:: len(paths)]
            for span in zip(starts, [*starts[1:], np.inf], strict=True):
                parts = (np.load(path, "r") for path in paths)
                pairs = np.concatenate([_within(each, *span) for each in parts])
                monitor.add_pairs(challenger, pairs[pairs[:, 0].argsort(kind="stable")])


def _within(pairs: Floats, start: float, stop: float) -> Floats:
    return np.array(pairs[bisect_left(pairs[:, 0], start) : bisect_left(pairs[:, 0], stop)])
