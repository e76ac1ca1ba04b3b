"""Runs the HTTP side and the history on threads of their own."""

import asyncio
import os
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from operator import attrgetter
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..store import StateError, history
from ..store.series import Json
from .access import Access
from .app import Gate, Site
from .feed import Feed
from .recorder import Recorder

MAX_CONNECTIONS = 64
REQUEST_SECONDS = 60.0
"""For a request to come and its answer to be taken."""


class _Connection(H11Protocol):
    """uvicorn would keep any number of silent clients for ever, and with them the descriptors
    that the service needs. Here the one that has been longest about its request makes room."""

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


class Web:
    """Takes the address and checks the history in ``folder``, but changes no file until ``start``.

    Raises:
        OSError: The address cannot be had.
        StateError: The history cannot be used.
    """

    def __init__(self, access: Access, feed: Feed, folder: Path | None, retention: float) -> None:
        if folder is not None:
            history.check(folder)
        self.feed = feed
        self._access, self._folder, self._retention = access, folder, retention
        self._resources = ExitStack()
        try:
            self._socket = self._resources.enter_context(access.listen())
        except OSError as error:
            known = isinstance(error, socket.gaierror) or not error.errno
            raise OSError(error.strerror if known else os.strerror(error.errno or 0)) from None
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def start(self, ingest: str | None, stream: str, settings: Json) -> None:
        """The arguments are for the page's example of a first event."""
        keep = self._resources.enter_context
        try:
            past = keep(closing(history.History(self._folder, self._retention)))
        except (OSError, sqlite3.Error) as error:
            raise StateError(f"cannot use the history in {self._folder}: {error}") from None
        recorder = keep(closing(Recorder(self.feed, past)))
        reader, scraper = (keep(ThreadPoolExecutor(1, "streameval-http")) for _ in range(2))
        about = {"ingest": ingest, "stream": stream, "task": settings["task"]}
        about["classes"] = settings.get("classes")
        site = Site(self.feed, past, recorder, about, (reader, scraper))
        config = uvicorn.Config(
            Gate(site.app(), self._access),
            http=_Connection,
            ws="none",
            loop="asyncio",
            lifespan="off",
            backlog=2 * MAX_CONNECTIONS,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(),), name="streameval-http", daemon=True
        )
        self._thread.start()
        self._resources.callback(self._stop)

    def close(self) -> None:
        self._resources.close()

    async def _serve(self) -> None:
        server = self._server
        serving = asyncio.create_task(server.serve([self._socket]))
        # Once told to stop, uvicorn waits for its clients, and a slow one must not hold that up.
        while not (await asyncio.wait([serving], timeout=0.1))[0]:
            for connection in list(server.server_state.connections) if server.should_exit else ():
                connection.transport.abort()
        await serving

    def _stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
