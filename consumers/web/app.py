"""The routes."""

import asyncio
import math
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.json import decode, encode
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from streameval.accumulators import METRICS
from streameval.monitor import check_name, parse_window

from ..store.history import History, Query
from ..store.series import Json
from . import assets, posts, prometheus
from .channel import Channel
from .latest import Latest
from .messages import Answer, DetailQuery, PeriodsQuery, Setup
from .recorder import Recorder
from .shaping import Selection, brief, detail, question
from .vocabulary import OUTLOOK, vocabulary

_JSON = "application/json"
_CHUNK_BYTES = 256 << 10
_PERIODS_SECONDS = 50.0
_DETAIL_SECONDS = 3.0
"""The page does without its details rather than wait long."""

_T = TypeVar("_T")


class _Nothing(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Names(_Nothing):
    stream: str | None = None
    model: str | None = None


class Site:
    """A long job runs off the event loop, so that ``/healthz`` is answered meanwhile. Jobs take
    turns, which bounds the memory and gives the history one user."""

    def __init__(self, setup: Setup, channel: Channel, history: History) -> None:
        self.latest = Latest(setup.latest)
        self.recorder = Recorder(self.latest, history)
        self.asking = asyncio.Lock()
        """The service takes one query at a time."""
        self._setup, self._channel, self._history = setup, channel, history
        self._turn = asyncio.Lock()
        self._scrape: asyncio.Future[bytes | None] | None = None

    def app(self) -> Starlette:
        # Relative addresses, so that a proxy may serve the page under any path.
        head = '<link rel="stylesheet" href="static/page.css">'
        page = assets.document("streameval", head, '<script src="static/page.js"></script>')
        endpoints = {
            "/": _constant(page, "text/html"),
            "/static/page.css": _constant(assets.style(), "text/css"),
            "/static/page.js": _constant(assets.script("live"), "text/javascript"),
            "/healthz": self._health,
            "/metrics": self._metrics,
            "/api/status": self._latest_status,
            "/api/snapshots": self._snapshots,
            "/api/periods": self._periods,
            "/api/history": self._history_of,
            "/api/page": self._page_of,
            "/api/vocabulary": _constant(encode(vocabulary()), _JSON),
        }
        post = Route(
            posts.PATH, posts.Poster(self._channel, self.latest).endpoint, methods=["POST"]
        )
        routes = [post, *(Route(path, endpoint) for path, endpoint in endpoints.items())]
        return Starlette(routes=routes, exception_handlers={HTTPException: _refuse})

    async def in_turn(self, job: Callable[[], _T], request: Request | None = None) -> _T | None:
        async with self._turn:
            self._channel.show_life()  # Here, so that a job that never ends is noticed too.
            # Or clients that give up and ask again would queue work without end.
            if request is not None and await request.is_disconnected():
                return None
            return await asyncio.to_thread(job)

    async def _ask(
        self, query: PeriodsQuery | DetailQuery, request: Request, seconds: float
    ) -> Answer:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), self.asking:
                if stalled := self.latest.trouble():
                    return Answer.failure(503, f"stalled: {stalled}")
                if not await request.is_disconnected():
                    return await self._channel.ask(query)
        return Answer.failure(503, "the service does not answer")

    def _status(self) -> Json:
        own = {"stalled": self.latest.trouble(), "history_error": self.recorder.error}
        return self.latest.status | own | {"http_write": self._setup.access.writing}

    async def _health(self, request: Request) -> Response:
        if (status := self._status())["stalled"] is None:
            return PlainTextResponse("ok\n")
        cause = status.get("storage_error") or status["stalled"]
        raise HTTPException(503, f"stalled: {cause}" if request["may_read"] else "stalled")

    async def _latest_status(self, request: Request) -> Response:
        _parse(request, _Nothing)
        return Response(encode(self._status()), media_type=_JSON)

    async def _metrics(self, request: Request) -> Response:
        """Scrapes that overlap share one answer."""

        def exposition() -> bytes:
            return prometheus.exposition(self.latest.contents().values(), self._status())

        if self._scrape is None or self._scrape.done():
            self._scrape = asyncio.create_task(self.in_turn(exposition))
        text = await asyncio.shield(self._scrape)
        return _response([text or b""], prometheus.CONTENT_TYPE)

    async def _snapshots(self, request: Request) -> Response:
        query = _parse(request, _Names)
        chosen = [
            snapshot.payload
            for (stream, model), snapshot in self.latest.snapshots.items()
            if query.stream in (None, stream) and query.model in (None, model)
        ]
        listed = [piece for each in chosen for piece in (b",", each)][1:]
        return _response([b"[", *listed, b"]"])

    async def _periods(self, request: Request) -> Response:
        query = _parse(request, PeriodsQuery)
        query.since, query.until = map(_seconds_or_text, (query.since, query.until))
        status, body = await self._ask(query, request, _PERIODS_SECONDS)
        return _response([body]) if status == 200 else PlainTextResponse(body, status)

    async def _history_of(self, request: Request) -> Response:
        query = _parse(request, Query, self._check_history)
        try:
            past = await self.in_turn(lambda: encode(self._history.read(query)), request)
        except sqlite3.Error as error:
            raise HTTPException(503, f"cannot read the history: {error}") from None
        return _response([past or b""])

    def _check_history(self, query: Query) -> None:
        """Refuse what can never match. A name that has no history yet may have one later."""
        if not query.since <= query.until:
            raise ValueError("since and until are Unix seconds, the earlier first")
        if query.window is not None:
            parse_window(query.window)
        snapshots = self.latest.contents().values()
        tasks = {each["task"] for each in snapshots if each["stream"] == query.stream}
        known = dict.fromkeys(each.name for task in tasks or METRICS for each in METRICS[task])
        known |= dict.fromkeys(OUTLOOK)
        for name in query.metric:
            if name not in known:
                raise ValueError(f"metric is {name!r}: expected one of {', '.join(known)}")

    async def _page_of(self, request: Request) -> Response:
        query, details = _parse(request, Selection), b"{}"
        chosen = self.latest.snapshots.get((query.stream, query.model))
        if chosen and (wanted := question(chosen.content, query)):
            status, body = await self._ask(wanted, request, _DETAIL_SECONDS)
            details = body if status == 200 else details
        page = await self.in_turn(lambda: self._page(query, decode(details)), request)
        return _response([page or b""])

    def _page(self, query: Selection, details: Json) -> bytes:
        """All that the page shows but history and periods."""
        snapshots = self.latest.contents()
        chosen = snapshots.get((query.stream, query.model))
        listed = (each for key, each in snapshots.items() if not chosen or key[0] == query.stream)
        models = [brief(each) for each in listed]
        page = {
            "status": self._status() | {"service": self._setup.about},
            # Apart, since JavaScript would put the keys that are numbers first.
            "windows": {model["stream"]: list(model["windows"]) for model in models},
            "models": models,
            "snapshot": chosen and detail(chosen, query, details),
        }
        return encode(page)


def _constant(content: str | bytes, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind)

    return endpoint


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return PlainTextResponse(f"{error.detail}\n", error.status_code, error.headers)


def _parse(request: Request, kind: type[_T], check: Callable[[_T], None] = lambda _: None) -> _T:
    given = request.query_params
    try:
        for key in given:
            if key != "metric" and len(given.getlist(key)) > 1:
                raise ValueError(f"{key} is given more than once")
            # The page says for itself that it has no such model.
            if key in ("stream", "model") and kind is not Selection:
                check_name(key, given[key])
        fields = {key: given.getlist(key) if key == "metric" else given[key] for key in given}
        check(query := msgspec.convert(fields, kind, strict=False))
    except ValueError as error:
        raise HTTPException(400, f"bad query: {error}") from None
    return query


def _seconds_or_text(given: float | str | None) -> float | str | None:
    with suppress(ValueError):
        if given is not None and math.isfinite(seconds := float(given)):
            return seconds
    return given


def _response(pieces: Sequence[bytes], kind: str = _JSON) -> Response:
    """Sent a little at a time, so that a slow client holds no copy of it."""

    async def chunks() -> AsyncIterator[memoryview]:
        for piece in pieces:
            for start in range(0, len(piece), _CHUNK_BYTES):
                yield memoryview(piece)[start : start + _CHUNK_BYTES]
                await asyncio.sleep(0)  # Or each write to a client that has gone is logged.

    length = str(sum(map(len, pieces)))
    return StreamingResponse(chunks(), headers={"Content-Length": length}, media_type=kind)
