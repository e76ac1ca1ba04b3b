"""The rows that were not counted: how many, why, and where the first few are."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from streameval.values import Refused

from .rows import Indices, Mask
from .sources import Source, Unreadable

MOST_SHOWN = 10
ROW_BITS = 40
"""A row's place is its file's number, and in this many bits its position in the file."""


class Problems:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.reasons: Counter[str] = Counter()
        self._sources = sources
        self._by_place: dict[int, str] = {}
        self._by_line: list[tuple[int, int, str]] = []

    @property
    def total(self) -> int:
        return self.reasons.total()

    def add(self, reason: str, places: Indices, words: Callable[[int], str]) -> None:
        """``words`` is asked for the cause of the nth of ``places``, if that is to be shown."""
        if len(places):
            self.reasons[reason] += len(places)
            self._by_place |= {int(at): words(n) for n, at in enumerate(places[:MOST_SHOWN])}
            self._by_place = dict(sorted(self._by_place.items())[:MOST_SHOWN])

    def add_unreadable(self, file: int, rows: Unreadable) -> None:
        self.reasons += {"unreadable": rows.total}
        self._by_line += [(file, line, text) for line, text in rows.first]

    def first(self) -> list[str]:
        """The first few, each with its file and line."""
        located = self._by_line + self._locate(self._by_place)
        return [self._words(*each) for each in sorted(located)[:MOST_SHOWN]]

    def describe(self, place: int, text: str) -> str:
        return self._words(*self._locate({place: text})[0])

    def _locate(self, texts: dict[int, str]) -> list[tuple[int, int, str]]:
        located = []
        for file in {place >> ROW_BITS for place in texts}:
            own = {p - (file << ROW_BITS): t for p, t in texts.items() if p >> ROW_BITS == file}
            lines = self._sources[file].locate(own)
            located += [(file, lines.get(at, at + 1), text) for at, text in own.items()]
        return located

    def _words(self, file: int, line: int, text: str) -> str:
        return f"{self._sources[file].where(line)}: {text}"


class Sieve:
    """Which rows of a batch are still good. A bad one is counted under its first fault."""

    def __init__(self, places: Indices, problems: Problems) -> None:
        self.places = places
        self.kept = np.ones(len(places), bool)
        self._problems = problems

    def refuse(self, bad: Mask, reason: str, words: str | Callable[[int], str]) -> None:
        if len(rows := np.flatnonzero(bad & self.kept)):
            self.kept[rows] = False
            self._problems.add(
                reason, self.places[rows], lambda n: words(rows[n]) if callable(words) else words
            )

    def refuse_values(self, which: Indices, refusals: Mapping[int, Refused]) -> None:
        """``which`` has a number for each row's value, and ``refusals`` those of the bad ones."""
        for reason in {refusal.reason for refusal in refusals.values()}:
            bad = np.isin(which, [at for at, each in refusals.items() if each.reason == reason])
            self.refuse(bad, reason, lambda row: str(refusals[which[row]]))
