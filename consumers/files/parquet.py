"""Parquet, whose columns have types of their own."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.values import shown

from .listing import File
from .nesting import numbered, plain
from .sources import Batch, Column, Source
from .unpacking import Unfit
from .workspace import Workspace

_MOST_BYTES = 64 << 20
_VARIANT = "metadata: binary not null, value: binary"
"""How Arrow shows the parts of a VARIANT, which it cannot put together."""


class Parquet(Source):
    unit = "row"

    def __init__(self, space: Workspace, file: File, path: Path) -> None:
        super().__init__(file, path, None)
        # Arrow will not open a file that has integers of 128 bits, as polars writes them.
        with suppress(pa.ArrowNotImplementedError), self._open() as opened:
            self._schema = opened.schema_arrow
            if not any(_VARIANT in str(kind) for kind in self._schema.types):
                return
        self.path = _in_plain_types(space, path)
        with self._open() as opened:
            self._schema = opened.schema_arrow

    @property
    def columns(self) -> list[tuple[str, Column]]:
        return [(key[0], Column((key,))) for key in numbered(self._schema.names)]

    def _open(self) -> Any:
        from pyarrow.parquet import ParquetFile

        # Otherwise it reads a whole row group at once, and keeps those that it has read.
        streaming = {"buffer_size": 1 << 18, "pre_buffer": False}
        return ParquetFile(self.path, coerce_int96_timestamp_unit="us", **streaming)

    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        with self._open() as file:
            done, total = 0, file.metadata.num_rows
            names = list(dict.fromkeys(name for name, _ in keys))
            for field in self._schema:
                if field.name in names and _is_period(field):
                    raise Unfit(
                        f"has pandas periods in {shown(field.name)}, which are stored as bare "
                        "counts: convert them with .dt.to_timestamp()"
                    )
            # One without rows still shows what its columns hold.
            for batch in self._batches(file, names, size) if total else [file.read(names)]:
                lines = np.arange(done, done := done + len(batch)) + 1
                self.share = done / (total or 1)
                yield Batch(lines, partial(_column, batch), {}, np.zeros(len(lines), bool))

    def _batches(self, file: Any, names: list[str], size: int) -> Any:
        """A struct is read whole, and may hold long texts beside the member that is wanted."""
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        width = max(each.total_byte_size / each.num_rows for each in groups if each.num_rows)
        rows = min(size, 1 + int(_MOST_BYTES / (width or 1)))
        return file.iter_batches(rows, columns=names, use_threads=False)


def _in_plain_types(space: Workspace, path: Path) -> Path:
    """A copy that Arrow can read, with JSON for each VARIANT."""
    table = "read_parquet($path, hive_partitioning = false)"
    described = space.db.execute(f"DESCRIBE FROM {table}", {"path": str(path)}).fetchall()
    columns = [
        'to_json(#{}) AS "{}"'.format(at, name.replace('"', '""'))
        if "VARIANT" in kind
        else f"#{at}"
        for at, (name, kind, *_) in enumerate(described, 1)
    ]
    copy = space.new_path()
    space.db.execute("SET preserve_insertion_order = true")
    space.db.execute(
        f"COPY (SELECT {', '.join(columns)} FROM {table}) TO $copy (FORMAT parquet)",
        {"path": str(path), "copy": str(copy)},
    )
    space.db.execute("SET preserve_insertion_order = false")
    return copy


def _is_period(field: Any) -> bool:
    """Arrow knows the type only once pandas has been imported."""
    stored = (field.metadata or {}).get(b"ARROW:extension:name")
    return stored == b"pandas.period" or "pandas.period" in str(field.type)


def _column(batch: Any, key: tuple[str, int]) -> Any:
    column = batch.column(batch.schema.get_all_field_indices(key[0])[key[1]])
    return plain(column if len(batch) else column.combine_chunks())
