"""CSV and its kin. DuckDB reads the rows; Python's csv finds the header and numbers the lines."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from .listing import File
from .sources import Column, Source, Unreadable
from .workspace import InputError, Workspace

DELIMITERS = ",;\t|"
HEADER_WITHIN = 100
"""Rows of titles and notes may push the header down this far."""
LONGEST_LINE = 2_000_000
NOT_UTF8 = "is not UTF-8: name its encoding, as in --encoding cp1252 or --encoding utf-16"
MOST_COLUMNS = 50_000
MOST_UNREADABLE = 100_000
"""DuckDB keeps each such line in memory."""

_SAMPLE, _STRIDE = 1 << 12, 1 << 20
_TOO_MANY = "has too many lines that do not fit its header"
_RUNAWAY = "a quote is out of place, or the row is over 2 MB"


class Delimited(Source):
    """Every cell is read as text, so no sample of the rows decides what the others may hold."""

    def __init__(self, space: Workspace, file: File, path: Path, wanted: Callable[[str], bool]):
        super().__init__(space, [file], [path])
        self._escape = '"'
        self._rejected: set[int] = set()
        self._scans = self._overlong = 0
        self.delimiter, self._header, names = self._find_header(wanted)
        cells = [f"c{at}" for at in range(len(names))]
        self.columns = [(n, Column(c, "cell")) for n, c in zip(names, cells, strict=True)]
        dialect = f"{self._file}, delim = '{self.delimiter}', comment = '', header = false"
        dialect += f", skip = {self._header}, hive_partitioning = false"
        # The sniffer gives up on some files with bad rows, which the scan then reports.
        with suppress(duckdb.InvalidInputException):
            sniffed = space.first(f"SELECT Escape FROM sniff_csv({dialect}, quote = '\"')")
            self._escape = "\\" if sniffed == ("\\",) else '"'
        self._refuse_misfits()
        self.blank = f"trim(concat({', '.join(cells)})) = ''"
        titles = {
            c: space.constant(n.strip()) for c, n in zip(cells, names, strict=True) if n.strip()
        }
        # Trimming is slow, so a quicker test turns nearly every row away first.
        quick = " AND ".join(
            f"contains({cell}, {title})" for cell, title in list(titles.items())[:1]
        )
        same = " AND ".join(
            f"trim({cell}, ' \ufeff\"') = {title}" for cell, title in titles.items()
        )
        self.heading = f"CASE WHEN {quick} THEN {same} END" if titles else "false"
        types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
        self._call = (
            f"read_csv({dialect}, auto_detect = false, columns = {{{types}}}, quote = '\"', "
            f"escape = '{self._escape}', max_line_size = {LONGEST_LINE}, "
            f"buffer_size = {2 * LONGEST_LINE}"
        )
        self.table = f"{self._call}, ignore_errors = true)"

    def _find_header(self, wanted: Callable[[str], bool]) -> tuple[str, int, list[str]]:
        """The row that names the most wanted columns, or failing that the widest.

        DuckDB's sniffer takes a title for the header whenever the file also has a bad row.
        """
        best: tuple[int, int] = (0, 0)
        for delimiter in DELIMITERS:
            for number, (_, cells) in enumerate(islice(self._records(delimiter), HEADER_WITHIN), 1):
                if len(cells) > MOST_COLUMNS:
                    raise InputError(f"{self.name} has a row of over {MOST_COLUMNS:,} cells")
                named = sum(map(wanted, cells))
                if (rank := (named, 0 if named else sum(map(bool, cells)))) > best:
                    best, header = rank, (delimiter, number, cells)
        if best == (0, 0):
            why = f", line {self._overlong}: {_RUNAWAY}" if self._overlong else " is empty"
            raise InputError(self.name + why)
        if any("\0" in cell for cell in header[2]):
            raise InputError(f"{self.name} is not CSV, JSON or Parquet, or {NOT_UTF8}")
        self._overlong = 0
        return header

    def _refuse_misfits(self) -> None:
        """DuckDB keeps every line that does not fit until the end, whatever its limit on them.
        Samples tell whether there may be too many, and only then are they counted."""
        likely = 0
        with self.path.open("rb") as file:
            for offset in range(_STRIDE, self.path.stat().st_size, _STRIDE):
                file.seek(offset)
                lines = file.read(_SAMPLE).decode(errors="replace").replace("\r", "").split("\n")
                likely += sum(map(self._misfits, self._split(lines[1:-1], self.delimiter)))
        if likely * _STRIDE // _SAMPLE < MOST_UNREADABLE:
            return
        rows = islice(self._records(self.delimiter), self._header, None)
        misfits = ((line, len(cells)) for line, cells in rows if self._misfits(cells))
        found = list(islice(misfits, MOST_UNREADABLE))
        if len(found) == MOST_UNREADABLE:
            line, cells = found[0]
            raise InputError(f"{self.name} {_TOO_MANY}; line {line}: {self._count(cells)}")
        if self._overlong:
            raise InputError(f"{self.name}, line {self._overlong}: {_RUNAWAY}")

    def _misfits(self, cells: list[str]) -> bool:
        return 0 < len(cells) < len(self.columns) or any(cells[len(self.columns) :])

    def _count(self, cells: int) -> str:
        return f"it has {cells} cell{'s' * (cells != 1)}, and the header {len(self.columns)}"

    def _split(self, lines: Iterable[str], delimiter: str) -> Any:
        escape = None if self._escape == '"' else self._escape
        return csv.reader(lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True)

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Each record with its first line. DuckDB numbers records, and editors lines."""
        csv.field_size_limit(LONGEST_LINE)
        line, size = 1, 0

        def lines() -> Iterator[str]:
            nonlocal size
            for text in file:
                # The csv module limits a cell, and not a row of many.
                if (size := size + len(text)) > 2 * LONGEST_LINE:
                    raise csv.Error
                yield text

        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = self._split(lines(), delimiter)
            try:
                for cells in rows:
                    yield line, cells
                    line, size = rows.line_num + 1, 0
            except csv.Error:
                self._overlong = line

    def scan(self) -> str:
        self._scans += 1
        self._rejects = f"rejects_{self.path.name}_{self._scans}"
        tables = f"rejects_table = '{self._rejects}', rejects_scan = '{self._rejects}_scan'"
        return f"{self._call}, store_rejects = true, rejects_limit = {MOST_UNREADABLE}, {tables})"

    def unreadable(self, read: int, most: int) -> Unreadable:
        rejects = self.space.db.execute(
            f"""SELECT line, min(error_type::VARCHAR), max(csv_line), count(*)
                FROM {self._rejects} GROUP BY line ORDER BY line"""
        ).fetchall()
        self._rejected = {record for record, *_ in rejects}
        bad = {at: kind for at, kind, text, _ in rejects if text.strip().strip(self.delimiter)}
        if "INVALID ENCODING" in bad.values():
            raise InputError(f"{self.name} {NOT_UTF8}")
        # A stray quote takes the rows after it along, so that none can say how many were lost.
        runaways = [at for at, _, text, _ in rejects if "\n" in text.strip()]
        first = self._causes(runaways[:1] or list(bad)[:most], bad)
        example = "; line {}: {}".format(*first[0]) if first else ""
        if runaways:
            raise InputError(f"{self.name} has a bad row that runs over several lines{example}")
        if sum(errors for *_, errors in rejects) >= MOST_UNREADABLE:
            raise InputError(f"{self.name} {_TOO_MANY}{example}")
        self._account_for(read)
        return Unreadable(len(bad), first)

    def _causes(self, records: list[int], kinds: dict[int, str]) -> tuple[tuple[int, str], ...]:
        walked = islice(enumerate(self._records(self.delimiter), 1), max(records, default=0))
        found = {at: (line, len(cells)) for at, (line, cells) in walked if at in records}
        causes = []
        for record in records:
            line, cells = found.get(record, (record, 0))
            ran_away = "COLUMNS" not in kinds[record] or record not in found
            causes.append((line, _RUNAWAY if ran_away else self._count(cells)))
        return tuple(causes)

    def _account_for(self, read: int) -> None:
        """DuckDB passes over a row that is longer than its buffer without a word."""
        lines, last = 0, b""
        with self.path.open("rb") as file:
            while block := file.read(1 << 20):
                lines, last = lines + block.count(b"\n"), block
        lines += 1 - last[len(last.rstrip(b"\r\n")) :].count(b"\n")
        if lines == self._header + read + len(self._rejected):
            return
        if (rows := sum(1 for _ in self._numbers())) != read or self._overlong:
            where = (
                f"line {self._overlong}" if self._overlong else f"{read:,} of {rows:,} rows read"
            )
            raise InputError(f"{self.name}, {where}: {_RUNAWAY}")

    def _numbers(self) -> Iterator[int]:
        for record, (line, cells) in enumerate(self._records(self.delimiter), 1):
            # Where there is one column, DuckDB takes an empty line for an empty cell.
            is_row = cells or len(self.columns) == 1
            if record > self._header and is_row and record not in self._rejected:
                yield line
