"""JSON Lines, and an array of objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from .arrays import count
from .nesting import DECODER, of_json
from .sources import Batch, Source
from .unpacking import BLOCK, LONGEST_ROW, TOO_LONG, Unfit

_BROKEN = "it is not a JSON object in UTF-8"
_FIRST, _NEXT = re.compile(r"[\s\ufeff]*\[\s*"), re.compile(r"\s*,\s*")
_ENDED = re.compile(r"\s*[,\]]")


class JsonLines(Source):
    def _read(self, keys: list[Any], size: int) -> Iterator[Batch]:
        done = 0
        for block in self._lines():
            lines = np.arange(done, done := done + count(block, b"\n")) + 1
            if (parts := of_json(block, self._seen[()])).others:
                rows = block.splitlines(keepends=True)
                if not all(kept := [not row.isspace() for row in rows]):
                    parts = of_json(b"".join(compress(rows, kept)), self._seen[()])
                    lines = lines[kept]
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
