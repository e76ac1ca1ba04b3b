"""The state folder: who holds it, how it is first made, and the state that its files add up to."""

import fcntl
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streameval.monitor import Forget

from . import checkpoints, database, history, journal
from .checkpoints import Checkpoints, Head
from .database import StateError, is_damage
from .state import State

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

    def recover(self) -> tuple[State, Head]:
        """Load the checkpoint and replay the journal, changing no file. Raises ``StateError``."""
        with self.using():
            if self._is_new():
                return State(Head().summary), Head()
            try:
                with closing(database.open_to_read(self.path / checkpoints.FILE)) as connection:
                    head, streams = checkpoints.read(connection)
                    state = State.restore(head.summary, streams)
                with closing(journal.read(self.path, state.serial)) as entries:
                    for entry in entries:
                        state.apply(entry)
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
        return state, head

    def prepare(self) -> None:
        """Make the files, if the folder is new."""
        if self._is_new():
            (self.path / journal.MARK).unlink(missing_ok=True)
            database.create(self.path / _UNFINISHED, checkpoints.SCHEMA)
            database.create(self.path / journal.FILE, journal.SCHEMA)
            (self.path / _UNFINISHED).rename(self.path / checkpoints.FILE)
            os.fsync(self._descriptor)

    def upgrade(self, stored: Checkpoints, state: State) -> None:
        """Bring the files of an older format to this one, once ``state`` has been recovered.

        A whole new checkpoint comes first, and replaces the old one in a single commit. Only
        then is the old journal emptied, so a crash leaves one or the other to carry on from.
        """
        with closing(database.open_to_write(self.path / journal.FILE)) as entries:
            if not database.is_current(entries):
                logger.info("upgrading the state in %s to format %d", self.path, database.FORMAT)
                stored.write(state.changes())
                database.write_as_current(entries, "DELETE FROM journal")

    def _is_new(self) -> bool:
        names = os.listdir(self.path)
        if any(name.startswith(checkpoints.FILE) for name in names):
            return False
        return _UNFINISHED in names or not any(name.startswith(journal.FILE) for name in names)


def forget(path: Path, stream: str, what: Forget) -> None:
    """Delete a stream's stored numbers, or only those of ``what`` if that names anything.

    Raises:
        LookupError: Something named is not stored.
        StateError: The folder is in use, or cannot be read or written.
    """
    if not os.path.lexists(path / checkpoints.FILE):
        raise StateError(f"there is no state in {path}: give the service's folder as --state")
    with closing(Folder(path)) as folder:
        state, head = folder.recover()
        state.forget(stream, what)
        with folder.using():
            # First, since a name that the state no longer has could not be given again.
            history.forget(path, stream, what)
            with closing(Checkpoints(path, head)) as stored:
                stored.write(state.changes())
