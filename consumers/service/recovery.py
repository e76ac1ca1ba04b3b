"""The state that a folder's files add up to, for a service that starts or for `forget`."""

import os
from contextlib import closing
from pathlib import Path

import msgspec

from streameval.monitor import Forget

from ..store import StateError, checkpoints, database, history, journal
from ..store.checkpoints import Checkpoints, Head
from ..store.folder import Folder
from .entries import Entry
from .state import State, Summary


def recover(folder: Folder) -> tuple[State, Head]:
    """Load the checkpoint and replay the journal, changing no file. Raises ``StateError``."""
    with folder.using():
        if folder.is_new():
            return State(Summary()), Head()
    with folder.reading() as (head, streams):
        summary = database.decode("the head", msgspec.msgpack.encode(head.summary), Summary)
        state = State.restore(summary, streams)
        with closing(journal.read(folder.path, state.serial, Entry)) as entries:
            for entry in entries:
                state.apply(entry)
    return state, head


def forget(path: Path, stream: str, what: Forget) -> None:
    """Delete a stream's stored numbers, or only those of ``what`` if that names anything.

    Raises:
        LookupError: Something named is not stored.
        StateError: The folder is in use, or cannot be read or written.
    """
    if not os.path.lexists(path / checkpoints.FILE):
        raise StateError(f"there is no state in {path}: give the service's folder as --state")
    with closing(Folder(path)) as folder:
        state, head = recover(folder)
        state.forget(stream, what)
        with folder.using():
            # First, since a name that the state no longer has could not be given again.
            history.forget(path, stream, what)
            with closing(Checkpoints(path, head)) as stored:
                stored.write(state.changes())
