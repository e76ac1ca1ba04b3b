"""``streameval serve``: the service as a process."""

import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from streameval.monitor import DEFAULT_LABEL_TIMEOUT, DEFAULT_MAX_IDS, DEFAULT_WINDOWS

from ... import Service, ServiceError
from ...protocol.wire import INGEST_ENDPOINT, PUBLISH_ENDPOINT
from ...service.intake import MAX_STREAMS
from ...store import DEFAULT_FOLDER
from ...store.history import DEFAULT_RETENTION
from ...web.access import DEFAULT_ADDRESS
from .options import (
    Task,
    UsageError,
    bad_flags,
    champion_option,
    class_names,
    duration,
    ignore_option,
    logits_option,
    loss_option,
    task_option,
    timezone_option,
)


def serve(
    task: Annotated[Task | None, task_option("What the models of every stream predict")] = None,
    config: Annotated[
        str | None,
        Option(metavar="FILE", help="Instead of --task, a TOML file that declares each stream."),
    ] = None,
    state: Annotated[
        str, Option(metavar="DIR|none", help="Where the numbers are kept across restarts.")
    ] = DEFAULT_FOLDER,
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
    http: Annotated[
        str, Option(metavar="HOST:PORT|none", help="Where the dashboard and /metrics are served.")
    ] = DEFAULT_ADDRESS,
    http_token_file: Annotated[
        str | None,
        Option(metavar="FILE", help="Holds the token for --http; needed beyond loopback."),
    ] = None,
    http_write: Annotated[
        bool, Option("--http-write", help="Take events at POST /api/events; on loopback only.")
    ] = False,
    http_write_token_file: Annotated[
        str | None, Option(metavar="FILE", help="Take them from whoever has the token in this.")
    ] = None,
    webhook: Annotated[
        str | None, Option(metavar="URL", help="Post each alert that fires or resolves here.")
    ] = None,
    history: Annotated[
        str, Option(metavar="DURATION", help="How long the dashboard's history is kept.")
    ] = DEFAULT_RETENTION,
    interval: Annotated[str, Option(metavar="DURATION", help="The time between snapshots.")] = "1s",
    window: Annotated[
        list[str] | None,
        Option(
            metavar="SPAN",
            help="A number of rows, a duration such as 5m, or all. Repeatable.",
            show_default=", ".join(DEFAULT_WINDOWS),
        ),
    ] = None,
    segment: Annotated[
        list[str] | None,
        Option(metavar="TAG", help="Also give metrics for each value of this tag. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="SCORE", help="Binary: positive from this score up.", show_default="0.5"),
    ] = None,
    classes: Annotated[
        str | None,
        Option(metavar="A,B", help="The classes in order; for binary, negative then positive."),
    ] = None,
    logits: Annotated[bool, logits_option()] = False,
    ignore: Annotated[str | None, ignore_option()] = None,
    label_timeout: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="How long an id is remembered.",
            show_default=DEFAULT_LABEL_TIMEOUT,
        ),
    ] = None,
    settle_after: Annotated[
        str | None,
        Option(
            metavar="DURATION|auto",
            help="By when nearly all labels have come.",
            show_default="auto",
        ),
    ] = None,
    timezone: Annotated[str | None, timezone_option()] = None,
    default_label: Annotated[
        str | None,
        Option(metavar="LABEL", help="The label of a prediction that has none at --label-timeout."),
    ] = None,
    champion: Annotated[str | None, champion_option()] = None,
    loss: Annotated[str | None, loss_option()] = None,
    max_ids: Annotated[
        int | None,
        Option(
            metavar="COUNT",
            help="The most ids to remember, in all streams together.",
            show_default=str(DEFAULT_MAX_IDS),
        ),
    ] = None,
    max_streams: Annotated[
        int | None,
        Option(
            metavar="COUNT",
            help="Refuse events for streams beyond this many.",
            show_default=str(MAX_STREAMS),
        ),
    ] = None,
    key: Annotated[
        str | None, Option(metavar="FILE", help="The service's secret key, which turns CURVE on.")
    ] = None,
    allow: Annotated[
        str | None, Option(metavar="DIR", help="The public keys of the clients that may connect.")
    ] = None,
    subscribe_key: Annotated[
        str | None, Option(metavar="FILE", help="The public key of the --subscribe publisher.")
    ] = None,
    insecure: Annotated[
        bool, Option("--insecure", help="Permit endpoints beyond loopback without keys.")
    ] = False,
    stop_on_eof: Annotated[
        bool, Option("--stop-on-eof", help="Also stop when standard input closes.")
    ] = False,
) -> None:
    """Take events over ZeroMQ and publish snapshots of their metrics.

    An endpoint is `tcp://HOST:PORT` or `ipc://PATH`; the port `*` takes a free one.
    Ctrl-C or SIGTERM publishes a last snapshot and stops. SIGHUP reads the config file again.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    if (task is None) == (config is None):
        raise UsageError("give either --task, for every stream, or a --config file")
    settings: dict[str, Any] = {
        "windows": window,
        "segments": segment,
        "threshold": threshold,
        "classes": class_names(classes),
        "logits": logits or None,
        "ignore": ignore,
        "label_timeout": _optional_duration(label_timeout, "--label-timeout"),
        "settle_after": _optional_duration(settle_after, "--settle-after", "auto"),
        "timezone": timezone,
        "default_label": _label(default_label, task),
        "champion": champion,
        "loss": loss,
        "max_ids": max_ids,
        "max_streams": max_streams,
    }
    with bad_flags(ValueError, ServiceError):
        service = Service(
            None if task is None else task.value,
            config=config,
            state=state,
            ingest=ingest,
            publish=publish,
            pull=pull,
            subscribe=subscribe or (),
            topic=topic,
            interval=duration(interval, "--interval"),
            key=key,
            allow=allow,
            insecure=insecure,
            subscribe_key=subscribe_key,
            http=http,
            http_token=_token(http_token_file, "--http-token-file"),
            http_write=http_write,
            http_write_token=_token(http_write_token_file, "--http-write-token-file"),
            webhook=webhook,
            history=duration(history, "--history"),
            **settings,
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop())
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    if stop_on_eof:
        threading.Thread(target=_stop_on_eof, args=(service,), daemon=True).start()
    try:
        service.run()
    except ServiceError as error:
        raise typer.TyperException(str(error)) from error


def _token(path: str | None, flag: str) -> str | None:
    """From a file, since any user can read a command line. The error does not quote the name,
    which may be the token given by mistake."""
    try:
        return None if path is None else Path(path).read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UsageError(f"{flag}: cannot read it: {error.strerror}") from None


def _optional_duration(text: str | None, flag: str, *words: str) -> float | str | None:
    return text if text is None or text in words else duration(text, flag)


def _label(text: str | None, task: Task | None) -> str | float | None:
    """A class may be spelled as text, but the target of a regression may not."""
    if text is not None and task == "regression":
        with suppress(ValueError):
            return float(text)
    return text


def _stop_on_eof(service: Service) -> None:
    # Not sys.stdin: a daemon thread that holds its lock aborts the interpreter's exit.
    with suppress(OSError):
        while os.read(0, 4096):
            pass
    service.stop()
