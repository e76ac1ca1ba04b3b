"""The routes. All are read-only, and read nothing but the feed and the history."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import msgspec
from msgspec.json import encode
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streameval.accumulators import METRICS
from streameval.monitor import check_name, parse_window

from ..store.history import History, Query
from ..store.series import Json
from . import pace, prometheus
from .access import Access
from .assets import POLICY, STYLES, VIEWS, asset, document
from .feed import Feed
from .recorder import Recorder
from .vocabulary import vocabulary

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


class _Nothing(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Names(_Nothing):
    stream: str | None = None
    model: str | None = None


class _Selection(_Names):
    window: str | None = None
    label: str | None = msgspec.field(name="class", default=None)


class Gate:
    """Lets in the requests that ``Access`` takes, and sends answers only at the pace allowed."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._turnstile = asyncio.Lock()
        """Long answers leave one by one, so that each is paid for before the next begins."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_turn(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                long = int(headers.get("content-length", 0)) > _CHUNK_BYTES
                async with self._turnstile if long else nullcontext():
                    await asyncio.sleep(pace.ALLOWANCE.charge())
            await send(message)

        app, headers = self._app, Headers(scope=scope)
        if not self._access.takes_host(headers.get("host", "")):
            app = PlainTextResponse("on loopback, the Host must be localhost or its address\n", 403)
        elif not self._access.takes_credentials(headers.get("authorization", "")):
            text = "give the token as a bearer token, or as the password of any user\n"
            app = PlainTextResponse(text, 401, {"WWW-Authenticate": 'Basic realm="streameval"'})
        await app(scope, receive, send_in_turn)


class Site:
    """Long work goes to other threads, so that ``/healthz`` is answered meanwhile: one page or
    history at a time, and one scrape, whose answer those that come during it share."""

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
        self._turn = asyncio.Lock()
        self._scrape: asyncio.Future[bytes] | None = None

    def app(self) -> Starlette:
        # Relative addresses, so that a proxy may serve the page under any path.
        head = "\n".join(f'<link rel="stylesheet" href="static/{name}">' for name in STYLES)
        scripts = "\n".join(f'<script src="static/{name}"></script>' for name in _SCRIPTS)
        endpoints = {
            "/": _constant(document("streameval", head, scripts), "text/html"),
            "/healthz": self._health,
            "/metrics": self._metrics,
            "/api/status": self._latest_status,
            "/api/snapshots": self._snapshots,
            "/api/history": self._in_turn(Query, self._past),
            "/api/page": self._in_turn(_Selection, self._page),
            "/api/vocabulary": _constant(encode(vocabulary()), _JSON),
            **{f"/static/{name}": _constant(asset(name), kind) for name, kind in _TYPES.items()},
        }
        return Starlette(routes=[Route(path, endpoint) for path, endpoint in endpoints.items()])

    def _in_turn(self, kind: type[_Q], make: Callable[[_Q], bytes]) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            query = _parse(request.query_params, kind)
            async with self._turn:
                # Or clients that give up and ask again would queue work without end.
                if await request.is_disconnected():
                    return Response()
                return _response([await _run(self._reader, make, query)], _JSON)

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

    async def _latest_status(self, request: Request) -> Response:
        _parse(request.query_params, _Nothing)
        return Response(encode(self._status()), media_type=_JSON)

    async def _metrics(self, request: Request) -> Response:
        if self._scrape is None or self._scrape.done():
            snapshots = self._feed.snapshots().values()
            self._scrape = _run(self._scraper, prometheus.exposition, snapshots, self._status())
        return _response([await asyncio.shield(self._scrape)], prometheus.CONTENT_TYPE)

    async def _snapshots(self, request: Request) -> Response:
        query = _parse(request.query_params, _Names)
        _check_names(query)
        chosen = [
            snapshot.payload
            for (stream, model), snapshot in self._feed.snapshots().items()
            if query.stream in (None, stream) and query.model in (None, model)
        ]
        listed = [piece for each in chosen for piece in (b",", each)][1:]
        return _response([b"[", *listed, b"]"], _JSON)

    def _past(self, query: Query) -> bytes:
        self._check_range(query)
        try:
            answer = self._history.read(query)
            about = next(answer)
        except sqlite3.Error as error:
            raise HTTPException(503, f"cannot read the history: {error}\n") from None
        series = [msgspec.Raw(encode(each)) for each in pace.paced(answer)]
        return encode({"series": series} | about)

    def _check_range(self, query: Query) -> None:
        """Refuse what can never match. A name that has no history yet may have one later."""
        _check_names(query)
        with _bad_query():
            if not query.since <= query.until:
                raise ValueError("since and until are Unix seconds, the earlier first")
            if query.window is not None:
                parse_window(query.window)
            models = (
                each for key, each in self._feed.snapshots().items() if key[0] == query.stream
            )
            tasks = [model.brief.task] if (model := next(models, None)) else METRICS
            known = dict.fromkeys(metric.name for task in tasks for metric in METRICS[task])
            for name in query.metric:
                if name not in known:
                    raise ValueError(f"metric is {name!r}: expected one of {', '.join(known)}")

    def _page(self, query: _Selection) -> bytes:
        """All that the page shows but history, from one moment."""
        snapshots = self._feed.snapshots()
        chosen = snapshots.get((query.stream or "", query.model or ""))
        listed = (each for key, each in snapshots.items() if not chosen or key[0] == query.stream)
        models = [each.brief for each in pace.paced(listed)]
        page = {
            "status": self._status() | {"service": self._about},
            # Apart, since JavaScript would put the keys that are numbers first.
            "windows": {model.stream: list(model.windows) for model in models},
            "models": models,
            "snapshot": chosen and chosen.detail(query.window, query.label),
        }
        return encode(page)


def _constant(content: str | bytes, kind: str) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind)

    return endpoint


def _run(
    executor: Executor, make: Callable[..., bytes], *arguments: object
) -> asyncio.Future[bytes]:
    def work() -> bytes:
        pace.rest()  # For the end of the job before.
        return make(*arguments)

    return asyncio.get_running_loop().run_in_executor(executor, work)


@contextmanager
def _bad_query() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise HTTPException(400, f"bad query: {error}\n") from None


def _parse(given: QueryParams, kind: type[_Q]) -> _Q:
    with _bad_query():
        for key in given:
            if key != "metric" and len(given.getlist(key)) > 1:
                raise ValueError(f"{key} is given more than once")
        fields = {key: given.getlist(key) if key == "metric" else given[key] for key in given}
        return msgspec.convert(fields, kind, strict=False)


def _check_names(query: _Names | Query) -> None:
    with _bad_query():
        for field, name in (("stream", query.stream), ("model", query.model)):
            if name is not None:
                check_name(field, name)


def _response(pieces: Sequence[bytes], kind: str) -> Response:
    """Sent a little at a time, so that a slow client holds no copy of it."""

    async def chunks() -> AsyncIterator[memoryview]:
        for piece in pieces:
            for start in range(0, len(piece), _CHUNK_BYTES):
                yield memoryview(piece)[start : start + _CHUNK_BYTES]

    length = str(sum(map(len, pieces)))
    return StreamingResponse(chunks(), headers={"Content-Length": length}, media_type=kind)
