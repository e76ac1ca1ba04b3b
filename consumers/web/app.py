"""The routes. All are read-only, and read nothing but the feed and the history."""

import asyncio
import math
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor
from typing import Annotated, TypeVar

import msgspec
from msgspec.json import encode
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..series import Json
from ..store.history import History, Query
from . import prometheus, reading
from .access import Access
from .assets import POLICY, STYLES, VIEWS, asset, document
from .feed import Feed
from .pace import paced
from .recorder import Recorder
from .vocabulary import vocabulary

REQUESTS_A_SECOND = 200

_JSON = "application/json"
_CHUNK_BYTES = 256 << 10
_SCRIPTS = (*VIEWS, "live.js")
_TYPES = dict.fromkeys(STYLES, "text/css") | dict.fromkeys(_SCRIPTS, "text/javascript")
_HEADERS = {
    "Content-Security-Policy": (
        f"{POLICY}; script-src 'self'; style-src 'self'; connect-src 'self';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_Q = TypeVar("_Q")
_Endpoint = Callable[[Request], Awaitable[Response]]


class _Names(msgspec.Struct, forbid_unknown_fields=True):
    stream: str | None = None
    model: str | None = None


class _Selection(_Names):
    window: str | None = None
    label: str | None = msgspec.field(name="class", default=None)


class _Range(_Names):
    window: str | None = None
    metric: list[str] = []
    since: float = -math.inf
    until: float = math.inf
    points: Annotated[int, msgspec.Meta(ge=2, le=5000)] = 1000


class Gate:
    """Lets requests in at a bounded rate, and only those that ``Access`` takes."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._turnstile = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async with self._turnstile:
            await asyncio.sleep(1 / REQUESTS_A_SECOND)
        app, headers = self._app, Headers(scope=scope)
        if not self._access.takes_host(headers.get("host", "")):
            app = PlainTextResponse("on loopback, the Host must be localhost or its address\n", 403)
        elif not self._access.takes_credentials(headers.get("authorization", "")):
            text = "give the token as a bearer token, or as the password of any user\n"
            app = PlainTextResponse(text, 401, {"WWW-Authenticate": 'Basic realm="streameval"'})
        await app(scope, receive, send_with_headers)


class Site:
    """Work of any size goes to an executor, so that ``/healthz`` is answered meanwhile.

    Scrapes have one of their own, and those that come during another share its answer.
    """

    def __init__(
        self,
        feed: Feed,
        history: History,
        recorder: Recorder,
        about: Json,
        executors: tuple[Executor, Executor],
    ) -> None:
        self._feed = feed
        self._history = history
        self._recorder = recorder
        self._about = about
        self._reader, self._scraper = executors
        self._scrape: asyncio.Future[bytes] | None = None

    def app(self) -> Starlette:
        # Relative addresses, so that a proxy may serve the page under any path.
        head = "\n".join(f'<link rel="stylesheet" href="static/{name}">' for name in STYLES)
        scripts = "\n".join(f'<script src="static/{name}"></script>' for name in _SCRIPTS)
        endpoints = {
            "/": _constant(document("streameval", head, scripts), "text/html"),
            "/healthz": self._health,
            "/metrics": self._metrics,
            "/api/status": self._answer(msgspec.Struct, lambda _: [encode(self._status())]),
            "/api/snapshots": self._answer(_Names, self._snapshots),
            "/api/history": self._answer(_Range, self._past),
            "/api/page": self._answer(_Selection, self._page),
            "/api/vocabulary": _constant(encode(vocabulary()), _JSON),
            **{f"/static/{name}": _constant(asset(name), kind) for name, kind in _TYPES.items()},
        }
        return Starlette(routes=[Route(path, endpoint) for path, endpoint in endpoints.items()])

    def _answer(self, kind: type[_Q], make: Callable[[_Q], Sequence[bytes]]) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            query = _parse(request.query_params, kind)
            work = asyncio.get_running_loop().run_in_executor(self._reader, make, query)
            return _response(await work, _JSON)

        return endpoint

    def _status(self) -> Json:
        status: Json = msgspec.json.decode(self._feed.status)
        return status | {"stalled": self._feed.trouble(), "history_error": self._recorder.error}

    async def _health(self, request: Request) -> Response:
        if (trouble := self._feed.trouble()) is None:
            return PlainTextResponse("ok\n")
        return PlainTextResponse(
            f"stalled: {self._status().get('storage_error') or trouble}\n", 503
        )

    async def _metrics(self, request: Request) -> Response:
        if self._scrape is None or self._scrape.done():
            self._scrape = asyncio.get_running_loop().run_in_executor(
                self._scraper,
                prometheus.exposition,
                self._feed.snapshots().values(),
                self._status(),
            )
        return _response([await asyncio.shield(self._scrape)], prometheus.CONTENT_TYPE)

    def _snapshots(self, query: _Names) -> list[bytes]:
        chosen = [
            snapshot
            for (stream, model), snapshot in self._feed.snapshots().items()
            if query.stream in (None, stream) and query.model in (None, model)
        ]
        return [b"[", *[piece for each in chosen for piece in (b",", each)][1:], b"]"]

    def _past(self, query: _Range) -> list[bytes]:
        if not query.since <= query.until:
            raise HTTPException(400, "since and until are Unix seconds, the earlier first\n")
        try:
            answer = self._history.read(Query(*msgspec.structs.astuple(query)))
            about = next(answer)
        except sqlite3.Error as error:
            raise HTTPException(503, f"cannot read the history: {error}\n") from None
        return [encode({"series": [msgspec.Raw(encode(each)) for each in paced(answer)]} | about)]

    def _page(self, query: _Selection) -> list[bytes]:
        """All that the page shows but history, from one moment."""
        snapshots = self._feed.snapshots()
        chosen = snapshots.get((query.stream or "", query.model or ""))
        listed = (each for key, each in snapshots.items() if not chosen or key[0] == query.stream)
        models = reading.briefs(listed)
        page = {
            "status": self._status() | {"service": self._about},
            # Apart, since JavaScript would put the keys that are numbers first.
            "windows": {model.stream: list(model.windows) for model in models},
            "models": models,
            "snapshot": chosen and reading.detail(chosen, query.window, query.label),
        }
        return [encode(page)]


def _constant(content: str | bytes, kind: str) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind)

    return endpoint


def _parse(given: QueryParams, kind: type[_Q]) -> _Q:
    fields = {key: given.getlist(key) if key == "metric" else given[key] for key in given}
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"bad query: {error}\n") from None


def _response(pieces: Sequence[bytes], kind: str) -> Response:
    """Sent a little at a time, so that a slow client holds no copy of it."""

    async def chunks() -> AsyncIterator[memoryview]:
        for piece in pieces:
            for start in range(0, len(piece), _CHUNK_BYTES):
                yield memoryview(piece)[start : start + _CHUNK_BYTES]

    length = str(sum(map(len, pieces)))
    return StreamingResponse(chunks(), headers={"Content-Length": length}, media_type=kind)
