"""``POST /api/events``: takes a body within the room there is, and waits for the service."""

import hashlib
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..protocol.sizes import is_msgpack
from ..protocol.wire import MAX_MESSAGE_BYTES
from .channel import Channel
from .latest import Latest
from .messages import Events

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
    def __init__(self, channel: Channel, latest: Latest) -> None:
        self._channel = channel
        self._latest = latest
        self._used = 0

    async def endpoint(self, request: Request) -> Response:
        lines, key = _check(request.headers), request.headers.get("idempotency-key")
        chunks, size = [], 0
        self._used += _REQUEST_BYTES
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._used += len(chunk)
                _check_size(size)
                if self._used > ROOM_BYTES - _KEPT_FOR_SMALL * (size > _LARGE_BYTES):
                    raise HTTPException(503, "too many events are waiting: send these again", _SOON)
            if stalled := self._latest.trouble():
                raise HTTPException(503, f"stalled: {stalled}", _SOON)
            # The room is held even if the client goes, as the body is then still on its way.
            status, body = await self._channel.ask(_events(chunks, lines, key))
        except ClientDisconnect:
            return Response()
        finally:
            chunks.clear()  # An exception's traceback would keep them.
            self._used -= _REQUEST_BYTES + size
        kind = "application/json" if status == 200 else "text/plain"
        return Response(body, status, media_type=kind)


def _events(chunks: list[bytes], lines: bool, key: str | None) -> Events:
    body = b"".join(chunks)
    chunks.clear()
    if not body or body.isspace():
        raise HTTPException(400, "the body is empty: expected JSON")
    if is_msgpack(body):
        raise HTTPException(400, "the body is not JSON")
    if not key:
        return Events(body, lines)
    hashes = hashlib.sha256(key.encode()).digest()[:16], hashlib.sha256(body).digest()[:8]
    return Events(body, lines, *hashes)


def _check(headers: Headers) -> bool:
    """Return whether the body is declared as JSON Lines."""
    kind = _TYPE.fullmatch(headers.get("content-type", "").partition(";")[0].strip().lower())
    if kind is None:
        raise HTTPException(415, "give Content-Type: application/json, or application/x-ndjson")
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "send the body uncompressed, with no Content-Encoding")
    _check_size(int(headers.get("content-length", 0)))
    return kind["lines"] is not None


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise HTTPException(413, f"a body may hold at most {MAX_MESSAGE_BYTES:,} bytes; split it")
