"""What the HTTP process does: follow the service, answer requests and record the history."""

import asyncio
import errno
import logging
import os
import socket
import sqlite3
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import uvicorn
from msgspec.json import Decoder, decode
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..reporting import printable
from ..store.history import History
from ..transport.child import encode_lines
from .access import Access
from .app import Site
from .gate import Gate
from .latest import Latest
from .messages import EventsTaken, Periods, Setup, Started, ToWeb
from .periods import Asker
from .posts import Poster
from .recorder import Recorder

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
REQUEST_SECONDS = 60.0
"""For a request to come and its answer to be taken."""

_RECORD_SECONDS = 0.4

_decode = Decoder(ToWeb).decode


class _Connection(H11Protocol):
    """uvicorn would keep any number of silent clients for ever, until no descriptor was left for
    a scrape. Here the one that has been longest about its request makes room."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.timer = self.loop.call_later(REQUEST_SECONDS, transport.abort)
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            ours = (each for each in self.connections if isinstance(each, _Connection))
            slowest = min(ours, key=attrgetter("timer"))
            self.connections.discard(slowest)
            slowest.transport.abort()

    def on_response_complete(self) -> None:
        self.timer.cancel()
        self.timer = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.timer.cancel()
        super().connection_lost(exc)


class _LoopErrors:
    """Out of descriptors, asyncio logs a traceback for each of its many tries to accept."""

    def __init__(self) -> None:
        self._said = False

    def __call__(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if not isinstance(error, OSError) or error.errno not in (errno.EMFILE, errno.ENFILE):
            loop.default_exception_handler(context)
        elif not self._said:
            self._said = True
            logger.error("the HTTP process has reached the limit of open files, so requests wait")


async def serve(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener: socket.socket
) -> None:
    """Return once the service has stopped, and its last snapshots are in the history."""
    asyncio.get_running_loop().set_exception_handler(_LoopErrors())
    setup = decode(await reader.readuntil(), type=Setup)
    folder = None if setup.folder is None else Path(os.fsdecode(setup.folder))
    try:
        history = History(folder, setup.retention)
    except (OSError, sqlite3.Error) as error:
        cause = printable(f"cannot use the history in {folder}: {error}")
        writer.write(encode_lines([Started(cause)]))
        return
    latest, turn = Latest(setup.latest), asyncio.Lock()
    recorder, asker = Recorder(latest, history), Asker(writer)
    access = Access(setup.address, setup.token, setup.write, setup.write_token)
    poster = Poster(writer, latest)
    site = Site(latest, history, recorder, asker, poster, access.writing, setup.about, turn)
    server = _server(Gate(site.app(), access))

    async def follow() -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                if isinstance(message := _decode(await reader.readuntil()), Periods):
                    asker.take(message)
                elif isinstance(message, EventsTaken):
                    poster.take(message)
                else:
                    latest.take(message)
        await poster.close()
        await asker.close()
        # Or the last snapshots would wait behind their requests.
        for connection in list(server.server_state.connections):
            connection.transport.abort()

    async with asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(server.serve([listener]))
        following = tasks.create_task(follow())
        writer.write(encode_lines([Started()]))
        while not (await asyncio.wait([following], timeout=_RECORD_SECONDS))[0]:
            async with turn:
                await asyncio.to_thread(recorder.record)
        async with turn:
            recorder.record(last=True)
            history.close()
        serving.cancel()


def _server(app: Gate) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        backlog=2 * MAX_CONNECTIONS,
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    config.load()
    return uvicorn.Server(config)
