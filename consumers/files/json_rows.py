"""JSON Lines, and an array of objects.

Arrow reads a block whose rows all have one shape, and ``nesting`` takes any other apart.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.json import ParseOptions, read_json

from .arrays import array, count
from .nesting import DECODER, nested, of_json
from .sources import Batch, Source
from .unpacking import BLOCK, LONGEST_ROW, TOO_LONG, Unfit

_BROKEN = "it is not a JSON object in UTF-8"
_FIRST, _NEXT = re.compile(r"[\s\ufeff]*\[\s*"), re.compile(r"\s*,\s*")
_ENDED = re.compile(r"\s*[,\]]")
_SAMPLE = re.compile(rb"(?:(?:[^[{\n]*+[\[{]){1,50}+[^[{\n]*+\n){0,200}")
"""The first lines, unless they may nest so deeply that Arrow would overflow its stack."""
_MISTAKEN = re.compile(rb'(?<=")\d{4}-|\d{19,}')
"""Arrow would take such text for a time, and such an integer for a float."""


class JsonLines(Source):
    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        done = 0
        for block in self._lines():
            lines, seen = np.arange(done, done := done + count(block, b"\n")) + 1, self._seen[()]
            if (alike := _of_one_shape(block, len(lines))) is not None:
                parts = nested(alike, seen)
            elif (parts := of_json(block, seen)).others:
                rows = block.splitlines(keepends=True)
                if not all(kept := [not row.isspace() for row in rows]):
                    parts, lines = of_json(b"".join(compress(rows, kept)), seen), lines[kept]
            faults = dict.fromkeys(parts.others, _BROKEN)
            yield Batch(lines, parts.get, faults, np.zeros(len(lines), bool))

    def _lines(self) -> Iterator[bytes]:
        """Bytes that are not UTF-8 are kept, to spoil only their own row."""
        for block in self._blocks("strict" if self.encoding else "surrogateescape"):
            yield block.replace("\n\ufeff", "\n").encode(errors="surrogateescape")


class JsonArray(JsonLines):
    unit = "row"

    def _lines(self) -> Iterator[bytes]:
        held, before, done = "", _FIRST, 0
        with self.path.open(encoding=self.encoding or "utf-8-sig") as file:
            for block in iter(partial(file.read, BLOCK), ""):
                held, at, rows = held + block, 0, []
                # An item that the block cuts short is tried again with the next.
                with suppress(ValueError):
                    while start := before.match(held, at):
                        if not _ENDED.match(held, end := DECODER.raw_decode(held, start.end())[1]):
                            break
                        rows.append(held[start.end() : end].replace("\n", " ") + "\n")
                        before, at = _NEXT, end
                held, done = held[at:], done + len(rows)
                if len(held) > LONGEST_ROW:
                    raise Unfit(f"{TOO_LONG}, or is not JSON after row {done:,}")
                yield "".join(rows).encode()
        if not held.rstrip().endswith("]"):
            raise Unfit("starts as a JSON array, but does not end with ]")
        if "".join(held.split()) != ("]" if done else "[]"):
            raise ValueError(f"it is not one JSON array after row {done:,}")


def _of_one_shape(block: bytes, rows: int) -> Any:
    """As structs, if each line is an object with only the members and types of the first few."""
    # Older versions of Arrow crash on a line that is null.
    if block.startswith(b"{") + block.count(b"\n{") != rows:
        return None
    with suppress(pa.ArrowException, UnicodeError):
        sample = _MISTAKEN.sub(b"0", next(_SAMPLE.finditer(block))[0])
        schema = read_json(pa.py_buffer(sample)).schema
        if not block.isascii():
            block.decode()  # Arrow does not check the UTF-8.
        if rows * str(pa.struct(schema)).count(":") > len(block):
            return None  # Room for each member in every row would take too much memory.
        strict = ParseOptions(schema, unexpected_field_behavior="error")
        if len(table := read_json(pa.py_buffer(block), parse_options=strict)) == rows and schema:
            structs = table.to_struct_array().combine_chunks()
            return None if _may_be_rounded(structs) else structs
    return None


def _may_be_rounded(column: Any) -> bool:
    """Arrow reads a column's integers as floats if it has any float."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(column.flatten())
    return pa.types.is_floating(column.type) and bool((abs(array(column, 0)) >= 2**53).any())
