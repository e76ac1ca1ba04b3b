"""Copies a state folder, whether or not a service is writing it."""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec import Raw

from . import checkpoints, database, history, journal
from .database import Damage, StateError


def back_up(folder: Path, target: Path) -> None:
    """Fill a new or empty folder, and check the copy. Or raise ``StateError`` and leave no file."""
    if not os.path.lexists(folder / checkpoints.FILE):
        raise StateError(f"there is no state in {folder}: give the service's folder as --state")
    try:
        target.mkdir(0o700, parents=True, exist_ok=True)
        if set(os.listdir(target)) - {"lost+found"}:
            raise StateError(f"{target} is not empty: give a new folder")
        with ExitStack() as undo:
            # Each is at least as new as the one before, so no entry falls between two of them.
            for name in (journal.MARK, journal.FILE, checkpoints.FILE, history.FILE):
                if (folder / name).exists():
                    (target / name).touch(0o600, exist_ok=False)
                    undo.callback((target / name).unlink)
                    _copy(folder / name, target / name)
            _check(target)
            _sync(target)
            undo.pop_all()
    except (Damage, OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StateError(f"cannot back up {folder} to {target}: {cause}") from None


def _copy(source: Path, target: Path) -> None:
    if source.name == journal.MARK:
        target.write_bytes(source.read_bytes())
    elif not source.stat().st_size:  # SQLite would take it for new, and delete its log.
        raise Damage(f"{source.name} is empty")
    else:
        with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(target),))
    _sync(target)


def _check(folder: Path) -> None:
    """Read every checksum, but build no monitor: the service may need the memory."""
    with closing(database.open_to_read(folder / checkpoints.FILE)) as connection:
        head, streams = checkpoints.read(connection)
        for parts in streams.values():
            for _ in parts.values():
                pass
    for _ in journal.read(folder, head.summary.get("serial", 0), Raw):
        pass


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
