"""Labels that are paired with predictions by their order, for want of ids.

One row too many or too few would shift every label after it, so a bad or blank row keeps its
position, and a file where that cannot be known is refused.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .arrays import hashes
from .listing import by_name
from .problems import Sieve
from .reader import Reader
from .rows import Rows
from .sources import Batch, Source
from .spelling import text
from .workspace import InputError, Workspace


class Positions:
    """Is given the labels, and hands them out in the same order. They wait on disk."""

    def __init__(self, space: Workspace, rows: Sequence[Reader], labels: Sequence[Reader]) -> None:
        both = f"{rows[0].source.name} and {labels[0].source.name}"
        if rows[0].found.has("id") and labels[0].found.has("id"):
            raise InputError(
                f"{both} both have ids: leave out --by-position to join by them, or ignore them "
                "with --label-column id="
            )
        self._ends: dict[Source, int] = {}
        """The last line of each that is not blank."""
        sides = [[each.source for each in side] for side in (rows, labels)]
        shared = sorted(set.intersection(*(set(dict(x.source.columns)) for x in (*rows, *labels))))
        (count, sums), (label_count, label_sums) = (self._measure(x, shared) for x in sides)
        if count != label_count:
            raise InputError(
                f"--by-position needs a label for each row, but the rows number {count:,} "
                f"and the labels {label_count:,}. A blank row counts, except at the end of a file, "
                "where a missing label must be written NA"
            )
        for name, (same_values, same_order) in zip(shared, sums == label_sums, strict=True):
            if same_values and not same_order:
                raise InputError(
                    f"{both} have the same values of {name!r} in different orders, so "
                    "--by-position would pair the wrong rows: sort them alike"
                )
        self._labels, self._path, self._taken = set(sides[1]), space.new_path(), 0
        self._path.touch()

    def pair(self, source: Source, batch: Batch, rows: Rows, sieve: Sieve) -> int:
        """Keeps a batch of labels, or gives a batch of predictions theirs. Returns how many blank
        rows got a label, and so are rows after all, whose prediction is missing."""
        held, own = batch.lines <= self._ends[source], rows.numbers.get("y_true", np.nan)
        if source in self._labels:
            with self._path.open("ab") as kept:
                np.where(sieve.kept, own, np.nan)[held].tofile(kept)
            return 0
        labels, count = np.full(len(rows), np.nan), int(held.sum())
        labels[held] = np.fromfile(self._path, float, count, offset=8 * self._taken)
        self._taken += count
        rows.numbers["y_true"] = np.where(np.isnan(labels), own, labels)
        sieve.kept |= (labelled := batch.blank & ~np.isnan(labels))
        return int(labelled.sum())

    def _measure(self, side: list[Source], names: list[str]) -> tuple[int, np.ndarray]:
        """How many rows hold a position, and for each of these columns a hash of its values in any
        order and one in their own."""
        for first, second in pairwise(source.name for source in side):
            if first < second and by_name(first) > by_name(second):
                raise InputError(
                    f"{first} comes before {second}, as a shell sorts them, and --by-position "
                    "depends on their order: name their folder, or put the pattern in quotes"
                )
        count, sums = 0, np.zeros((len(names), 2), np.uint64)
        for source in side:
            if source.keys:
                raise InputError(
                    f"{source.name} is part of a partitioned log, which does not keep the order of "
                    "its rows: join the labels by id, without --by-position"
                )
            columns, start, self._ends[source] = [dict(source.columns)[x] for x in names], count, 0
            for batch in source.batches(columns):
                for row, cause in batch.faults.items() if source.delimiter else ():
                    where = source.where(batch.lines[row])
                    raise InputError(f"{where}: {cause}, so --by-position cannot place the rest")
                if len(filled := np.flatnonzero(~batch.blank)):
                    count, self._ends[source] = start + filled[-1] + 1, batch.lines[filled[-1]]
                for at, column in enumerate(columns):
                    own = hashes(text(batch.get(column)))[filled]
                    sums[at] += np.array([own.sum(), own @ (start + filled).astype(np.uint64)])
                start += len(batch.lines)
        return count, sums
