"""The HTTP process. Its arguments are the service's pid, its channel, and the listener."""

import asyncio
import logging
import os
import socket
import sys
import threading
import time
from contextlib import suppress

from .channel import Channel
from .server import serve

_NICENESS = 10
_LOOK_SECONDS = 0.05


def _end_with(service: int) -> None:
    """The channel's end is no proof against a kill, as a fork of the service may hold it open."""
    while os.getppid() == service:
        time.sleep(_LOOK_SECONDS)
    os._exit(1)


async def _main(service: int, end: int, listener: int) -> None:
    with suppress(PermissionError):  # Where processors are short, counting comes first.
        os.nice(_NICENESS)
    threading.Thread(target=_end_with, args=(service,), daemon=True).start()
    channel = Channel(*await asyncio.open_unix_connection(sock=socket.socket(fileno=end)))
    logging.basicConfig(format="%(message)s", handlers=[channel])
    status = 0
    try:
        await serve(channel, socket.socket(fileno=listener))
    except Exception:
        logging.exception("the HTTP process met an error")
        status = 1
    await asyncio.sleep(0)  # For the last of the log to go.
    os._exit(status)  # A plain exit would wait for a job whose answer nobody is left to take.


if __name__ == "__main__":
    asyncio.run(_main(*map(int, sys.argv[1:])))
