"""``streameval keygen``: a CURVE key pair."""

import os
from typing import Annotated

import typer

from ...reporting import printable
from ...transport.keys import create_pair
from .options import UsageError, argument


def keygen(
    name: Annotated[str, argument("NAME", "The files' path without a suffix, such as keys/api.")],
) -> None:
    """Make a key pair for a service or a client: `NAME.key_secret` and `NAME.key`."""
    if os.path.basename(name) in ("", ".", ".."):
        raise UsageError(f"NAME: expected a name for the files, got {name!r}")
    try:
        secret, public = create_pair(name)
    except FileExistsError as error:
        raise typer.TyperException(f"{error.filename} exists, and is left as it is") from error
    except OSError as error:
        cause = f"cannot write {error.filename or name}: {error.strerror}"
        raise typer.TyperException(cause) from error
    print(printable(f"{secret} is secret: give it as --key or key=, and to nobody else"))
    print(printable(f"{public} is public: a client's goes in --allow, a service's to its clients"))
