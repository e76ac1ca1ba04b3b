"""Splits a log by the hash of its ids, into parts whose ids each fit in memory."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np

from .arrays import given, hashes
from .rows import Rows
from .workspace import Workspace

BITS = 4
"""Each split takes so many bits of the hash, and makes a part for each of their values."""
MOST_SPLITS = 3
"""After this many a part is large for one id's sake, and no split would help."""
_BYTES_FOR_AN_ID = 100


def parts(
    space: Workspace, batches: Iterator[Rows], before: Callable[[Rows], None], splits: int = 0
) -> Iterator[Iterable[Rows]]:
    """The rows of each part keep their order. A log that is small enough is its only part, and
    any other is shown to ``before`` in its own order."""
    held, size = [], 0
    for rows in batches:
        held.append(rows)
        size += rows.nbytes + _BYTES_FOR_AN_ID * len(rows)
        if size > space.memory / 4:
            break
    else:
        yield held
        return
    batches = chain(_emptying(held), batches)
    if splits == MOST_SPLITS:
        yield batches
        return
    paths = [space.new_path() for _ in range(1 << BITS)]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for rows in batches:
            before(rows)
            keys = rows.codes["place"] >> BITS * splits
            if (ids := rows.texts.get("id")) is not None:
                own = (hashes(ids) >> np.uint64(64 - BITS * (splits + 1))).view(np.int64)
                keys = np.where(given(ids), own, keys)
            for part, some in rows.grouped(keys & len(paths) - 1):
                pickle.dump(some, files[part], pickle.HIGHEST_PROTOCOL)
    for number, path in enumerate(paths):
        if not splits:
            space.progress("joining by id", number / len(paths))
        yield from parts(space, unspooled(path), lambda _: None, splits + 1)


def needs_no_join(part: Iterable[Rows]) -> bool:
    """Whether every row has both a prediction and a label, and no id comes twice. Sorting the ids'
    hashes shows that far sooner than joining them would."""
    if not (part and isinstance(part, list)):
        return False
    for rows in part:
        is_whole = rows.predicts() & rows.has("y_true") & ~rows.has("retract")
        if "id" not in rows.texts or not is_whole.all():
            return False
    ordered = np.sort(np.concatenate([hashes(rows.texts["id"]) for rows in part]))
    return bool((ordered[1:] != ordered[:-1]).all())


def unspooled(path: Path) -> Iterator[Rows]:
    """The batches that were pickled into a scratch file, which then goes."""
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()


def _emptying(held: list[Rows]) -> Iterator[Rows]:
    while held:
        yield held.pop(0)
