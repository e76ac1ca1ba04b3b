"""Labels that are paired with predictions by their order, for want of ids.

One row too many or too few would shift every label after it, so a bad or blank row keeps its
position, and a file where that cannot be known is refused.
"""

from collections.abc import Sequence

import numpy as np

from .fields import Found
from .rows import Floats, Indices, Mask
from .sources import Source
from .workspace import InputError


class Positions:
    """Is given the labels, and hands them out in the same order. They wait on disk."""

    def __init__(self, sources: Sequence[Source], found: Sequence[Found], first_label: int) -> None:
        if found[0].has("id") and found[first_label].has("id"):
            raise InputError(
                f"{sources[0].name} and {sources[first_label].name} both have ids: leave out "
                "--by-position to join by them, or ignore them with --label-column id="
            )
        counts, self._ends = zip(*map(_measure, sources), strict=True)
        predictions, labels = sum(counts[:first_label]), sum(counts[first_label:])
        if predictions != labels:
            raise InputError(
                f"--by-position needs a label for each row, but there are {predictions:,} rows of "
                f"predictions and {labels:,} of labels. A blank row counts, except at the end of "
                "a file, where a missing label must be written NA"
            )
        self._path = sources[0].space.new_path()
        self._taken = 0

    def restart(self) -> None:
        self._path.write_bytes(b"")
        self._taken = 0

    def held(self, file: int, positions: Indices, headings: Mask) -> Mask:
        """Which of a file's rows hold a position."""
        return np.asarray((positions < self._ends[file]) & ~headings)

    def put(self, labels: Floats) -> None:
        with self._path.open("ab") as file:
            labels.tofile(file)

    def take(self, held: Mask) -> Floats:
        """The next labels for the rows that are ``held``, and NaN for the others."""
        labels, count = np.full(len(held), np.nan), int(held.sum())
        labels[held] = np.fromfile(self._path, float, count, offset=8 * self._taken)
        self._taken += count
        return labels


def _measure(source: Source) -> tuple[int, int]:
    """How many rows hold a position, and where the last of them ends."""
    if source.keys:
        raise InputError(
            f"{source.name} is part of a partitioned log, which does not keep the order of its "
            "rows: join the labels by id, without --by-position"
        )
    [(read, end, headings)] = source.space.db.execute(f"""
        SELECT count(*), coalesce(max(number) FILTER (NOT (blank OR heading)), 0),
            coalesce(list(number) FILTER (heading), [])
        FROM (SELECT row_number() OVER () AS number, coalesce({source.blank}, false) AS blank,
            coalesce({source.heading}, false) AS heading FROM {source.scan()})""").fetchall()
    for line, cause in source.unreadable(read, 1).first:
        raise InputError(f"{source.where(line)}: {cause}, so --by-position cannot place the rest")
    return end - sum(number <= end for number in headings), end
