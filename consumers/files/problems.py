"""The rows that were not counted: how many, why, and where the first few are."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from .rows import Indices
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

    def status(self, received: int) -> dict[str, Any]:
        """As the service's."""
        return {"received": received, "rejected": self.total, "reasons": dict(self.reasons)}

    def _locate(self, texts: dict[int, str]) -> list[tuple[int, int, str]]:
        located = []
        for file in {place >> ROW_BITS for place in texts}:
            own = {p - (file << ROW_BITS): t for p, t in texts.items() if p >> ROW_BITS == file}
            lines = self._sources[file].locate(own)
            located += [(file, lines.get(at, at + 1), text) for at, text in own.items()]
        return located

    def _words(self, file: int, line: int, text: str) -> str:
        source = self._sources[file]
        return f"{source.name}, {source.unit} {line}: {text}"
