"""What several commands need to read their options."""

from enum import StrEnum
from typing import TYPE_CHECKING, Any

import typer

from streameval.accumulators.catalogue import TASKS
from streameval.monitor import parse_duration

if TYPE_CHECKING:
    Task = StrEnum
else:
    Task = StrEnum("Task", TASKS)


class UsageError(typer.TyperException):
    """An option has a value that cannot work."""

    exit_code = 2


def task_option(purpose: str) -> Any:
    return typer.Option("--task", metavar="TASK", help=f"{purpose}: {', '.join(TASKS)}.")


def duration(text: str, flag: str) -> float:
    """Read an option such as ``5m`` as seconds."""
    try:
        return parse_duration(text, flag)
    except ValueError as error:
        raise UsageError(str(error)) from error


def class_names(classes: str) -> list[str]:
    names = [name.strip() for name in classes.split(",")]
    if "" in names:
        raise UsageError(f"--classes: {classes!r} has an empty name")
    return names
