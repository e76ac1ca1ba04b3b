"""Keeps an HTTP process running on the service's port, and tells it what is published."""

import logging
import math
import socket
import subprocess
import time
from collections import deque
from collections.abc import Container, Hashable
from contextlib import suppress
from functools import partial
from itertools import cycle

import msgspec
import zmq

from ..protocol.wire import ALERT_TOPIC, Rejection
from ..store.history import MAX_ALERT_CHANGES
from ..transport.child import Child
from ..transport.sockets import TICK
from ..web.messages import (
    Beat,
    DetailWanted,
    Events,
    EventsTaken,
    Logged,
    Periods,
    PeriodsWanted,
    Published,
    Setup,
    Started,
    ToService,
)
from .entries import Posted
from .memory import Store
from .periods import PeriodsJob
from .posts import Answer

logger = logging.getLogger(__package__)

_BEAT_SECONDS = 0.5
_START_SECONDS = 60.0
_STOP_SECONDS = 10.0
_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30.0
"""Before a restart. A process that has lived this long starts the delays afresh."""

_decode_lines = msgspec.json.Decoder(ToService).decode_lines


class WebProcess:
    """Only ``start`` and ``close`` wait for the child. Calls come from one thread at a time.

    The listener stays open between two children, so requests wait for the next one.
    """

    def __init__(self, listener: socket.socket, setup: Setup, poller: zmq.Poller) -> None:
        self._listener = listener
        self._setup = setup
        self._poller = poller
        self._child: Child | None = None
        self._answer: Started | None = None
        self._latest: dict[Hashable, Published | Beat] = {}
        self._change_keys = cycle(range(MAX_ALERT_CHANGES))
        self._wanted: PeriodsWanted | DetailWanted | None = None
        self._job: PeriodsJob | None = None
        self._posts: deque[Events] = deque()
        """The child bounds these, as it holds their room until they are answered."""
        self._read_at = self._beat_at = self._spawned_at = time.monotonic()
        self._stalled = False
        self._delay = _FIRST_DELAY
        self._restart_at = math.inf

    def start(self) -> None:
        """Return once the child answers, or raise ``OSError`` with the cause."""
        child = self._spawn(time.monotonic())
        while (cause := self._listen(child)) is None:
            if self._answer is not None:
                return
            if time.monotonic() > self._spawned_at + _START_SECONDS:
                raise OSError(f"no answer in {_START_SECONDS:g} s")
            self._poller.poll(math.ceil(1000 * TICK))
        raise OSError(cause)

    def publish(self, topic: bytes, payload: bytes) -> None:
        message = Published(topic, msgspec.Raw(payload))
        if not topic.startswith(ALERT_TOPIC):
            self._send(topic, message)
        elif self._child is not None:
            self._child.send(next(self._change_keys), message)

    def drop(self, topic: bytes) -> None:
        """The next child does not get its last message."""
        self._latest.pop(topic, None)

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def tend(self, store: Store, ready: Container[object], now: float) -> None:
        """Call at each turn of the loop, with what its poller found and the monotonic time."""
        if store.accepting:
            self._read_at = now
        if due := now >= self._beat_at or store.stalled != self._stalled:
            self._beat_at, self._stalled = now + _BEAT_SECONDS, store.stalled
            self._send(Beat, Beat(self._read_at, self._stalled))
        if (child := self._child) is None:
            if now >= self._restart_at:
                try:
                    self._spawn(now)
                except (OSError, RuntimeError) as error:  # Out of descriptors, memory or threads.
                    self._restart_later(str(error), now)
        elif (due or child.channel.fileno() in ready) and (cause := self._listen(child)):
            self._drop(child)
            self._restart_later(cause, now)
        elif self._wanted is not None:
            self._job, self._wanted = PeriodsJob(self._wanted, store.intake.monitors), None
        elif self._job is not None and (answer := self._job.work()):
            self._job = None
            store.after_commit(partial(child.send, Periods, answer))

    def count_posts(self, store: Store) -> list[Rejection]:
        """Count what has been posted, to be answered once stored. Return what was rejected."""
        rejections = []
        while self._posts and store.accepting and self._child is not None:
            post = self._posts.popleft()
            entry = Posted(store.now(), post.body, post.lines, post.key, post.digest)
            answer, rejected = store.count(entry)
            assert isinstance(answer, Answer)
            taken = EventsTaken(post.number, *answer)
            store.after_commit(partial(self._child.send, (EventsTaken, post.number), taken))
            rejections += rejected
        return rejections

    def close(self) -> None:
        """Let the child record the last snapshots, and return once it has gone."""
        if (child := self._child) is None:
            return
        try:
            child.finish()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(_STOP_SECONDS)
            if self._listen(child) is None:
                logger.error("the HTTP process did not stop in %g s, and is killed", _STOP_SECONDS)
        finally:
            self._drop(child)

    def _send(self, key: Hashable, message: Published | Beat) -> None:
        self._latest[key] = message
        if self._child is not None:
            self._child.send(key, message)

    def _listen(self, child: Child) -> str | None:
        """Act on what the child has sent. Return why it has failed or ended, if it has."""
        status = child.process.poll()  # First, so that its last words are read.
        for message in _decode_lines(child.receive()):
            match message:
                case Started():
                    self._answer = message
                case PeriodsWanted() | DetailWanted():
                    self._wanted = message
                case Events():
                    self._posts.append(message)
                case Logged():
                    logger.log(message.level, "%s", message.text)
        if self._answer is not None and self._answer.error is not None:
            return self._answer.error
        if status is None:
            return None
        return f"signal {-status}" if status < 0 else f"exit status {status}"

    def _spawn(self, now: float) -> Child:
        self._spawned_at, self._answer = now, None
        self._child = child = Child("streameval.consumers.web", self._listener.fileno())
        self._poller.register(child.channel.fileno(), zmq.POLLIN)
        child.send(Setup, msgspec.structs.replace(self._setup, latest=[*self._latest.values()]))
        return child

    def _drop(self, child: Child) -> None:
        self._child = self._wanted = self._job = None
        self._posts.clear()
        self._poller.unregister(child.channel.fileno())
        child.kill()

    def _restart_later(self, cause: str, now: float) -> None:
        if now - self._spawned_at >= _LONGEST_DELAY:
            self._delay = _FIRST_DELAY
        logger.error("the HTTP process failed (%s); starting another in %g s", cause, self._delay)
        self._restart_at = now + self._delay
        self._delay = min(2 * self._delay, _LONGEST_DELAY)
