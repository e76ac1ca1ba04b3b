"""``streameval watch``: a running service's metrics, in the terminal or down a pipe."""

import logging
from typing import Annotated

from ... import Subscriber
from ...client.environment import SUBSCRIBER_ENDPOINT
from ...protocol.wire import PUBLISH_ENDPOINT
from ..views.outputs import JsonView, readable_view, until_stopped
from .options import Key, ServerKey, Text, UsageError, argument, bad_flags, flag, switch


def watch(
    endpoint: Annotated[
        str, argument("ENDPOINT", "The service's --publish endpoint.", envvar=SUBSCRIBER_ENDPOINT)
    ] = PUBLISH_ENDPOINT,
    stream: Annotated[Text, flag("NAME", "Only this stream.")] = None,
    model: Annotated[Text, flag("NAME", "Only models of this name.")] = None,
    window: Annotated[Text, flag("NAME", "Show this window first, with its confusion.")] = None,
    json: Annotated[bool, switch("--json", "Print each snapshot as a line of JSON.")] = False,
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Show a running service's metrics live, until Ctrl-C.

    Without a terminal, prints a plain line for each window of each snapshot.
    """
    if json and window is not None:
        raise UsageError("--window does not apply to --json, which prints whole snapshots")
    if (key is None) != (server_key is None):
        raise UsageError(
            "--key and --server-key go together: your secret key and the service's public one"
        )
    # The view says why it is turned away, and a log line would break into the screen.
    logger = logging.getLogger(Subscriber.__module__)
    logger.disabled = True
    kind = JsonView if json else readable_view()
    try:
        with (
            bad_flags(ValueError),
            until_stopped(),
            Subscriber(endpoint, stream, model, key=key, server_key=server_key) as subscriber,
            kind(subscriber, endpoint, window) as view,
        ):
            while True:
                view.follow()
    finally:
        logger.disabled = False
