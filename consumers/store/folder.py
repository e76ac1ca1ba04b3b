"""The state folder: who holds it, how it is first made, and how it is upgraded."""

import fcntl
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streameval.monitor import Parts

from . import checkpoints, database, journal
from .checkpoints import Changes, Checkpoints, Head
from .database import StateError, is_damage

logger = logging.getLogger(__name__)

DEFAULT_FOLDER = "./streameval-state"

_UNFINISHED = f"new-{checkpoints.FILE}"
"""Made first and renamed last, so a folder that is half made is not taken for a damaged one."""
_DAMAGED = "damaged state: "
"""How the engine begins an error over bytes that it cannot load."""


class Folder:
    """Holds the folder against every other service and command, until closed or killed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.using():
            with suppress(FileExistsError):
                path.mkdir(0o700, parents=True)
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._descriptor)
                raise StateError(
                    f"the state in {path} is in use by a running streameval: stop that one first,"
                    " or give another --state"
                ) from None

    def close(self) -> None:
        # Closing alone would leave the lock with any child that was forked meanwhile.
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)

    @contextmanager
    def using(self) -> Iterator[None]:
        """Turn a failure of the system or of SQLite into ``StateError``."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            if getattr(error, "sqlite_errorname", None) == "SQLITE_IOERR_SHMSIZE":
                cause = "the disk is full"
            raise StateError(f"cannot use the state in {self.path}: {cause}") from None

    @contextmanager
    def reading(self) -> Iterator[tuple[Head, dict[str, Parts]]]:
        """The checkpoint, to be used within the block. Whatever fails there is a ``StateError``."""
        with self.using():
            try:
                with closing(database.open_to_read(self.path / checkpoints.FILE)) as connection:
                    yield checkpoints.read(connection)
            except Exception as error:
                if is_damage(error) or str(error).startswith(_DAMAGED):
                    raise StateError(
                        f"the state in {self.path} is damaged, and left untouched:"
                        f" {str(error).removeprefix(_DAMAGED)}; restore a backup, or move it away"
                    ) from None
                if isinstance(error, OSError | sqlite3.Error | StateError):
                    raise
                raise StateError(
                    f"cannot load the state in {self.path}, left untouched: {error}"
                ) from error

    def prepare(self) -> None:
        """Make the files, if the folder is new."""
        if self.is_new():
            (self.path / journal.MARK).unlink(missing_ok=True)
            database.create(self.path / _UNFINISHED, checkpoints.SCHEMA)
            database.create(self.path / journal.FILE, journal.SCHEMA)
            (self.path / _UNFINISHED).rename(self.path / checkpoints.FILE)
            os.fsync(self._descriptor)

    def upgrade(self, stored: Checkpoints, whole: Callable[[], Changes]) -> None:
        """Bring the files of an older format to this one, once the state has been recovered.

        A whole new checkpoint comes first, and replaces the old one in a single commit. Only
        then is the old journal emptied, so a crash leaves one or the other to carry on from.
        """
        with closing(database.open_to_write(self.path / journal.FILE)) as entries:
            if not database.is_current(entries):
                logger.info("upgrading the state in %s to format %d", self.path, database.FORMAT)
                stored.write(whole())
                with database.transaction(entries) as execute:
                    execute("DELETE FROM journal")

    def is_new(self) -> bool:
        names = os.listdir(self.path)
        if any(name.startswith(checkpoints.FILE) for name in names):
            return False
        return _UNFINISHED in names or not any(name.startswith(journal.FILE) for name in names)
