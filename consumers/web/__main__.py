"""The HTTP process. Its arguments are the service's pid, its channel, and the listener."""

import asyncio
import logging
import os
import socket
import sys
import threading
import time
from contextlib import suppress

from ..transport.child import encode_lines
from .messages import Logged
from .server import serve

_NICENESS = 10
_LOOK_SECONDS = 0.05
_UNSENT_LOG_BYTES = 1 << 20
"""A suspended service reads nothing, so past this the log is dropped."""


class _ToService(logging.Handler):
    def __init__(self, transport: asyncio.WriteTransport) -> None:
        super().__init__()
        self._transport, self._loop = transport, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record).encode(errors="backslashreplace").decode()
        self._loop.call_soon_threadsafe(self._send, Logged(record.levelno, text))

    def _send(self, message: Logged) -> None:
        transport = self._transport
        if not transport.is_closing() and transport.get_write_buffer_size() < _UNSENT_LOG_BYTES:
            transport.write(encode_lines([message]))


def _end_with(service: int) -> None:
    """The channel's end is no proof against a kill, as a fork of the service may hold it open."""
    while os.getppid() == service:
        time.sleep(_LOOK_SECONDS)
    os._exit(1)


async def _main(service: int, channel: int, listener: int) -> None:
    with suppress(PermissionError):  # Where processors are short, counting comes first.
        os.nice(_NICENESS)
    threading.Thread(target=_end_with, args=(service,), daemon=True).start()
    end = socket.socket(fileno=channel)
    reader, writer = await asyncio.open_unix_connection(sock=end, limit=sys.maxsize)
    logging.basicConfig(format="%(message)s", handlers=[_ToService(writer.transport)])
    status = 0
    try:
        await serve(reader, writer, socket.socket(fileno=listener))
    except Exception:
        logging.exception("the HTTP process met an error")
        status = 1
    await asyncio.sleep(0)  # For the last of the log to go.
    os._exit(status)  # A plain exit would wait for a job whose answer nobody is left to take.


if __name__ == "__main__":
    asyncio.run(_main(*map(int, sys.argv[1:])))
