"""``streameval labels``: sends a file of labels alone to a running service."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from ...protocol.wire import INGEST_ENDPOINT
from . import logs
from .options import Key, ServerKey, Task, task_option
from .sending import Delivery, Timeout, To


@partial(logs.reads_log, without=("labels", "by_position", "label_column", "segment", "model"))
def labels(
    options: logs.LogOptions,
    retract: Annotated[
        bool, Option("--retract", help="Take back the label of each id in the files.")
    ] = False,
    to: To = INGEST_ENDPOINT,
    task: Annotated[Task | None, task_option("Check labels before sending, as")] = None,
    timeout: Timeout = "30s",
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Send labels, by id, to a running service.

    A row without a `ts` takes its file's time of modification, so that sending an old file again
    undoes no later correction.
    """
    given = options.inputs(task, labels_alone=True)
    inputs = replace(given, files=(), labels=given.files, label_columns=given.columns)
    delivery = Delivery(to, inputs.stream, inputs.model, timeout, key, server_key)
    delivery.send_log(replace(inputs, retract=retract), options, [])
