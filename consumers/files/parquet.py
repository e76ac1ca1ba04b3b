"""Parquet. DuckDB reads the rows. Arrow reads the schema, since DuckDB renames a repeated column,
and shows a duration as an integer and a half float as a single one."""

import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from .listing import File
from .sources import Column, Source
from .workspace import Workspace

_WHOLE_UP_TO = {pa.float16(): 2**11, pa.float32(): 2**24}


class Part(NamedTuple):
    file: File
    path: Path
    rows: int
    schema: Any

    @classmethod
    def of(cls, file: File, path: Path) -> Self:
        with pq.ParquetFile(path) as parquet:
            return cls(file, path, parquet.metadata.num_rows, parquet.schema_arrow)

    @property
    def layout(self) -> object:
        """Parts with the same can be read as one. DuckDB casts any other to the first's types."""
        # A column of that name hides DuckDB's own, which tells the parts apart.
        alone = "file_index" in map(str.lower, self.schema.names)
        return self.schema, [key for key, _ in self.file.keys], self.file.outer_keys, alone and self


class Parquet(Source):
    """One file, or several of one layout."""

    unit = "row"

    def __init__(self, space: Workspace, parts: Sequence[Part]) -> None:
        super().__init__(space, [part.file for part in parts], [part.path for part in parts])
        self._starts = [0, *accumulate(part.rows for part in parts)]
        self.hidden = "file_index," if parts[1:] else ""
        self._structs: dict[str, list[tuple[str, Column]]] = {}
        table = f"read_parquet({self._file}, hive_partitioning = false)"
        types = space.db.sql(f"FROM {table}").types
        self.columns = [
            (field.name, self._typed(f"c{at}", declared, field.type))
            for at, (declared, field) in enumerate(zip(types, parts[0].schema, strict=True))
        ]
        self.table = f"{table} AS file({', '.join(f'c{at}' for at in range(len(types)))})"

    def members(self, column: Column) -> list[tuple[str, Column]]:
        return self._structs.get(column.sql) or super().members(column)

    def locate(self, positions: Collection[int]) -> dict[int, int]:
        return {position: position + 1 for position in positions}

    def where(self, number: int) -> str:
        at = bisect_left(self._starts, number) - 1
        return f"{self.files[at].name}, row {number - self._starts[at]}"

    def _typed(self, sql: str, declared: Any, arrow: Any) -> Column:
        name = str(declared)
        if declared.id == "struct" and pa.types.is_struct(arrow):
            return self._struct(sql, declared, arrow)
        if name.startswith(("TIMESTAMP", "DATE")) and not name.endswith("]"):
            return Column(sql, "time")
        item = arrow
        while hasattr(item, "value_type"):
            item = item.value_type
        if pa.types.is_temporal(item) or re.match("TIME|INTERVAL", name):
            return Column(sql, "duration")
        if name.startswith(("STRUCT", "MAP", "JSON", "VARIANT")) or name.endswith("]"):
            return Column(f"to_json({sql})", "json")
        if name.endswith(("INT", "INTEGER", ",0)")):
            return Column(sql, "integer")
        if name.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
            return Column(f"{sql}::DOUBLE", "float", _WHOLE_UP_TO.get(item, 2**53))
        return Column(f"{sql}::VARCHAR", "text")

    def _struct(self, sql: str, declared: Any, arrow: Any) -> Column:
        """As JSON under the file's own keys, while each member keeps its type."""
        pairs, members = [], []
        for at, ((_, child), field) in enumerate(zip(declared.children, arrow, strict=True), 1):
            member = f"struct_extract_at({sql}, {at})"
            pairs.append(f"{self.space.constant(field.name)}, {member}")
            members.append((field.name, self._typed(member, child, field.type)))
        json = f"CASE WHEN {sql} IS NOT NULL THEN json_object({', '.join(pairs)}) END"
        self._structs[json] = members
        return Column(json, "json")
