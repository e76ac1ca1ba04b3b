"""``streameval replay``: sends a log to a running service."""

import math
from typing import Annotated

from typer import Option

from ...protocol.wire import INGEST_ENDPOINT
from . import logs
from .options import Key, ServerKey, Task, UsageError, task_option
from .sending import Delivery, Timeout, To


@logs.reads_log
def replay(
    options: logs.LogOptions,
    to: To = INGEST_ENDPOINT,
    speed: Annotated[
        float | None,
        Option(metavar="TIMES", help="Keep to the log's own times, this many times as fast."),
    ] = None,
    keep_ts: Annotated[
        bool | None,
        Option(
            "--keep-ts/--as-now",
            help="Send the log's times, or the time of sending.",
            show_default="--keep-ts, unless --speed is given",
        ),
    ] = None,
    task: Annotated[Task | None, task_option("Check labels before sending, as")] = None,
    timeout: Timeout = "30s",
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Send a log of predictions and labels to a running service."""
    inputs = options.inputs(task)
    if speed is not None and not 0 < speed < math.inf:
        raise UsageError(f"--speed is {speed}: expected a number above 0")
    delivery = Delivery(to, inputs.stream, inputs.model, timeout, key, server_key)
    timed = speed is None if keep_ts is None else keep_ts
    delivery.send_log(inputs, options, ["ts"] if speed or keep_ts else [], speed, timed=timed)
