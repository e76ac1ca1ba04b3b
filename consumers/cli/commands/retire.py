"""``streameval retire``: ends a model's snapshots and alerts in a running service."""

from typing import Annotated

import typer

from ...protocol.wire import INGEST_ENDPOINT
from ...reporting import printable
from .options import Key, ServerKey, argument
from .sending import Delivery, Timeout, To


def retire(
    stream: Annotated[str, argument("STREAM", "The model's stream.")],
    model: Annotated[str, argument("MODEL", "The model to retire.")],
    to: To = INGEST_ENDPOINT,
    timeout: Timeout = "30s",
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """End a model's snapshots and alerts in a running service.

    Its periods stay, and a new prediction brings it back.
    """
    delivery = Delivery(to, stream, model, timeout, key, server_key)
    with delivery.producer as producer:
        delivery.sent += producer.retire()
        delivery.confirm()
    if delivery.losses:
        raise typer.TyperException(delivery.losses[0])
    print(printable(f"retired model {model!r} of stream {stream!r}"))
