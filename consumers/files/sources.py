"""One file as a table: its columns, and where in it each row lies.

DuckDB sees a file under a name of ours, so that it finds no pattern, address or partition in the
user's, and its columns as ``c0``, ``c1`` and so on.
"""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from .workspace import InputError, Workspace

Kind = Literal["cell", "text", "json", "integer", "float", "time"]


class Column(NamedTuple):
    sql: str
    kind: Kind
    """A ``cell`` is text as people type it, and ``text`` is exact."""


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
    table: str
    columns: list[tuple[str, Column]]

    def __init__(self, space: Workspace, name: str, path: Path) -> None:
        self.space = space
        self.name = name
        self.path = path
        self._file = space.constant(str(path))

    def member(self, column: Column, key: str) -> Column:
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        return Column(f"json_extract({column.sql}, {self.space.constant(pointer)})", "json")

    def members(self, column: Column) -> list[tuple[str, Column]]:
        """The keys that a column of objects has in any row."""
        keys = self.space.db.execute(
            f"SELECT DISTINCT unnest(json_keys({column.sql})) AS key FROM {self.table} ORDER BY key"
        )
        return [(key, self.member(column, key)) for (key,) in keys.fetchall()]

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

    def _numbers(self) -> Iterator[int]:
        raise NotImplementedError


class Parquet(Source):
    unit = "row"

    def __init__(self, space: Workspace, name: str, path: Path) -> None:
        super().__init__(space, name, path)
        table = f"read_parquet({self._file}, hive_partitioning = false)"
        described = space.db.execute(f"DESCRIBE FROM {table}").fetchall()
        self.columns = [(row[0], _typed(f"c{at}", row[1])) for at, row in enumerate(described)]
        self.table = f"{table} AS file({', '.join(f'c{at}' for at in range(len(described)))})"

    def locate(self, positions: Collection[int]) -> dict[int, int]:
        return {position: position + 1 for position in positions}


def _typed(sql: str, declared: str) -> Column:
    if declared.startswith(("STRUCT", "MAP", "JSON", "VARIANT")) or declared.endswith("]"):
        return Column(f"to_json({sql})", "json")
    if declared.startswith(("TIMESTAMP", "DATE")):
        return Column(sql, "time")
    if declared.endswith(("INT", "INTEGER")) or declared.endswith(",0)"):
        return Column(sql, "integer")
    if declared.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return Column(f"{sql}::DOUBLE", "float")
    return Column(f"{sql}::VARCHAR", "text")


class JsonLines(Source):
    # With ignore_errors, a line that is not JSON comes as NULL.
    broken = "json IS NULL OR NOT starts_with(json, '{')"

    def __init__(self, space: Workspace, name: str, path: Path) -> None:
        super().__init__(space, name, path)
        self.table = (
            f"read_ndjson_objects({self._file}, ignore_errors = true, hive_partitioning = false)"
        )
        self.columns = self.members(Column("json", "json"))
        if not self.columns:
            raise InputError(f"{name} is not JSON Lines, which has one whole object on each line")

    def _numbers(self) -> Iterator[int]:
        with self.path.open("rb") as lines:
            yield from (number for number, line in enumerate(lines, 1) if line.strip())
