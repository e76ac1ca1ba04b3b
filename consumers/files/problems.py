"""The rows that were not counted: how many, why, and where the first few are."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from streameval.values import Refused

from .arrays import Indices, Mask
from .sources import Source
from .workspace import InputError

MOST_SHOWN = 10

Words = str | Callable[[int], str]
"""What is wrong, or a way to say it of a row."""


class Problems:
    """A row's place is its line, counted on from the last row of the files before."""

    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()
        self.files: list[tuple[int, Source]] = []
        """Each with the place before its first line."""
        self._first: list[tuple[int, str]] = []

    @property
    def total(self) -> int:
        return self.reasons.total()

    def add(self, reason: str, place: int, text: str, more: int = 0) -> None:
        self.reasons[reason] += 1 + more
        insort(self._first, (place, text))
        del self._first[MOST_SHOWN:]

    def first(self) -> list[str]:
        return [self.describe(*each) for each in self._first]

    def describe(self, place: int, text: str) -> str:
        start, source = self.files[bisect_left(self.files, place, key=lambda each: each[0]) - 1]
        return f"{source.where(place - start)}: {text}"


class Sieve:
    """Which rows of a batch are still good. A bad one is counted under its first fault."""

    def __init__(self, places: Indices, kept: Mask, problems: Problems) -> None:
        self.places, self.kept, self._problems = places, kept, problems

    def refuse(self, bad: Mask, reason: str, words: Words) -> None:
        rows = np.flatnonzero(bad & self.kept)
        self.kept[rows] = False
        for nth, row in enumerate(rows[:MOST_SHOWN].tolist(), 1):
            unshown = len(rows) - nth if nth == MOST_SHOWN else 0
            text = words(row) if callable(words) else words
            self._problems.add(reason, int(self.places[row]), text, unshown)

    def refuse_values(self, which: Indices, refusals: Mapping[int, Refused]) -> None:
        """``which`` has a number for each row's value, and ``refusals`` those of the bad ones."""
        for reason in {refusal.reason for refusal in refusals.values()}:
            bad = np.isin(which, [at for at, each in refusals.items() if each.reason == reason])
            self.refuse(bad, reason, lambda row: str(refusals[which[row]]))

    def stop_at(self, doubtful: Mask, words: Callable[[int], str]) -> None:
        """A value with two meanings puts the file's other values in doubt too."""
        for row in np.flatnonzero(doubtful & self.kept)[:1].tolist():
            raise InputError(self._problems.describe(int(self.places[row]), words(row)))
