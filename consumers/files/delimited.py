"""CSV and its kin. Every cell is text, so no sample of the rows decides what others may hold.

Arrow splits a block in which each line is a whole row. Any other is left to Python's csv, which is
several times as slow, and can say what is wrong and where.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from .arrays import TEXT, count, given, matches, only, sizes, texts
from .listing import File
from .sources import Batch, Column, Source
from .unpacking import NOT_UTF8, Unfit
from .workspace import InputError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 100
"""Rows of titles and notes may push the header down this far."""
LONGEST_LINE = 2_000_000
MOST_COLUMNS = 50_000
MOST_UNREADABLE = 100_000

_PADDING = " \t\u00a0\u202f\ufeff"
_RUNAWAY = "a quote is out of place, or the row is over 2 MB"
_Record = tuple[int, list[str], list[str]]
"""Its first line's number, its cells and its lines."""


class Delimited(Source):
    def __init__(
        self, file: File, path: Path, encoding: str | None, wanted: Callable[[str], bool]
    ) -> None:
        super().__init__(file, path, encoding)
        self.delimiter, self._header_lines, self._names = self._find_header(wanted)
        self._titles = {at: x for at, name in enumerate(self._names) if (x := name.strip(_PADDING))}
        cell = rf' *+(?:"(?:[^"]++|"")*+" *|(?!")[^{self.delimiter}\n]*+)'
        self._quoting = re.compile(rf"{cell}(?:[{self.delimiter}]{cell})*+\n")
        """Of a record whose quotes all end, and with their cells. The csv module takes any."""

    @property
    def columns(self) -> list[tuple[str, Column]]:
        return [(name, Column((at,))) for at, name in enumerate(self._names)]

    def _find_header(self, wanted: Callable[[str], bool]) -> tuple[str, int, list[str]]:
        """The row that names the most wanted columns, or failing that the widest."""
        best, fault = (0, 0), InputError(f"{self.name} is empty")
        first = next(self._blocks(), "")
        for delimiter in DELIMITERS:
            try:
                records = islice(self._records(first, iter(()), delimiter, 1), HEADER_WITHIN)
                for line, cells, lines in records:
                    if len(cells) > MOST_COLUMNS:
                        raise Unfit(f"has a row of over {MOST_COLUMNS:,} cells")
                    named = sum(map(wanted, cells))
                    if (rank := (named, 0 if named else sum(map(bool, cells)))) > best:
                        best, header = rank, (delimiter, line + len(lines) - 1, cells)
            except InputError as error:
                fault = error
        if best == (0, 0):
            raise fault
        if any("\0" in cell for cell in header[2]):
            raise Unfit(f"is not CSV, JSON or Parquet, or {NOT_UTF8}")
        return header

    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        keys = keys or [min(self._titles, default=0)]
        line, blocks = self._header_lines + 1, self._body()
        misfits: list[str] = []
        for block in blocks:
            if batch := self._regular(block, keys, line):
                line += len(batch.lines)
            else:
                records = self._records(block, blocks, self.delimiter, line)
                batch, line = self._irregular(records, keys, misfits)
            yield batch

    def _body(self) -> Iterator[str]:
        """The blocks below the header. A quote within a cell is doubled, also in a file that shows
        that it writes a backslash before one, as Spark does."""
        blocks, has_backslashes = self._blocks(), False
        for block in filter(
            None, chain([next(blocks).split("\n", self._header_lines)[-1]], blocks)
        ):
            if '"' in block and '\\"' in block:
                doubled = "\\\\".join(part.replace('\\"', '""') for part in block.split("\\\\"))
                has_backslashes |= self._is_well_quoted(doubled) > self._is_well_quoted(block)
                block = doubled if has_backslashes else block
            yield block

    def _is_well_quoted(self, block: str) -> bool:
        """Whether quotes only enclose whole cells, of which the last may be cut short."""
        opened, ends = '"([^"]|"")*', f"{self.delimiter}\n"
        return bool(
            matches(texts([block.encode()]), f'(({opened}"|[^"{ends}]*)[{ends}])*({opened})?')
        )

    def _regular(self, block: str, keys: list[int], line: int) -> Batch | None:
        data, is_quoted = block.encode(), '"' in block
        if is_quoted and (count(data, b'"') % 2 or not self._is_well_quoted(block)):
            return None
        names, types = list(map(str, range(len(self._names)))), {str(key): TEXT for key in keys}
        try:
            # It fails on a line that is twice as long as its own blocks.
            table = read_csv(
                pa.py_buffer(data),
                ReadOptions(use_threads=False, block_size=LONGEST_LINE // 2, column_names=names),
                ParseOptions(delimiter=self.delimiter, newlines_in_values=is_quoted),
                ConvertOptions(check_utf8=False, column_types=types, include_columns=list(types)),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != count(data, b"\n"):
            return None
        padding = "".join(filter(block.__contains__, _PADDING))
        cells = (_trimmed(each.combine_chunks(), padding) for each in table.columns)
        columns = dict(zip(keys, cells, strict=True))
        first = columns[keys[0]]
        may_be_blank = first.null_count and not np.any([*map(given, columns.values())], 0).all()
        titles = texts([title.encode() for title in self._titles.values()])
        if may_be_blank or pc.any(pc.is_in(first, titles)).as_py():
            return None
        return Batch(np.arange(len(table)) + line, columns.get, {}, np.zeros(len(table), bool))

    def _irregular(
        self, records: Iterator[_Record], keys: list[int], misfits: list[str]
    ) -> tuple[Batch, int]:
        """Also gives the number of the next line, and adds to the file's ``misfits``."""
        width, numbers, blank, faults = len(self._names), list[int](), [], {}
        picked: list[str] = []
        for line, cells, lines in records:
            after, is_blank, why = line + len(lines), not "".join(cells).strip(_PADDING), ""
            if '"' in lines[0] and not self._quoting.fullmatch("".join(lines)):
                why = _RUNAWAY
            elif len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
                why = f"it has {len(cells)} cell{'s' * (len(cells) != 1)}, and the header {width}"
            # A stray quote takes the rows after it along, so that none can say how many were lost.
            if why and len(lines) > 1:
                raise Unfit(f"has a bad row that runs over several lines; line {line}: {why}")
            # Where there is one column, an empty line is an empty cell.
            if (is_blank and width > 1) if why else self._is_header(cells):
                continue
            if why and not is_blank:
                faults[len(numbers)] = why
                misfits.append(f"line {line}: {why}")
                if len(misfits) == MOST_UNREADABLE:
                    raise Unfit(f"has too many lines that do not fit its header; {misfits[0]}")
            numbers.append(line)
            blank.append(is_blank)
            picked += [""] * len(keys) if why else map(cells.__getitem__, keys)
        encoded = list(map(str.encode, picked))
        columns = {key: _trimmed(texts(encoded[at :: len(keys)])) for at, key in enumerate(keys)}
        return Batch(np.array(numbers, int), columns.get, faults, np.array(blank, bool)), after

    def _is_header(self, cells: list[str]) -> bool:
        """It comes again where files were joined end to end."""
        found = (cells[at].strip(_PADDING + '"') for at in self._titles)
        if (first := next(found, None)) not in self._titles.values():
            return False
        again, titles = [first, *found], list(self._titles.values())
        if again != titles and Counter(again) == Counter(titles):
            raise Unfit("has its header again in another order: give the parts as separate files")
        return again == titles

    def _records(
        self, first: str, later: Iterator[str], delimiter: str, line: int
    ) -> Iterator[_Record]:
        """Those of a block, and of the ``later`` ones until one ends where a record does."""
        csv.field_size_limit(LONGEST_LINE)
        held: list[str] = []

        def lines() -> Iterator[str]:
            size = 0
            for block in chain([first], later):
                for found in re.finditer(".*\n", block):
                    # The csv module limits a cell, and not a row of many.
                    if (size := size * bool(held) + len(found[0])) > LONGEST_LINE:
                        raise csv.Error
                    held.append(found[0])
                    yield held[-1]
                if not held:
                    return

        try:
            for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
                yield line, cells, held
                line += len(held)
                held.clear()
        except csv.Error:
            raise InputError(f"{self.where(line)}: {_RUNAWAY}") from None


def _trimmed(cells: Any, padding: str = _PADDING) -> Any:
    cells = pc.utf8_trim(cells, padding) if padding else cells
    return only(cells, sizes(cells) > 0)
