"""A file as batches of columns, whatever its format."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .arrays import Indices, Mask, take, texts
from .listing import File
from .nesting import Key, Seen, nested
from .unpacking import reading, text_blocks

Keys = tuple[Key, ...]


class Column(NamedTuple):
    keys: Keys = ()
    """Those that lead to it from a row."""
    constant: str | None = None
    """Its value, if the file's path holds it instead."""
    twins: tuple[tuple[str, "Column"], ...] = ()
    """Every column that goes by this one's name, if there are several. They must agree."""


class Batch(NamedTuple):
    lines: Indices
    """Where each row starts, as an editor would number it."""
    get: Callable[[Any], Any]
    """The Arrow array of a `Column`, or as a format gives it, of a `Key`."""
    faults: dict[int, str]
    """Why some rows could not be split into columns."""
    blank: Mask
    """The rows that hold nothing but their position."""


class Source:
    """Objects have no header, so their members are taken from the first batch. Reading adds to
    them, and `survey` finds the rest."""

    unit = "line"
    delimiter = ""

    def __init__(self, file: File, path: Path, encoding: str | None) -> None:
        self.name, self.path, self.encoding = file.name, path, encoding
        self.keys, self.outer_keys = (
            [(key, Column(constant=value or "")) for key, value in keys]
            for keys in (file.keys, file.outer_keys)
        )
        """The columns that the path holds."""
        self.share: float | None = None
        """How much of it has been read."""
        self._seen: dict[Keys, Seen] = {}
        self._is_surveyed = False

    @property
    def columns(self) -> list[tuple[str, Column]]:
        return self.members(Column())

    def members(self, column: Column) -> list[tuple[str, Column]]:
        keys = (key for key in self._keys_of(column) if isinstance(key, tuple))
        return [(key[0], Column((*column.keys, key))) for key in keys]

    def item(self, column: Column, at: int) -> Column | None:
        """The item at that place, from 0, if any row of a column has an array so long."""
        found = any(isinstance(last, int) and at <= last for last in self._keys_of(column))
        return Column((*column.keys, at)) if found else None

    def survey(self) -> None:
        if self._seen and not self._is_surveyed:
            deque(self.batches([]), 0)

    def where(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def batches(self, columns: Iterable[Column], size: int = 1 << 13) -> Iterator[Batch]:
        """Of at most so many rows."""
        columns, parents = set(columns), [keys for keys in self._seen if keys]
        outermost = {keys[0] for keys in (*parents, *(each.keys for each in columns)) if keys}
        with reading(self.name, self.encoding):
            for lines, get, faults, blank in self._read(sorted(outermost), size):
                getters: dict[Keys, Callable[[Any], Any]] = {(): get}
                for keys in parents:
                    values = getters[keys[:-1]](keys[-1])
                    getters[keys] = nested(values, self._seen[keys]).get
                picked = {each: _picked(each, getters, len(lines)) for each in columns}
                batch = Batch(lines, picked.__getitem__, faults, blank)
                yield from _cut(batch, columns, size) if len(lines) > size else [batch]
        self._is_surveyed = True

    def _keys_of(self, column: Column) -> list[Key]:
        if self.delimiter or column.constant is not None:
            return []
        if column.keys not in self._seen:
            self._seen[column.keys] = {}
            deque(islice(self.batches([]), None if self._is_surveyed else 1), 0)
        return list(self._seen[column.keys])

    def _blocks(self, errors: str = "strict") -> Iterator[str]:
        with self.path.open(encoding=self.encoding or "utf-8-sig", errors=errors) as file:
            for block in text_blocks(file):
                self.share = os.lseek(file.fileno(), 0, os.SEEK_CUR) / self.path.stat().st_size
                yield block

    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        """With at least these columns, in batches that had best be of that size."""
        raise NotImplementedError


def _cut(batch: Batch, columns: set[Column], size: int) -> Iterator[Batch]:
    for start in range(0, len(batch.lines), size):
        at = slice(start, start + size)
        faults = {row - start: why for row, why in batch.faults.items() if start <= row < at.stop}
        # Copied, as a slice takes all of its array along into a pickle.
        copies = {each: pa.concat_arrays([batch.get(each)[at]]) for each in columns}
        yield Batch(batch.lines[at], copies.__getitem__, faults, batch.blank[at])


def _picked(column: Column, getters: dict[Keys, Callable[[Any], Any]], count: int) -> Any:
    if column.constant is None:
        return getters[column.keys[:-1]](column.keys[-1])
    return take(texts([column.constant.encode()]), np.zeros(count, np.int64))
