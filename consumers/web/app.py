"""The routes."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec.json import decode, encode
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from streameval.accumulators import METRICS
from streameval.monitor import check_name, parse_window

from ..store.history import History, Query
from ..store.series import Json
from . import posts, prometheus
from .assets import STYLES, VIEWS, asset, document
from .latest import Latest
from .messages import DetailQuery, PeriodsQuery
from .periods import Asker
from .recorder import Recorder
from .shaping import Selection, brief, detail, question
from .vocabulary import OUTLOOK, vocabulary

_JSON = "application/json"
_CHUNK_BYTES = 256 << 10
_DETAIL_SECONDS = 3.0
_SCRIPTS = (*VIEWS, "live.js")
_TYPES = dict.fromkeys(STYLES, "text/css") | dict.fromkeys(_SCRIPTS, "text/javascript")

_Q = TypeVar("_Q")
_Endpoint = Callable[[Request], Awaitable[Response]]


class _Nothing(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Names(_Nothing):
    stream: str | None = None
    model: str | None = None


class Site:
    """A long job runs off the event loop, so that ``/healthz`` is answered meanwhile. It holds
    ``turn``, as the recorder does, which bounds the memory and gives the history one user."""

    def __init__(
        self,
        latest: Latest,
        history: History,
        recorder: Recorder,
        asker: Asker,
        poster: posts.Poster,
        writing: str,
        about: Json,
        turn: asyncio.Lock,
    ) -> None:
        self._latest = latest
        self._history = history
        self._recorder = recorder
        self._asker = asker
        self._poster = poster
        self._writing = writing
        self._about = about
        self._turn = turn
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
            "/api/periods": self._periods,
            "/api/history": self._history_of,
            "/api/page": self._page_of,
            "/api/vocabulary": _constant(encode(vocabulary()), _JSON),
            **{f"/static/{name}": _constant(asset(name), kind) for name, kind in _TYPES.items()},
        }
        routes = [Route(path, endpoint) for path, endpoint in endpoints.items()]
        return Starlette(
            routes=[Route(posts.PATH, self._poster.endpoint, methods=["POST"]), *routes]
        )

    async def _in_turn(self, request: Request, make: Callable[[], bytes]) -> Response:
        async with self._turn:
            # Or clients that give up and ask again would queue work without end.
            if await request.is_disconnected():
                return Response()
            return _response([await asyncio.to_thread(make)], _JSON)

    async def _history_of(self, request: Request) -> Response:
        query = _parse(request.query_params, Query)
        return await self._in_turn(request, lambda: self._past(query))

    async def _page_of(self, request: Request) -> Response:
        query = _parse(request.query_params, Selection)
        chosen = self._latest.snapshots.get((query.stream, query.model))
        wanted = question(chosen.content, query) if chosen else None
        details = await self._details(wanted) if wanted else b"{}"
        return await self._in_turn(request, lambda: self._page(query, decode(details)))

    async def _details(self, query: DetailQuery) -> bytes:
        """The page does without them rather than wait long."""
        if not self._latest.trouble(time.monotonic()):
            with suppress(TimeoutError):
                async with asyncio.timeout(_DETAIL_SECONDS), self._asker.turn:
                    if (answer := await self._asker.ask(query)).error is None:
                        return bytes(answer.rows)
        return b"{}"

    def _status(self) -> Json:
        stalled = self._latest.trouble(time.monotonic())
        own = {"stalled": stalled, "history_error": self._recorder.error}
        return self._latest.status | own | {"http_write": self._writing}

    async def _health(self, request: Request) -> Response:
        if (status := self._status())["stalled"] is None:
            return PlainTextResponse("ok\n")
        cause = status.get("storage_error") or status["stalled"]
        return PlainTextResponse(f"stalled: {cause}\n" if request["may_read"] else "stalled\n", 503)

    async def _latest_status(self, request: Request) -> Response:
        _parse(request.query_params, _Nothing)
        return Response(encode(self._status()), media_type=_JSON)

    async def _metrics(self, request: Request) -> Response:
        """Scrapes that overlap share one answer."""
        if self._scrape is None or self._scrape.done():
            self._scrape = asyncio.create_task(self._exposition())
        return _response([await asyncio.shield(self._scrape)], prometheus.CONTENT_TYPE)

    async def _exposition(self) -> bytes:
        async with self._turn:
            snapshots = self._latest.contents().values()
            return await asyncio.to_thread(prometheus.exposition, snapshots, self._status())

    async def _snapshots(self, request: Request) -> Response:
        query = _parse(request.query_params, _Names)
        _check_names(query)
        chosen = [
            snapshot.payload
            for (stream, model), snapshot in self._latest.snapshots.items()
            if query.stream in (None, stream) and query.model in (None, model)
        ]
        listed = [piece for each in chosen for piece in (b",", each)][1:]
        return _response([b"[", *listed, b"]"], _JSON)

    async def _periods(self, request: Request) -> Response:
        query = _parse(request.query_params, PeriodsQuery)
        _check_names(query)
        query.since, query.until = map(_seconds_or_text, (query.since, query.until))
        async with self._asker.turn:
            if await request.is_disconnected():
                return Response()
            if stalled := self._latest.trouble(time.monotonic()):
                raise HTTPException(503, f"stalled: {stalled}\n")
            answer = await self._asker.ask(query)
        if answer.error is not None:
            raise HTTPException(answer.status, f"{answer.error}\n")
        return _response([bytes(answer.rows)], _JSON)

    def _past(self, query: Query) -> bytes:
        self._check_range(query)
        try:
            return encode(self._history.read(query))
        except sqlite3.Error as error:
            raise HTTPException(503, f"cannot read the history: {error}\n") from None

    def _check_range(self, query: Query) -> None:
        """Refuse what can never match. A name that has no history yet may have one later."""
        _check_names(query)
        with _bad_query():
            if not query.since <= query.until:
                raise ValueError("since and until are Unix seconds, the earlier first")
            if query.window is not None:
                parse_window(query.window)
            snapshots = self._latest.contents().values()
            tasks = {each["task"] for each in snapshots if each["stream"] == query.stream}
            known = dict.fromkeys(each.name for task in tasks or METRICS for each in METRICS[task])
            known |= dict.fromkeys(OUTLOOK)
            for name in query.metric:
                if name not in known:
                    raise ValueError(f"metric is {name!r}: expected one of {', '.join(known)}")

    def _page(self, query: Selection, details: Json) -> bytes:
        """All that the page shows but history and periods."""
        snapshots = self._latest.contents()
        chosen = snapshots.get((query.stream, query.model))
        listed = (each for key, each in snapshots.items() if not chosen or key[0] == query.stream)
        models = [brief(each) for each in listed]
        page = {
            "status": self._status() | {"service": self._about},
            # Apart, since JavaScript would put the keys that are numbers first.
            "windows": {model["stream"]: list(model["windows"]) for model in models},
            "models": models,
            "snapshot": chosen and detail(chosen, query, details),
        }
        return encode(page)


def _constant(content: str | bytes, kind: str) -> _Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind)

    return endpoint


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


def _seconds_or_text(given: float | str | None) -> float | str | None:
    with suppress(ValueError):
        if given is not None and math.isfinite(seconds := float(given)):
            return seconds
    return given


def _check_names(query: _Names | Query | PeriodsQuery) -> None:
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
                await asyncio.sleep(0)  # Or each write to a client that has gone is logged.

    length = str(sum(map(len, pieces)))
    return StreamingResponse(chunks(), headers={"Content-Length": length}, media_type=kind)
