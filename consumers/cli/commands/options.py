"""What several commands need to read their options."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streameval.accumulators import TASKS
from streameval.monitor import parse_duration

from ...client.environment import CLIENT_KEY, PREFIX, SERVER_KEY

if TYPE_CHECKING:
    Task = StrEnum
else:
    Task = StrEnum("Task", TASKS)


def flag(metavar: str, text: str, shown_default: object = None, **more: Any) -> Any:
    """An option that takes a value. Help gives ``shown_default`` in place of the parameter's."""
    shown = True if shown_default is None else str(shown_default)
    return typer.Option(metavar=metavar, help=text, show_default=shown, **more)


def switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def argument(metavar: str, text: str, **more: Any) -> Any:
    return typer.Argument(metavar=metavar, help=text, **more)


Text = str | None
Texts = list[str] | None
Key = Annotated[Text, flag("FILE", "Your secret key, if the service uses keys.", envvar=CLIENT_KEY)]
ServerKey = Annotated[Text, flag("FILE", "That service's public key.", envvar=SERVER_KEY)]
StateFolder = Annotated[str, flag("DIR", "The service's state folder.", envvar=f"{PREFIX}_STATE")]


class UsageError(typer.TyperException):
    """An option has a value that cannot work."""

    exit_code = 2


@contextmanager
def failures(*kinds: type[Exception], reported_as: Any = typer.TyperException) -> Iterator[None]:
    """Within the block, errors of these kinds end the command with one line."""
    try:
        yield
    except kinds as error:
        raise reported_as(str(error)) from error


bad_flags = partial(failures, reported_as=UsageError)
"""The same, for errors that are the fault of an option."""


def task_option(purpose: str) -> Any:
    return typer.Option("--task", metavar="TASK", help=f"{purpose}: {', '.join(TASKS)}.")


def ignore_option() -> Any:
    return typer.Option("--ignore", metavar="LABEL", help="Leave out the rows with this label.")


def logits_option() -> Any:
    return switch("--logits", "Scores are logits, for a sigmoid or softmax to read.")


def timezone_option() -> Any:
    text = "Where days begin, such as Europe/Berlin. A time without a zone is still UTC."
    return typer.Option("--timezone", metavar="ZONE", help=text, show_default="UTC")


def duration(text: str, name: str) -> float:
    """Read an option such as ``5m`` as seconds."""
    with bad_flags(ValueError):
        return parse_duration(text, name)


def class_names(classes: str | None) -> list[str] | None:
    if classes is None:
        return None
    names = [name.strip() for name in classes.split(",")]
    if "" in names:
        raise UsageError(f"--classes: {classes!r} has an empty name")
    return names


def champion_option() -> Any:
    return flag("MODEL", "Compare every other model with this one.")


def loss_option() -> Any:
    text = "What they are compared by: brier, log_loss or zero_one; for regression mae or mse."
    return typer.Option("--loss", metavar="LOSS", help=text)
