"""Parquet, whose columns have types of their own."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from .nesting import numbered, plain
from .sources import Batch, Column, Source

_MOST_BYTES = 64 << 20


class Parquet(Source):
    unit = "row"

    @cached_property
    def columns(self) -> list[tuple[str, Column]]:
        with self._open() as file:
            return [(key[0], Column((key,))) for key in numbered(file.schema_arrow.names)]

    def _open(self) -> Any:
        from pyarrow.parquet import ParquetFile

        # Otherwise it reads a whole row group at once, and keeps those that it has read.
        streaming = {"buffer_size": 1 << 18, "pre_buffer": False}
        return ParquetFile(self.path, coerce_int96_timestamp_unit="us", **streaming)

    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        with self._open() as file:
            done, total = 0, file.metadata.num_rows
            names = list(dict.fromkeys(name for name, _ in keys))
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


def _column(batch: Any, key: tuple[str, int]) -> Any:
    column = batch.column(batch.schema.get_all_field_indices(key[0])[key[1]])
    return plain(column if len(batch) else column.combine_chunks())
