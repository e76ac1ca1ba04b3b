"""Counts the body of a POST, once for each ``Idempotency-Key``, and makes its answer."""

from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.json import encode

from ..protocol.decoding import Columns, Part, read, too_large
from ..protocol.sizes import prune
from ..protocol.wire import MAX_MESSAGE_EVENTS, MAX_MESSAGE_VALUES, Rejection
from ..reporting import printable
from ..web.messages import Answer
from .entries import Posted
from .intake import Intake

MAX_KEYS = 100_000
LIST_BYTES = 8 << 20
"""For the lists of rejections that a repeated POST is given again. The oldest go first."""
_WORDED = 1000
"""Later rejections come without their text, which could outweigh the body a hundred times."""


class Receipt(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What is remembered of a POST that had a key."""

    key: bytes
    digest: bytes
    received: int
    rejected: int
    rejections: bytes = b"[]"

    def answer(self) -> Answer:
        counts = {"received": self.received, "rejected": self.rejected}
        return Answer(200, encode(counts | {"rejections": msgspec.Raw(self.rejections)}))


class Posts:
    def __init__(self, receipts: Iterable[Receipt] = ()) -> None:
        self.receipts: OrderedDict[bytes, Receipt] = OrderedDict()
        self._list_sizes: OrderedDict[bytes, int] = OrderedDict()
        self._list_bytes = 0
        for receipt in receipts:
            self._keep(receipt)

    def take(self, post: Posted, intake: Intake) -> tuple[Answer, list[Rejection]]:
        if (earlier := self.receipts.get(post.key)) is not None:
            if earlier.digest == post.digest:
                return earlier.answer(), []
            return Answer.failure(422, "this Idempotency-Key has been used for another body"), []
        parts = _read(post) if post.crash is None else [Rejection("internal_error", 1, post.crash)]
        unread = [part for part in parts if isinstance(part, Rejection)]
        if 0 < len(unread) == len(parts) and post.crash is None:
            reason, text = unread[0].reason, unread[0].text
            answer = Answer.failure(413 if reason == "too_large" else 400, text)
            return answer, intake.reject(reason, text, post.now, len(unread))
        listed: list[dict[str, object]] = []
        refusals: list[tuple[int, str, str]] = []
        rejections = intake.take_parts(parts, post.now, refusals)
        for index, reason, text in sorted(refusals):
            words = printable(text) if len(listed) < _WORDED else None
            listed.append({"index": index, "reason": reason, "text": words})
        received = sum(map(_count, parts))
        receipt = Receipt(post.key, post.digest, received, len(listed), encode(listed))
        if post.key:
            self._keep(receipt)
        return receipt.answer(), rejections

    def _keep(self, receipt: Receipt) -> None:
        self.receipts[receipt.key] = receipt
        if receipt.rejected:
            self._list_sizes[receipt.key] = len(receipt.rejections)
            self._list_bytes += len(receipt.rejections)
        if len(self.receipts) > MAX_KEYS:
            self._list_bytes -= self._list_sizes.pop(self.receipts.popitem(last=False)[0], 0)
        while self._list_bytes > LIST_BYTES:
            key, size = self._list_sizes.popitem(last=False)
            self.receipts[key] = msgspec.structs.replace(self.receipts[key], rejections=b"[]")
            self._list_bytes -= size


def _read(post: Posted) -> list[Part]:
    """All the lines of a body together have the limits of one message."""
    body = post.body.strip()
    messages = [body]
    if b"\n" in body and (post.lines or _is_whole(body.partition(b"\n")[0])):
        messages = body.split(b"\n", 2 * MAX_MESSAGE_EVENTS)
        if len(messages) > 2 * MAX_MESSAGE_EVENTS:
            return [too_large("events")]
        # Each value but the first of a line follows one of these.
        if len(body) > MAX_MESSAGE_VALUES < sum(map(body.count, (b",", b":", b"[", b"{"))):
            return [too_large("values")]
        messages = list(filter(bytes.strip, messages))
    parts, total = [], 0
    for part in read(messages):
        parts.append(part)
        if (total := total + _count(part)) > MAX_MESSAGE_EVENTS:
            return [too_large("events")]
    return parts


def _is_whole(line: bytes) -> bool:
    """Whether a message ends on this line, as one that is indented does not."""
    with suppress(ValueError):
        prune(line, MAX_MESSAGE_EVENTS, MAX_MESSAGE_VALUES)
        return True
    return False


def _count(part: Part) -> int:
    if isinstance(part, list):
        return len(part)
    return part.rows if isinstance(part, Columns) else part.count
