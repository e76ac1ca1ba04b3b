"""What the HTTP process does: follow the service, answer requests and record the history."""

import asyncio
import errno
import logging
import os
import socket
import sqlite3
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..reporting import printable
from ..store.history import History
from .admission import Admission
from .app import Site
from .channel import Channel
from .messages import Failed, Setup

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
REQUEST_SECONDS = 60.0
"""For a request to come and its answer to be taken."""

_RECORD_SECONDS = 0.4

_log_once = cache(logger.error)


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


def _on_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Out of descriptors, asyncio logs a traceback for each of its many tries to accept."""
    if getattr(context.get("exception"), "errno", None) in (errno.EMFILE, errno.ENFILE):
        _log_once("the HTTP process has reached the limit of open files, so requests wait")
    else:
        loop.default_exception_handler(context)


async def serve(channel: Channel, listener: socket.socket) -> None:
    """Return once the service has stopped, and its last snapshots are in the history."""
    asyncio.get_running_loop().set_exception_handler(_on_loop_error)
    setup = await channel.receive()
    assert isinstance(setup, Setup)
    folder = None if setup.folder is None else Path(os.fsdecode(setup.folder))
    try:
        history = History(folder, setup.retention)
    except (OSError, sqlite3.Error) as error:
        channel.send(Failed(printable(f"cannot use the history in {folder}: {error}")))
        return
    site = Site(setup, channel, history)
    server = _server(Admission(site.app(), setup.access))

    async def follow() -> None:
        await channel.follow(site.latest)
        await asyncio.sleep(0)  # For the last answers to go out.
        async with site.asking:
            # Or the last snapshots would wait behind their requests.
            for connection in list(server.server_state.connections):
                connection.transport.abort()

    def finish() -> None:
        site.recorder.record(last=True)
        history.close()

    async with asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(server.serve([listener]))
        following = tasks.create_task(follow())
        channel.show_life()
        while not (await asyncio.wait([following], timeout=_RECORD_SECONDS))[0]:
            await site.in_turn(site.recorder.record)
        await site.in_turn(finish)
        serving.cancel()


def _server(app: Admission) -> uvicorn.Server:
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
