"""What ``evaluate`` and ``replay`` share: the options that say how to read a log, and its errors.

DuckDB and Arrow are imported only when a log is read, so that the other commands start quickly.
"""

import codecs
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from typer import Argument, Option

from streameval.monitor import Monitor, check_name

from ..reporting import printable
from .options import UsageError, class_names

if TYPE_CHECKING:
    from ..files.log import Inputs, Log

BAD_INPUT = 1
INTERRUPTED = 130

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="CSV, TSV, JSON Lines or Parquet; - is standard input."),
]
Labels = Annotated[
    list[str] | None, Option(metavar="FILE", help="Labels to join by id. Repeatable.")
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="The column that holds a field, as y_true=paid. Repeatable."),
]
LabelColumns = Annotated[
    list[str] | None,
    Option(metavar="FIELD=NAME", help="The same, in the --labels files only. Repeatable."),
]
Segments = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A column whose values each get their own metrics. Repeatable."),
]
Classes = Annotated[
    str | None, Option(metavar="A,B", help="All classes in order, the negative first if binary.")
]
StreamName = Annotated[str, Option(metavar="NAME", help="The stream of rows that name none.")]
ModelName = Annotated[str, Option(metavar="NAME", help="The model of rows that name none.")]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark, where a file does not show it.")
]
TimeFormat = Annotated[
    str | None,
    Option(metavar="FORMAT", help="How ts is written: s, ms, us, ns, excel, dmy, mdy or %d.%m.%Y."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of text files.", show_default="UTF-8")
]
AllowBadRows = Annotated[
    bool, Option("--allow-bad-rows", help="Report bad rows, but do not fail for them.")
]
Memory = Annotated[
    int, Option(metavar="MIB", min=128, help="The memory for a join or sort; the rest is on disk.")
]


def inputs_of(options: dict[str, Any]) -> "Inputs":
    """``options`` are a command's arguments by name."""
    from ..files.log import Inputs
    from ..files.spelling import TIME_FORMATS, Style

    style = Style(options["decimal"], options["time_format"], options["encoding"])
    if style.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal is {style.decimal!r}: expected . or ,")
    if style.time_format not in (None, *TIME_FORMATS) and "%" not in str(style.time_format):
        raise UsageError(f"--time-format is not {', '.join(TIME_FORMATS)} or a pattern")
    files, labels = options["files"], options["labels"] or []
    if [*files, *labels].count("-") > 1:
        raise UsageError("standard input, -, can be read only once")
    if options["label_column"] and not labels:
        raise UsageError("--label-column needs --labels")
    task = options["task"] and options["task"].value
    classes = None if options["classes"] is None else class_names(options["classes"])
    segments = list(dict.fromkeys(options["segment"] or ()))
    try:
        codecs.lookup(style.encoding or "utf-8")
        Monitor(task or "multiclass", options["stream"], segments=segments, classes=classes)
        check_name("model", options["model"])
    except (ValueError, LookupError) as error:
        raise UsageError(str(error)) from error
    columns = (
        _mapping("--column", options["column"]),
        _mapping("--label-column", options["label_column"]),
    )
    return Inputs(
        files, task, labels, *columns, segments, classes, style, options["stream"], options["model"]
    )


def _mapping(flag: str, pairs: Sequence[str] | None) -> dict[str, str]:
    from ..files.fields import CLASS_PREFIX, FIELDS, LABEL_FIELDS

    fields = FIELDS if flag == "--column" else LABEL_FIELDS
    names: dict[str, str] = {}
    for pair in pairs or ():
        field, equals, name = pair.partition("=")
        if not equals or not (field in fields or field.startswith(CLASS_PREFIX)):
            raise UsageError(f"{flag} is {pair!r}: expected FIELD=NAME, for {', '.join(fields)}")
        if names.setdefault(field, name) != name:
            raise UsageError(f"{flag} gives two columns for {field}")
    return names


@contextmanager
def opened(inputs: "Inputs", memory: int, needed: Sequence[str]) -> Iterator["Log"]:
    """The log, with a progress bar on a terminal. Its scratch files go however the block ends."""
    from ..files.log import Log
    from ..files.workspace import InputError, workspace

    stopped = []

    def stop(*_: object) -> None:
        stopped.append(True)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        *(BarColumn(), TaskProgressColumn(), TimeElapsedColumn()),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )

    def show(doing: str, share: float | None) -> None:
        doing = printable(doing)
        if not bar.tasks or bar.tasks[0].description != doing:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(doing, total=None)
        if share is not None:
            bar.update(bar.task_ids[0], total=1, completed=share)

    try:
        with bar, workspace(memory, show) as space:
            yield Log(space, inputs, needed)
    except (Exception, KeyboardInterrupt) as error:
        # DuckDB and Arrow turn an interrupt into errors of their own.
        if stopped:
            raise typer.Exit(INTERRUPTED) from error
        if isinstance(error, InputError):
            # Not cut short as other failures are, since it may list a file's columns.
            complain("".join(map(printable, str(error))))
            raise typer.Exit(BAD_INPUT) from error
        raise


def bad_rows(log: "Log") -> list[str]:
    """The lines that tell of the rows that were left out, if any were."""
    if not (total := log.problems.total):
        return []
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in log.problems.reasons.most_common())
    first = log.problems.first()
    more = [f"and {total - len(first):,} more"] * (total > len(first))
    return [f"bad rows: {total:,} of {log.received:,} ({reasons})", *first, *more]


def complain(first: str, *details: str) -> None:
    print(f"streameval: {first}", *map(printable, details), sep="\n  ", file=sys.stderr)
