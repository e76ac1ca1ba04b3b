"""``streameval serve``: the service as a process."""

import logging
import os
import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from streameval.monitor.settings import DEFAULT_WINDOWS

from .. import Service, ServiceError
from ..intake import MAX_STREAMS
from ..wire import INGEST_ENDPOINT, PUBLISH_ENDPOINT
from .options import Task, UsageError, duration, task_option


def serve(
    task: Annotated[Task, task_option("What the models predict")],
    ingest: Annotated[
        str, Option(metavar="ENDPOINT", help="Where Producers connect.")
    ] = INGEST_ENDPOINT,
    pull: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Also take events here from PUSH senders.")
    ] = None,
    subscribe: Annotated[
        list[str] | None,
        Option(metavar="ENDPOINT", help="Also read events from this publisher. Repeatable."),
    ] = None,
    topic: Annotated[
        str | None, Option(metavar="PREFIX", help="The topic to read with --subscribe.")
    ] = None,
    publish: Annotated[
        str, Option(metavar="ENDPOINT", help="Where snapshots go out.")
    ] = PUBLISH_ENDPOINT,
    interval: Annotated[str, Option(metavar="DURATION", help="The time between snapshots.")] = "1s",
    window: Annotated[
        list[str] | None,
        Option(
            metavar="SPAN",
            help="A number of rows, a duration such as 5m, or all. Repeatable.",
            show_default=", ".join(DEFAULT_WINDOWS),
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="SCORE", help="Binary: positive from this score up.", show_default="0.5"),
    ] = None,
    classes: Annotated[
        str | None,
        Option(metavar="A,B", help="The classes in order; for binary, negative then positive."),
    ] = None,
    max_streams: Annotated[
        int, Option(metavar="COUNT", help="Refuse events for streams beyond this many.")
    ] = MAX_STREAMS,
    stop_on_eof: Annotated[
        bool, Option("--stop-on-eof", help="Also stop when standard input closes.")
    ] = False,
) -> None:
    """Take events over ZeroMQ and publish snapshots of their metrics.

    An endpoint is `tcp://HOST:PORT` or `ipc://PATH`; the port `*` takes a free one.
    Ctrl-C or SIGTERM publishes a last snapshot and stops.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    settings = {
        "windows": window,
        "threshold": threshold,
        "classes": None if classes is None else _names(classes),
    }
    try:
        service = Service(
            task.value,
            ingest=ingest,
            publish=publish,
            pull=pull,
            subscribe=subscribe or (),
            topic=topic,
            interval=duration(interval, "--interval"),
            max_streams=max_streams,
            **{name: value for name, value in settings.items() if value is not None},
        )
    except (ValueError, ServiceError) as error:
        raise UsageError(str(error)) from error
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop())
    if stop_on_eof:
        threading.Thread(target=_stop_on_eof, args=(service,), daemon=True).start()
    try:
        service.run()
    except ServiceError as error:
        raise typer.TyperException(str(error)) from error


def _names(classes: str) -> list[str]:
    names = [name.strip() for name in classes.split(",")]
    if "" in names:
        raise UsageError(f"--classes: {classes!r} has an empty name")
    return names


def _stop_on_eof(service: Service) -> None:
    # Not sys.stdin: a daemon thread that holds its lock aborts the interpreter's exit.
    with suppress(OSError):
        while os.read(0, 4096):
            pass
    service.stop()
