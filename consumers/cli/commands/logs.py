"""What the commands that read a log share: the options that say how, and its errors.

Arrow is imported only when a log is read, so that the other commands start quickly.
"""

import codecs
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, signature
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from typer import Argument, Option

from streameval.monitor import DEFAULT_NAME, Monitor, check_name

from ...reporting import printable
from .options import Task, UsageError, bad_flags, class_names

if TYPE_CHECKING:
    from ...files.log import Inputs, Log

BAD_INPUT = 1
INTERRUPTED = 130


def _option(metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel="Reading the log", **more)


@dataclass(frozen=True)
class LogOptions:
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE...", help="CSV, JSON or Parquet files, or folders; - is standard input."
        ),
    ]
    labels: Annotated[list[str] | None, _option("FILE", "Labels to join by id. Repeatable.")] = None
    by_position: Annotated[
        bool, _option(None, "Pair the --labels with the rows by their order.", "--by-position")
    ] = False
    column: Annotated[
        list[str] | None,
        _option("FIELD=NAME", "The column that holds a field, as y_true=paid. Repeatable."),
    ] = None
    label_column: Annotated[
        list[str] | None, _option("FIELD=NAME", "The same, in the --labels files only. Repeatable.")
    ] = None
    segment: Annotated[
        list[str] | None,
        _option("COLUMN", "A column whose values each get their own metrics. Repeatable."),
    ] = None
    classes: Annotated[
        str | None, _option("A,B", "All classes in order, the negative first if binary.")
    ] = None
    stream: Annotated[str, _option("NAME", "The stream of rows that name none.")] = DEFAULT_NAME
    model: Annotated[str, _option("NAME", "The model of rows that name none.")] = DEFAULT_NAME
    decimal: Annotated[
        str | None, _option(".|,", "The decimal mark, where a file does not show it.")
    ] = None
    time_format: Annotated[
        str | None,
        _option("FORMAT", "How ts is written: s, ms, us, ns, excel, dmy, mdy or %d.%m.%Y."),
    ] = None
    encoding: Annotated[
        str | None, _option("NAME", "The encoding of text files.", show_default="UTF-8")
    ] = None
    allow_bad_rows: Annotated[
        bool, _option(None, "Report bad rows, but do not fail for them.", "--allow-bad-rows")
    ] = False
    memory: Annotated[
        int, _option("MIB", "The memory for a join or sort; the rest is on disk.", min=128)
    ] = 1024

    def inputs(self, task: Task | None, *, labels_alone: bool = False) -> "Inputs":
        from ...files.log import Inputs
        from ...files.spelling import Style
        from ...files.times import TIME_FORMATS

        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is {self.decimal!r}: expected . or ,")
        if self.time_format not in (None, *TIME_FORMATS) and "%" not in str(self.time_format):
            raise UsageError(f"--time-format is not {', '.join(TIME_FORMATS)} or a pattern")
        if [*self.files, *(self.labels or ())].count("-") > 1:
            raise UsageError("standard input, -, can be read only once")
        if self.label_column and not self.labels:
            raise UsageError("--label-column needs --labels")
        if self.by_position and not self.labels:
            raise UsageError("--by-position needs --labels")
        columns, models = _mapping("--column", self.column, labels=labels_alone)
        if task == "multiclass" and "y_score" in models:
            raise UsageError("a multiclass y_score has a column for each class, not for each model")
        inputs = Inputs(
            self.files,
            None if task is None else task.value,
            self.labels or (),
            columns,
            _mapping("--label-column", self.label_column, labels=True)[0],
            list(dict.fromkeys(self.segment or ())),
            class_names(self.classes),
            Style(self.decimal, self.time_format, self.encoding),
            self.stream,
            self.model,
            self.by_position,
            models=models,
        )
        with bad_flags(ValueError, LookupError):
            codecs.lookup(self.encoding or "utf-8")
            settings: dict[str, Any] = {"segments": inputs.segments, "classes": inputs.classes}
            Monitor(inputs.task or "multiclass", self.stream, **settings)
            for model in chain([self.model], *models.values()):
                check_name("model", model)
        return inputs


def reads_log(command: Callable[..., None], without: Sequence[str] = ()) -> Callable[..., None]:
    """Gives a command the flags of `LogOptions`, which it takes as its first argument."""
    shared = {k: v for k, v in signature(LogOptions).parameters.items() if k not in without}
    _, *own = signature(command).parameters.values()

    @wraps(command)
    def run(**flags: Any) -> None:
        command(LogOptions(**{name: flags.pop(name) for name in shared}), **flags)

    flags = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = Signature(flags)  # type: ignore[attr-defined]
    return run


def _mapping(
    flag: str, pairs: Sequence[str] | None, *, labels: bool
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The column of each field, and the columns of a field that has one for each model."""
    from ...files.fields import CLASS_PREFIX, FIELDS, LABEL_FIELDS

    fields = LABEL_FIELDS if labels else FIELDS
    names: dict[str, list[str]] = {}
    for pair in pairs or ():
        field, equals, name = pair.partition("=")
        if not equals or not (field in fields or field.startswith(CLASS_PREFIX)):
            raise UsageError(f"{flag} is {pair!r}: expected FIELD=NAME, for {', '.join(fields)}")
        names[field] = list(dict.fromkeys([*names.get(field, ()), name]))
    models = {field: columns for field, columns in names.items() if columns[1:]}
    for field in models:
        if field not in ("y_score", "y_pred") or len(models) > 1 or "*" in "".join(models[field]):
            raise UsageError(f"{flag} gives two columns for {field}")
    return {field: columns[0] for field, columns in names.items()}, models


@contextmanager
def opened(inputs: "Inputs", memory: int, needed: Sequence[str]) -> Iterator["Log"]:
    """The log, with a progress bar on a terminal. Its scratch files go however the block ends."""
    from ...files.log import Log
    from ...files.workspace import InputError, workspace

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
