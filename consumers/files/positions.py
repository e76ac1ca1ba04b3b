"""Labels that are paired with predictions by their order, for want of ids.

One row too many or too few would shift every label after it, so a bad or blank row keeps its
position, and a file where that cannot be known is refused.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from . import spelling
from .fields import Found
from .listing import by_name
from .problems import ROW_BITS, Sieve
from .rows import Rows, distinct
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
                f"--by-position needs a label for each row, but the rows number {predictions:,} "
                f"and the labels {labels:,}. A blank row counts, except at the end of a file, "
                "where a missing label must be written NA"
            )
        _check_order(sources[:first_label], sources[first_label:])
        self._first_label = first_label
        self._path = sources[0].space.new_path()
        self._taken = 0

    def restart(self) -> None:
        self._path.write_bytes(b"")
        self._taken = 0

    def pair(self, rows: Rows, problems: Any, file: int, sieve: Sieve) -> int:
        """Keeps a batch of labels, or gives a batch of predictions theirs. Returns how many blank
        rows got a label, and so are rows after all, whose prediction is missing."""
        values, which = distinct(problems)
        blank, heading = (np.array([x == y for x in values])[which] for y in ("blank", "heading"))
        held = (sieve.places - (file << ROW_BITS) < self._ends[file]) & ~heading
        own = rows.numbers.get("y_true", np.nan)
        if file >= self._first_label:
            with self._path.open("ab") as kept:
                np.where(sieve.kept, own, np.nan)[held].tofile(kept)
            return 0
        labels, count = np.full(len(rows), np.nan), int(held.sum())
        labels[held] = np.fromfile(self._path, float, count, offset=8 * self._taken)
        self._taken += count
        rows.numbers["y_true"] = np.where(np.isnan(labels), own, labels)
        blank &= ~np.isnan(labels)
        sieve.kept |= blank
        return int(blank.sum())


def _check_order(rows: Sequence[Source], labels: Sequence[Source]) -> None:
    """Refuses files that show that the two sides are in different orders."""
    for side in (rows, labels):
        for first, second in pairwise(file.name for source in side for file in source.files):
            if first < second and by_name(first) > by_name(second):
                raise InputError(
                    f"{first} comes before {second}, as a shell sorts them, and --by-position "
                    "depends on their order: name their folder, or put the pattern in quotes"
                )
    shared = set.intersection(*({name for name, _ in each.columns} for each in (*rows, *labels)))
    for name in sorted(shared):
        (values, order), (label_values, label_order) = (_hashes(x, name) for x in (rows, labels))
        if values == label_values and order != label_order:
            raise InputError(
                f"{rows[0].name} and {labels[0].name} have the same values of {name!r} in "
                "different orders, so --by-position would pair the wrong rows: sort them alike"
            )


def _hashes(sources: Sequence[Source], name: str) -> tuple[int, int]:
    """Of a column's values in any order, and in their own."""
    cells = " UNION ALL ".join(
        f"SELECT {spelling.text(dict(each.columns)[name])} AS cell FROM {each.table} "
        f"WHERE NOT coalesce({each.blank} OR {each.heading}, false)"
        for each in sources
    )
    [(values, order)] = (
        sources[0]
        .space.db.execute(f"""
        SELECT sum(hash(cell)), sum(hash(concat(number, ':', cell)))
        FROM (SELECT row_number() OVER () AS number, cell FROM ({cells}))""")
        .fetchall()
    )
    return values, order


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
