"""What several commands need to read their options."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streameval.accumulators import TASKS
from streameval.monitor import parse_duration

from ...client.environment import CLIENT_KEY, PREFIX, SERVER_KEY

if TYPE_CHECKING:
    Task = StrEnum
else:
    Task = StrEnum("Task", TASKS)

Key = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", envvar=CLIENT_KEY, help="Your secret key, for a service that uses keys."
    ),
]
ServerKey = Annotated[
    str | None, typer.Option(metavar="FILE", envvar=SERVER_KEY, help="That service's public key.")
]
StateFolder = Annotated[
    str, typer.Option(metavar="DIR", envvar=f"{PREFIX}_STATE", help="The service's state folder.")
]


class UsageError(typer.TyperException):
    """An option has a value that cannot work."""

    exit_code = 2


@contextmanager
def bad_flags(*kinds: type[Exception]) -> Iterator[None]:
    """Within the block, errors of these kinds are the fault of an option."""
    try:
        yield
    except kinds as error:
        raise UsageError(str(error)) from error


def task_option(purpose: str) -> Any:
    return typer.Option("--task", metavar="TASK", help=f"{purpose}: {', '.join(TASKS)}.")


def ignore_option() -> Any:
    return typer.Option("--ignore", metavar="LABEL", help="Leave out the rows with this label.")


def logits_option() -> Any:
    return typer.Option("--logits", help="Scores are logits, for a sigmoid or softmax to read.")


def timezone_option() -> Any:
    text = "Where days begin, such as Europe/Berlin. A time without a zone is still UTC."
    return typer.Option("--timezone", metavar="ZONE", help=text, show_default="UTC")


def duration(text: str, flag: str) -> float:
    """Read an option such as ``5m`` as seconds."""
    with bad_flags(ValueError):
        return parse_duration(text, flag)


def class_names(classes: str | None) -> list[str] | None:
    if classes is None:
        return None
    names = [name.strip() for name in classes.split(",")]
    if "" in names:
        raise UsageError(f"--classes: {classes!r} has an empty name")
    return names


def champion_option() -> Any:
    return typer.Option(metavar="MODEL", help="Compare every other model with this one.")


def loss_option() -> Any:
    text = "What they are compared by: brier, log_loss or zero_one; for regression mae or mse."
    return typer.Option("--loss", metavar="LOSS", help=text)
