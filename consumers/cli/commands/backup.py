"""``streameval backup``: copies the stored numbers."""

from pathlib import Path
from typing import Annotated

import typer

from ...reporting import printable
from ...store import DEFAULT_FOLDER, StateError
from ...store.backup import back_up
from .options import StateFolder


def backup(
    target: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    state: StateFolder = DEFAULT_FOLDER,
) -> None:
    """Copy a service's state, while it runs or not. To restore, give the copy as `--state`."""
    try:
        back_up(Path(state).absolute(), Path(target).absolute())
    except StateError as error:
        raise typer.TyperException(str(error)) from error
    print(printable(f"copied the state in {state} to {target}"))
