"""``streameval serve``: the service as a process."""

import logging
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from streameval.monitor import DEFAULT_LABEL_TIMEOUT, DEFAULT_MAX_IDS, DEFAULT_WINDOWS

from ... import Service, ServiceError
from ...protocol.wire import INGEST_ENDPOINT, PUBLISH_ENDPOINT
from ...service.intake import MAX_STREAMS
from ...store import DEFAULT_FOLDER
from ...store.history import DEFAULT_RETENTION
from ...web.access import DEFAULT_ADDRESS
from . import options
from .options import Task, Text, Texts, UsageError, bad_flags, duration, flag, switch

_WINDOWS = ", ".join(DEFAULT_WINDOWS)


def serve(
    task: Annotated[Task | None, options.task_option("What every stream's models predict")] = None,
    config: Annotated[Text, flag("FILE", "Instead of --task, TOML that declares streams.")] = None,
    state: Annotated[str, flag("DIR|none", "Keeps the numbers across restarts.")] = DEFAULT_FOLDER,
    ingest: Annotated[str, flag("ENDPOINT", "Where Producers connect.")] = INGEST_ENDPOINT,
    pull: Annotated[Text, flag("ENDPOINT", "Also take events here from PUSH senders.")] = None,
    subscribe: Annotated[Texts, flag("ENDPOINT", "Also read this publisher. Repeatable.")] = None,
    topic: Annotated[Text, flag("PREFIX", "The topic to read with --subscribe.")] = None,
    publish: Annotated[str, flag("ENDPOINT", "Where snapshots go out.")] = PUBLISH_ENDPOINT,
    http: Annotated[str, flag("HOST:PORT|none", "The dashboard and /metrics.")] = DEFAULT_ADDRESS,
    http_token_file: Annotated[
        Text, flag("FILE", "Holds the token for --http; needed beyond loopback.")
    ] = None,
    http_write: Annotated[
        bool, switch("--http-write", "Take events at POST /api/events; on loopback only.")
    ] = False,
    http_write_token_file: Annotated[
        Text, flag("FILE", "Take them from whoever has the token in this.")
    ] = None,
    webhook: Annotated[Text, flag("URL", "Post each alert that fires or resolves here.")] = None,
    history: Annotated[str, flag("DURATION", "How long history is kept.")] = DEFAULT_RETENTION,
    interval: Annotated[str, flag("DURATION", "The time between snapshots.")] = "1s",
    window: Annotated[
        Texts,
        flag("SPAN", "A number of rows, a duration such as 5m, or all. Repeatable.", _WINDOWS),
    ] = None,
    segment: Annotated[Texts, flag("TAG", "Give metrics for each value of it. Repeatable.")] = None,
    threshold: Annotated[float | None, flag("SCORE", "Binary: positive from here up.", 0.5)] = None,
    classes: Annotated[
        Text, flag("A,B", "The classes in order; if binary, negative first.")
    ] = None,
    logits: Annotated[bool, options.logits_option()] = False,
    ignore: Annotated[Text, options.ignore_option()] = None,
    label_timeout: Annotated[
        Text, flag("DURATION", "How long an id is remembered.", DEFAULT_LABEL_TIMEOUT)
    ] = None,
    settle_after: Annotated[
        Text, flag("DURATION|auto", "By when nearly all labels have come.", "auto")
    ] = None,
    timezone: Annotated[Text, options.timezone_option()] = None,
    default_label: Annotated[
        Text, flag("LABEL", "The label of a prediction that has none at --label-timeout.")
    ] = None,
    champion: Annotated[Text, options.champion_option()] = None,
    loss: Annotated[Text, options.loss_option()] = None,
    max_ids: Annotated[
        int | None, flag("COUNT", "The most ids to remember, in all streams.", DEFAULT_MAX_IDS)
    ] = None,
    max_streams: Annotated[
        int | None, flag("COUNT", "Refuse events for streams beyond this many.", MAX_STREAMS)
    ] = None,
    key: Annotated[Text, flag("FILE", "The service's secret key, which turns CURVE on.")] = None,
    allow: Annotated[Text, flag("DIR", "The public keys of the clients that may connect.")] = None,
    subscribe_key: Annotated[Text, flag("FILE", "The --subscribe publisher's public key.")] = None,
    insecure: Annotated[
        bool, switch("--insecure", "Permit endpoints beyond loopback without keys.")
    ] = False,
    stop_on_eof: Annotated[bool, switch("--stop-on-eof", "Also stop when stdin closes.")] = False,
) -> None:
    """Take events over ZeroMQ and publish snapshots of their metrics.

    An endpoint is `tcp://HOST:PORT` or `ipc://PATH`; the port `*` takes a free one.
    Ctrl-C or SIGTERM publishes a last snapshot and stops. SIGHUP reads the config file again.
    """
    given: dict[str, Any] = dict(locals())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    if (task is None) == (config is None):
        raise UsageError("give either --task, for every stream, or a --config file")
    # Most flags are arguments of `Service` as they are.
    del given["stop_on_eof"]
    given["windows"], given["segments"] = given.pop("window"), given.pop("segment")
    given["task"], given["subscribe"] = task and task.value, subscribe or ()
    given["classes"], given["logits"] = options.class_names(classes), logits or None
    given["default_label"] = _label(default_label, task)
    for name in ("interval", "history", "label_timeout", "settle_after"):
        if given[name] is not None and (name, given[name]) != ("settle_after", "auto"):
            given[name] = duration(given[name], _flag_of(name))
    for name in ("http_token", "http_write_token"):
        given[name] = _token(given.pop(f"{name}_file"), _flag_of(f"{name}_file"))
    with bad_flags(ValueError, ServiceError):
        service = Service(**given)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop())
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    if stop_on_eof:
        threading.Thread(target=_stop_on_eof, args=(service,), daemon=True).start()
    with options.failures(ServiceError):
        service.run()


def _flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _token(path: str | None, option: str) -> str | None:
    """From a file, since any user can read a command line. The error does not quote the name,
    which may be the token given by mistake."""
    try:
        return None if path is None else Path(path).read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UsageError(f"{option}: cannot read it: {error.strerror}") from None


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
