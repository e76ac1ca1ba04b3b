"""``POST /api/events``: takes a body within the room there is, and waits for the service."""

import asyncio
import hashlib
import re
from itertools import count
from time import monotonic

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..protocol.sizes import is_msgpack
from ..protocol.wire import MAX_MESSAGE_BYTES
from ..transport.child import encode_lines
from .latest import Latest
from .messages import Events, EventsTaken

PATH = "/api/events"
ROOM_BYTES = 4 * MAX_MESSAGE_BYTES
"""For all bodies that are being read, or await their answer."""

_LARGE_BYTES = 1 << 20
_KEPT_FOR_SMALL = MAX_MESSAGE_BYTES
_REQUEST_BYTES = 64 << 10
"""What a request takes of the room beside its body."""
_TYPE = re.compile(
    r"application/(?:(?:[\w.-]+\+)?json|(?P<lines>(?:x-)?(?:ndjson|jsonl(?:ines)?)))"
)
_SOON = {"Retry-After": "1"}


class Poster:
    def __init__(self, writer: asyncio.StreamWriter, latest: Latest) -> None:
        self._writer = writer
        self._latest = latest
        self._numbers = count(1)
        self._waiting: dict[int, asyncio.Future[EventsTaken]] = {}
        self._used = 0

    def take(self, answer: EventsTaken) -> None:
        self._waiting.pop(answer.number).set_result(answer)

    async def close(self) -> None:
        """Let the last answers go out."""
        for number in list(self._waiting):
            self.take(EventsTaken(number, 503, b"the service has stopped\n"))
        await asyncio.sleep(0)

    async def endpoint(self, request: Request) -> Response:
        lines = _check(request.headers)
        chunks, size = [], 0
        self._used += _REQUEST_BYTES
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._used += len(chunk)
                self._check_room(size)
            if stalled := self._latest.trouble(monotonic()):
                raise HTTPException(503, f"stalled: {stalled}\n", _SOON)
            # The room is held even if the client goes, as the body is then still on its way.
            answer = await self._send(chunks, lines, request.headers.get("idempotency-key"))
        except ClientDisconnect:
            return Response()
        finally:
            chunks.clear()  # An exception's traceback would keep them.
            self._used -= _REQUEST_BYTES + size
        kind = "application/json" if answer.status == 200 else "text/plain"
        return Response(answer.body, answer.status, media_type=kind)

    def _check_room(self, size: int) -> None:
        _check_size(size)
        if self._used > ROOM_BYTES - _KEPT_FOR_SMALL * (size > _LARGE_BYTES):
            raise HTTPException(503, "too many events are waiting: send these again\n", _SOON)

    def _send(
        self, chunks: list[bytes], lines: bool, key: str | None
    ) -> asyncio.Future[EventsTaken]:
        body = b"".join(chunks)
        chunks.clear()
        if not body or body.isspace():
            raise HTTPException(400, "the body is empty: expected JSON\n")
        if is_msgpack(body):
            raise HTTPException(400, "the body is not JSON\n")
        message = Events(next(self._numbers), body, lines)
        if key:
            message.key = hashlib.sha256(key.encode()).digest()[:16]
            message.digest = hashlib.sha256(body).digest()[:8]
        self._writer.write(encode_lines([message]))
        self._waiting[message.number] = answer = asyncio.get_running_loop().create_future()
        return asyncio.shield(answer)


def _check(headers: Headers) -> bool:
    """Return whether the body is declared as JSON Lines."""
    kind = _TYPE.fullmatch(headers.get("content-type", "").partition(";")[0].strip().lower())
    if kind is None:
        raise HTTPException(415, "give Content-Type: application/json, or application/x-ndjson\n")
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "send the body uncompressed, with no Content-Encoding\n")
    _check_size(int(headers.get("content-length", 0)))
    return kind["lines"] is not None


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise HTTPException(413, f"a body may hold at most {MAX_MESSAGE_BYTES:,} bytes; split it\n")
