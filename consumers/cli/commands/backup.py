"""``streameval backup``: copies the stored numbers."""

from pathlib import Path
from typing import Annotated

from ...reporting import printable
from ...store import DEFAULT_FOLDER, StateError
from ...store.backup import back_up
from .options import StateFolder, argument, failures


def backup(
    target: Annotated[str, argument("DIR", "A new or empty folder.")],
    state: StateFolder = DEFAULT_FOLDER,
) -> None:
    """Copy a service's state, while it runs or not. To restore, give the copy as `--state`."""
    with failures(StateError):
        back_up(Path(state).absolute(), Path(target).absolute())
    print(printable(f"copied the state in {state} to {target}"))
