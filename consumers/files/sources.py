"""A file as a table: its columns, and where in it each row lies.

DuckDB sees a file under a name of ours, so that it finds no pattern, address or partition in the
user's, and its columns as ``c0``, ``c1`` and so on.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import duckdb

from .listing import File
from .workspace import InputError, Workspace, first_line

Kind = Literal["cell", "text", "json", "integer", "float", "time", "duration"]


class Column(NamedTuple):
    sql: str
    kind: Kind
    """A ``cell`` is text as people type it, and ``text`` is exact. A ``duration`` may also be a
    time of day, or a list of times."""
    whole_up_to: int = 2**53
    """Up to here a ``float`` holds every whole number."""
    in_path: bool = False
    twins: tuple[tuple[str, "Column"], ...] = ()
    """Every column that goes by this one's name, if there are several. They must agree."""


class Unreadable(NamedTuple):
    """The rows that a scan could not split into columns."""

    total: int = 0
    first: tuple[tuple[int, str], ...] = ()


class Source:
    """A row's position counts from 0 among those that ``table`` gives."""

    unit = "line"
    delimiter = ""
    heading = "false"
    """Whether a row is the header again, as where files were joined end to end."""
    blank = "false"
    """SQL for whether a row holds nothing at all."""
    broken = "false"
    """SQL for whether a row is not a record."""
    hidden = ""
    """The columns that ``*`` leaves out, each with a comma."""
    table: str
    columns: list[tuple[str, Column]]

    def __init__(self, space: Workspace, files: Sequence[File], paths: Sequence[Path]) -> None:
        self.space = space
        self.files = files
        self.name, self.path = files[0].name, paths[0]
        self._names = {str(path): file.name for path, file in zip(paths, files, strict=True)}
        constants = ", ".join(map(space.constant, self._names))
        self._file = f"[{constants}]" if paths[1:] else constants
        self.keys = [
            (key, self._key([file.keys[at][1] for file in files]))
            for at, (key, _) in enumerate(files[0].keys)
        ]
        """The columns that the path holds."""
        self.outer_keys = [(key, self._key([value])) for key, value in files[0].outer_keys]

    def _key(self, values: Sequence[str | None]) -> Column:
        """Of a value for each file."""
        texts = [self.space.constant(value or "") for value in values]
        sql = f"[{', '.join(texts)}][file_index::BIGINT + 1]" if texts[1:] else texts[0]
        return Column(sql, "text", in_path=True)

    def members(self, column: Column) -> list[tuple[str, Column]]:
        """The keys that a column of objects has in any row, each as often as one row has it."""
        keys = self.space.db.execute(f"""
            SELECT key, max(times) FROM (
                SELECT unnest(map_entries(list_histogram(keys)), recursive := true)
                FROM (SELECT DISTINCT json_keys({column.sql}) AS keys FROM {self.table})
            ) AS counts(key, times) GROUP BY key ORDER BY key""")
        return [
            (key, self._member(column, key, nth))
            for key, times in keys.fetchall()
            for nth in range(times)
        ]

    def item(self, column: Column, at: int) -> Column | None:
        """The item at that place, from 0, if any row of a column has an array so long."""
        longer = f"SELECT 1 FROM {self.table} WHERE json_array_length({column.sql}) > {at}"
        return self._member(column, str(at)) if self.space.first(longer) else None

    def _member(self, column: Column, key: str, nth: int = 0) -> Column:
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        sql = f"json_extract({column.sql}, {self.space.constant(pointer)})"
        if nth:
            named = f"lambda _, place: json_keys({column.sql})[place] = {self.space.constant(key)}"
            values = f"list_filter(json_extract({column.sql}, '$.*'), {named})"
            sql = f"coalesce({values}[{nth + 1}], {sql})"
        return Column(sql, "json")

    def scan(self) -> str:
        """``table``, for a reading of every row that ``unreadable`` follows."""
        return self.table

    def unreadable(self, read: int, most: int) -> Unreadable:
        """What the last scan, which gave ``read`` rows, left out."""
        return Unreadable()

    def locate(self, positions: Collection[int]) -> dict[int, int]:
        """The line or row, as an editor would number it, of each of a few positions."""
        numbered = islice(enumerate(self._numbers()), max(positions, default=-1) + 1)
        return {position: number for position, number in numbered if position in positions}

    def where(self, number: int) -> str:
        """In words, a number that `locate` gave."""
        return f"{self.name}, {self.unit} {number}"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Gives an error of DuckDB's the user's name for the file that it is about."""
        try:
            yield
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, OSError) as error:
            words, name = first_line(error), self.name + " or a later part" * (len(self.files) > 1)
            for path in sorted(self._names, key=len, reverse=True):
                if path in words:
                    name = self._names[path]
                    words = words.replace(path, name)
            raise InputError(f"cannot read {name}: {words}") from error

    def _numbers(self) -> Iterator[int]:
        raise NotImplementedError


class JsonLines(Source):
    # With ignore_errors, a line that is not JSON comes as NULL.
    broken = "json IS NULL OR NOT starts_with(json, '{')"
    _options = "format = 'newline_delimited', ignore_errors = true"

    def __init__(self, space: Workspace, file: File, path: Path) -> None:
        super().__init__(space, [file], [path])
        self.table = f"read_json_objects({self._file}, {self._options}, hive_partitioning = false)"
        self.columns = self.members(Column("json", "json"))
        if not self.columns:
            raise InputError(
                f"{self.name} has no rows: JSON needs a whole object on each line, or one array "
                "of objects"
            )

    def _numbers(self) -> Iterator[int]:
        with self.path.open("rb") as lines:
            yield from (number for number, line in enumerate(lines, 1) if line.strip())


class JsonArray(JsonLines):
    unit = "row"
    _options = "format = 'array'"

    def __init__(self, space: Workspace, file: File, path: Path) -> None:
        # DuckDB takes an array that is cut short after a comma for a whole one.
        with path.open("rb") as array:
            array.seek(max(array.seek(0, os.SEEK_END) - (1 << 20), 0))
            if not array.read().rstrip().endswith(b"]"):
                raise InputError(f"{file.name} starts as a JSON array, but does not end with ]")
        super().__init__(space, file, path)

    def locate(self, positions: Collection[int]) -> dict[int, int]:
        return {position: position + 1 for position in positions}
