"""``streameval forget``: deletes stored numbers."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streameval.monitor import Forget

from ...reporting import printable
from ...service import recovery
from ...store import DEFAULT_FOLDER, StateError
from .options import StateFolder, UsageError


def forget(
    stream: Annotated[
        str, Argument(metavar="STREAM", help="The stream to delete, or to delete from.")
    ],
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Only this model.")] = None,
    window: Annotated[
        list[str] | None, Option(metavar="SPAN", help="Only this window. Repeatable.")
    ] = None,
    segment: Annotated[
        list[str] | None, Option(metavar="TAG", help="Only this tag's segments. Repeatable.")
    ] = None,
    state: StateFolder = DEFAULT_FOLDER,
) -> None:
    """Delete a stream's stored numbers, or some of them, while the service is stopped."""
    if model is not None and (window or segment):
        raise UsageError("--window and --segment apply to every model, so name no model with them")
    what = Forget([] if model is None else [model], window or [], segment or [])
    try:
        recovery.forget(Path(state).absolute(), stream, what)
    except (LookupError, StateError) as error:
        raise typer.TyperException(str(error)) from error
    kinds = zip(("model", "window", "segment tag"), what, strict=True)
    parts = ", ".join(f"{kind} {name!r}" for kind, names in kinds for name in names)
    print(printable(f"forgot {parts or 'all'} of stream {stream!r} in {state}"))
