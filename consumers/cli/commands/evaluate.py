"""``streameval evaluate``: the metrics of a log."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.console import Console
from typer import Option

from streameval.monitor import Calendar, Settings, parse_window

from ...reporting import printable
from ..views.outputs import print_json, until_unread
from ..views.received import Message
from ..views.report import model_report, name_of
from . import logs
from .gate import Requirement
from .options import (
    Task,
    UsageError,
    bad_flags,
    champion_option,
    ignore_option,
    logits_option,
    loss_option,
    task_option,
    timezone_option,
)

if TYPE_CHECKING:
    from ...files.evaluation import Evaluation, Every
    from ...files.log import Log

REQUIREMENT_FAILED = 3


@logs.reads_log
def evaluate(
    options: logs.LogOptions,
    task: Annotated[Task, task_option("What the models predict")],
    every: Annotated[
        str | None,
        Option(metavar="SPAN", help="Add metrics for each period: 1h, 1d, 1w, 1mo, or N rows."),
    ] = None,
    timezone: Annotated[str, timezone_option()] = "UTC",
    threshold: Annotated[
        float | None,
        Option(metavar="SCORE", help="Binary: the least positive score; 0.5 if unset."),
    ] = None,
    logits: Annotated[bool, logits_option()] = False,
    ignore: Annotated[str | None, ignore_option()] = None,
    champion: Annotated[str | None, champion_option()] = None,
    loss: Annotated[str | None, loss_option()] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="TEST", help="Exit with 3 unless every model meets it, as 'auc>=0.9'."),
    ] = None,
    json: Annotated[bool, Option("--json", help="Print snapshots, one a line.")] = False,
    html: Annotated[
        Path | None, Option(metavar="OUT", help="Also write a self-contained page.")
    ] = None,
    max_segments: Annotated[
        int, Option(metavar="COUNT", min=1, max=65_000, help="Pool a column's further values.")
    ] = 100,
) -> None:
    """Report the metrics of a log of predictions and labels.

    The exit status is 1 for bad input, 2 for a bad flag and 3 for a failed --require.
    """
    from ...files.evaluation import Evaluation

    inputs = replace(options.inputs(task), logits=logits, ignore=ignore)
    requirements = [Requirement.parse(text, task.value) for text in require or ()]
    with bad_flags(ValueError):
        settings = Settings.of(
            task=task.value,
            segments=inputs.segments,
            threshold=threshold,
            classes=inputs.classes,
            logits=logits,
            ignore=ignore,
            max_segments=max_segments,
            timezone=timezone,
            champion=champion,
            loss=loss,
        )
    period = _period(every, timezone)
    by_rows = bool(period and period.rows)

    needed = ["y_true", "ts"] if period and not by_rows else ["y_true"]
    needed += ["id"] * (champion is not None and not inputs.models)
    with logs.opened(inputs, options.memory, needed) as log:
        read = (Path(source.name).resolve() for source in log.sources)
        if html and html.resolve() in read:
            raise UsageError(f"--html would overwrite the log {html}")
        result = log.run(
            lambda: Evaluation(log, settings, time.time(), period, for_page=bool(html))
        )
    snapshots, periods = msgspec.to_builtins((result.snapshots, result.periods))
    with until_unread():
        for snapshot in periods + snapshots if json else ():
            print_json(snapshot | {"status": log.status()})
        if not json:
            _print_report(snapshots, periods, None if by_rows else timezone)
    if html:
        _write_page(html, result, log, period and period.name)

    met, bad_rows = _judge(requirements, snapshots), logs.bad_rows(log)
    is_refused = bool(bad_rows) and not options.allow_bad_rows
    if log.empty_labels:
        logs.complain(f"rows of the label files with an empty label: {log.empty_labels:,}")
    if bad_rows:
        logs.complain(
            *bad_rows, *["They are in no metric; --allow-bad-rows accepts that."] * is_refused
        )
    if not any(snapshot["windows"]["all"]["n"] for snapshot in snapshots):
        raise typer.TyperException("no row has both a prediction and a label")
    if champion is not None and all(each["model"] != champion for each in snapshots):
        raise typer.TyperException(f"--champion is {champion!r}, and the log has no such model")
    if is_refused:
        raise typer.Exit(logs.BAD_INPUT)
    if not met:
        raise typer.Exit(REQUIREMENT_FAILED)


def _period(every: str | None, timezone: str) -> "Every | None":
    from ...files.evaluation import Every

    if every is None:
        return None
    with suppress(ValueError):
        if every.strip().isdigit():
            return Every(every.strip(), rows=int(parse_window(every).size))
        return Every(every.strip(), Calendar(every.strip(), timezone))
    raise UsageError(f"--every is {every!r}: expected a duration (1d, 1w, 1mo) or a count (10000)")


def _print_report(
    snapshots: Sequence[Message], periods: Sequence[Message], timezone: str | None
) -> None:
    """Periods of rows have no ``timezone``."""
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 100)
    by_model = defaultdict(list)
    for period in periods:
        by_model[period["stream"], period["model"]].append(period)
    for snapshot in snapshots:
        own = by_model[snapshot["stream"], snapshot["model"]]
        # Captured, as rich would end the program on a closed pipe, before the gate is judged.
        with console.capture() as captured:
            for part in model_report(snapshot, own, timezone, console.width):
                console.print(part)
                console.print()
        print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n", flush=True)


def _write_page(path: Path, result: "Evaluation", log: "Log", every: str | None) -> None:
    from ...web.standalone import render_page

    names = ("standard input" if x == "-" else Path(x).name or x for x in log.inputs.files[:3])
    page = render_page(
        msgspec.to_builtins(result.snapshots),
        status=log.status(),
        title=printable(", ".join(names)),
        periods=result.period_rows(),
        every=every,
        details=result.details,
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise typer.TyperException(f"cannot write {path}: {error.strerror}") from error


def _judge(requirements: Sequence[Requirement], snapshots: Sequence[Message]) -> bool:
    """Tells standard error how each model stands, and returns whether all pass."""
    passed = True
    for snapshot in snapshots:
        for requirement in requirements:
            met, value = requirement.judge(snapshot["windows"]["all"])
            verdict = "met" if met else "FAILED"
            print(f"{verdict} {requirement}: {value} for {name_of(snapshot)}", file=sys.stderr)
            passed &= met
    return passed
