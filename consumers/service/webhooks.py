"""Delivers the alerts that fire or resolve: in order for each address, and until they are taken.

A call waits in the service's state, where it is stored in one entry with its alert's change.
"""

import logging
import math
import ssl
import threading
import time
from base64 import b64encode
from collections import defaultdict, deque
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any
from urllib import request
from urllib.error import URLError
from urllib.parse import unquote, urlsplit
from uuid import uuid4
from xml.sax.saxutils import escape

from msgspec.json import encode

from ..reporting import printable
from ..transport.loopback import is_loopback
from .addresses import Addresses
from .entries import Call, Called
from .memory import Store

logger = logging.getLogger(__package__)

TIMEOUT_SECONDS = 10.0
FIRST_DELAY = 1.0
_LONGEST_DELAY = 60.0
_NO_ANSWER = "it does not answer"


class _Queue:
    """The calls that wait for one address, by number."""

    def __init__(self) -> None:
        self.numbers: deque[int] = deque()
        self.attempt: tuple[int, Future[str | None]] | None = None
        self.due = self.delay = 0.0
        """When the next attempt is to begin, or that under way to end."""
        self.error: str | None = None


class Webhooks:
    """For the service's thread, which never waits here: each attempt has a thread of its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._addresses = Addresses()
        self._queues: defaultdict[str | None, _Queue] = defaultdict(_Queue)
        self._seen = self._stored = 0
        """The number of the last call that was noticed, and of the last that is on disk."""
        self._dropped = store.state.calls.dropped

    def use(self, addresses: Addresses) -> None:
        """The calls that wait go to these too, so mending an address loses none."""
        addresses.keep_removed(self._addresses)
        self._addresses, self._seen = addresses, 0
        for queue in self._queues.values():
            queue.numbers.clear()

    def calls_for(self, changes: Iterable[dict[str, Any]]) -> list[Call]:
        return [
            Call(change["stream"], change["name"], _body(change))
            for change in changes
            if "firing" in (change["state"], change["was"])
            and self._addresses.of(change["stream"], change["name"])
        ]

    @property
    def is_busy(self) -> bool:
        """Whether a call waits for an address that is not known to be failing."""
        return any(queue.numbers and not queue.error for queue in self._queues.values())

    def status(self) -> dict[str, Any]:
        error = next((queue.error for queue in self._queues.values() if queue.error), None)
        calls = self._store.state.calls
        return {"waiting": len(calls.waiting), "dropped": calls.dropped, "error": error}

    def tend(self) -> None:
        calls = self._store.state.calls
        if calls.last > self._seen:
            for number in sorted(takewhile(self._seen.__lt__, reversed(calls.waiting))):
                call = calls.waiting[number]
                self._queues[self._addresses.of(call.stream, call.rule)].numbers.append(number)
            self._seen = calls.last
            self._store.after_commit(partial(setattr, self, "_stored", calls.last))
        if calls.dropped > 2 * self._dropped:
            self._dropped = calls.dropped
            logger.error("too many alerts wait for a webhook: %d dropped in all", calls.dropped)
        if unwanted := self._queues.pop(None, None):
            logger.warning("dropped the alerts that no longer have a webhook to wait for")
            self._store.count(Called(self._store.now(), list(unwanted.numbers)))
        for address, queue in list(self._queues.items()):
            self._serve(str(address), queue, time.monotonic())

    def _serve(self, address: str, queue: _Queue, now: float) -> None:
        waiting = self._store.state.calls.waiting
        if queue.attempt is not None and queue.attempt[1].done():
            (number, result), queue.attempt = queue.attempt, None
            if cause := result.result():
                self._fail(queue, cause)
                queue.delay = min(2 * queue.delay or FIRST_DELAY, _LONGEST_DELAY)
                queue.due = now + queue.delay
            else:
                if queue.error:
                    logger.warning("a webhook that failed is taking alerts again")
                # The next waits until this is stored, so a crash repeats none but the last.
                queue.error, queue.delay, queue.due = None, 0.0, math.inf
                self._store.count(Called(self._store.now(), [number]))
                self._store.after_commit(partial(setattr, queue, "due", 0.0))
        while queue.numbers and queue.numbers[0] not in waiting:
            queue.numbers.popleft()
        if queue.attempt is not None:
            if now > queue.due:  # An answer that trickles in never times out.
                self._fail(queue, _NO_ANSWER)
        elif not queue.numbers and queue.due < math.inf:
            del self._queues[address]
        elif now >= queue.due and (number := queue.numbers[0]) <= self._stored:
            result = Future()
            arguments = address, waiting[number].body, result
            with suppress(RuntimeError):  # No thread is to be had, for now.
                threading.Thread(
                    None, _attempt, "streameval-webhook", arguments, daemon=True
                ).start()
                queue.attempt, queue.due = (number, result), now + TIMEOUT_SECONDS

    def _fail(self, queue: _Queue, cause: str) -> None:
        if queue.numbers and (call := self._store.state.calls.waiting.get(queue.numbers[0])):
            error = f"the webhook of alert {call.rule!r} in stream {call.stream!r} fails: {cause}"
            if error != queue.error:
                queue.error = error
                logger.error("%s; trying again", error)


def _body(alert: dict[str, Any]) -> bytes:
    names = [
        f"{alert['stream']}/{alert['model']}",
        *map("=".join, (alert["segment"] or {}).items()),
    ]
    verb = "is firing" if alert["state"] == "firing" else "has resolved"
    parts = alert["name"], f"{verb} for", f"{' '.join(names)}:", alert["reason"]
    # Slack reads &, < and > as markup even with `mrkdwn` off.
    text = escape(" ".join(map(printable, parts)))
    plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    return encode(alert | {"id": uuid4(), "text": text} | plain)


def _attempt(address: str, body: bytes, result: Future[str | None]) -> None:
    """The result is why it failed, in words of our own: a library's may quote the address."""
    try:
        status = _post(address, body)
    except Exception as failure:
        error = failure.reason if isinstance(failure, URLError) else failure
        if isinstance(error, ssl.SSLError):
            result.set_result(f"TLS failed ({error.reason})")
        elif isinstance(error, TimeoutError):
            result.set_result(_NO_ANSWER)
        else:
            result.set_result(getattr(error, "strerror", None) or type(error).__name__)
    else:
        note = ", and redirects are not followed" * (status // 100 == 3)
        result.set_result(None if status // 100 == 2 else f"it answers with status {status}{note}")


def _post(address: str, body: bytes) -> int:
    url, headers = urlsplit(address), {"Content-Type": "application/json"}
    user, _, host = url.netloc.rpartition("@")
    if user:
        headers["Authorization"] = f"Basic {b64encode(unquote(user).encode()).decode()}"
    # With no handler of errors, every status comes back as it is.
    opener = request.OpenerDirector()
    opener.addheaders = [("User-Agent", "streameval")]
    opener.add_handler(request.ProxyHandler({} if is_loopback(url.hostname or "") else None))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler())
    wanted = request.Request(url._replace(netloc=host).geturl(), body, headers)
    with opener.open(wanted, timeout=TIMEOUT_SECONDS) as response:
        return int(response.status)
