"""``streameval forget``: deletes stored numbers."""

from pathlib import Path
from typing import Annotated

from streameval.monitor import Forget

from ...reporting import printable
from ...service import recovery
from ...store import DEFAULT_FOLDER, StateError
from .options import StateFolder, Text, Texts, UsageError, argument, failures, flag


def forget(
    stream: Annotated[str, argument("STREAM", "The stream to delete, or to delete from.")],
    model: Annotated[Text, argument("[MODEL]", "Only this model.")] = None,
    window: Annotated[Texts, flag("SPAN", "Only this window. Repeatable.")] = None,
    segment: Annotated[Texts, flag("TAG", "Only this tag's segments. Repeatable.")] = None,
    state: StateFolder = DEFAULT_FOLDER,
) -> None:
    """Delete a stream's stored numbers, or some of them, while the service is stopped."""
    if model is not None and (window or segment):
        raise UsageError("--window and --segment apply to every model, so name no model with them")
    what = Forget([] if model is None else [model], window or [], segment or [])
    with failures(LookupError, StateError):
        recovery.forget(Path(state).absolute(), stream, what)
    kinds = zip(("model", "window", "segment tag"), what, strict=True)
    parts = ", ".join(f"{kind} {name!r}" for kind, names in kinds for name in names)
    print(printable(f"forgot {parts or 'all'} of stream {stream!r} in {state}"))
