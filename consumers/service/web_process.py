"""Keeps an HTTP process running on the service's port, and tells it what is published."""

import logging
import math
import socket
import subprocess
import time
from collections import deque
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import partial
from itertools import cycle, starmap

import msgspec
import zmq

from ..protocol.wire import ALERT_TOPIC, Rejection
from ..store.history import MAX_ALERT_CHANGES
from ..transport.child import Child
from ..transport.sockets import TICK
from ..web.messages import (
    Alive,
    Answer,
    Answered,
    Beat,
    Events,
    Failed,
    Logged,
    Published,
    Question,
    Setup,
    ToService,
)
from . import queries
from .entries import Posted
from .memory import Store

logger = logging.getLogger(__package__)

_BEAT_SECONDS = 0.5
_SILENT_SECONDS = 60.0
"""A child that shows no life for this long has hung."""
_STOP_SECONDS = 10.0
_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30.0
"""Before a restart. A process that has lived this long starts the delays afresh."""

_decode = msgspec.msgpack.Decoder(ToService).decode


class WebProcess:
    """Only ``start`` and ``close`` wait for the child. Calls come from one thread at a time.

    The listener stays open between two children, so requests wait for the next one, which starts
    with the ``latest`` message of each topic.
    """

    def __init__(
        self,
        listener: socket.socket,
        setup: Setup,
        poller: zmq.Poller,
        latest: Mapping[bytes, bytes],
    ) -> None:
        self._listener, self._setup, self._poller, self._latest = listener, setup, poller, latest
        self._child: Child | None = None
        self._change_keys = cycle(range(MAX_ALERT_CHANGES))
        self._questions: deque[Question] = deque()
        """The child bounds these, as it holds the room of each POST until that is answered."""
        self._query: tuple[int, queries.Steps] | None = None
        self._read_at = self._beat_at = self._spawned_at = time.monotonic()
        self._beat = Beat(self._read_at, stalled=False)
        self._silence = 0.0
        """It grows with each beat, so that no child is blamed for the service's own pauses."""
        self._delay = _FIRST_DELAY
        self._restart_at = math.inf

    @property
    def is_busy(self) -> bool:
        return self._query is not None

    def start(self) -> None:
        """Return once the child answers, or raise ``OSError`` with the cause."""
        child = self._spawn(time.monotonic())
        while True:
            self._poller.poll(math.ceil(1000 * TICK))
            self._silence = time.monotonic() - self._spawned_at
            if cause := self._listen(child):
                raise OSError(cause)
            if not self._silence:
                return

    def publish(self, topic: bytes, payload: bytes) -> None:
        if self._child is not None:
            key = next(self._change_keys) if topic.startswith(ALERT_TOPIC) else topic
            self._child.send(key, Published(topic, payload))

    def tend(self, store: Store, ready: Container[object], now: float) -> list[Rejection]:
        """Call at each turn of the loop, with what its poller found and the monotonic time.
        Returns what was rejected of the events that were posted."""
        if store.accepting:
            self._read_at = now
        if due := now >= self._beat_at or store.stalled != self._beat.stalled:
            self._beat_at, self._beat = now + _BEAT_SECONDS, Beat(self._read_at, store.stalled)
        if (child := self._child) is None:
            if now >= self._restart_at:
                try:
                    self._spawn(now)
                except (OSError, RuntimeError) as error:  # Out of descriptors, memory or threads.
                    self._restart_later(str(error), now)
            return []
        if due:
            child.send(Beat, self._beat)
            self._silence += _BEAT_SECONDS
        if (due or child.channel.fileno() in ready) and (cause := self._listen(child)):
            self._drop(child)
            self._restart_later(cause, now)
            return []
        return self._answer(child, store)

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

    def _answer(self, child: Child, store: Store) -> list[Rejection]:
        def reply(number: int, answer: object) -> None:
            assert isinstance(answer, Answer)
            store.after_commit(partial(child.send, (Answered, number), Answered(number, answer)))

        rejections = []
        while self._questions and store.accepting:
            question = self._questions.popleft()
            if isinstance(about := question.about, Events):
                outcome = store.count(Posted(store.now(), *msgspec.structs.astuple(about)))
                reply(question.number, outcome.reply)
                rejections += outcome.rejections
            else:
                self._query = question.number, queries.answer(about, store.intake.monitors)
        if self._query is not None and (answer := next(self._query[1])):
            reply(self._query[0], answer)
            self._query = None
        return rejections

    def _listen(self, child: Child) -> str | None:
        """Act on what the child has sent. Return why it has failed or ended, if it has."""
        status = child.process.poll()  # First, so that its last words are read.
        for message in map(_decode, child.receive()):
            match message:
                case Alive():
                    self._silence = 0.0
                case Question():
                    self._questions.append(message)
                case Logged():
                    logger.log(message.level, "%s", message.text)
                case Failed():
                    return message.cause
        if status is not None:
            return f"signal {-status}" if status < 0 else f"exit status {status}"
        return f"no answer in {_SILENT_SECONDS:g} s" if self._silence > _SILENT_SECONDS else None

    def _spawn(self, now: float) -> Child:
        self._spawned_at, self._silence = now, 0.0
        self._child = child = Child("streameval.consumers.web", self._listener.fileno())
        self._poller.register(child.channel.fileno(), zmq.POLLIN)
        latest = [*starmap(Published, self._latest.items()), self._beat]
        child.send(Setup, msgspec.structs.replace(self._setup, latest=latest))
        return child

    def _drop(self, child: Child) -> None:
        self._child = self._query = None
        self._questions.clear()
        self._poller.unregister(child.channel.fileno())
        child.kill()

    def _restart_later(self, cause: str, now: float) -> None:
        if now - self._spawned_at >= _LONGEST_DELAY:
            self._delay = _FIRST_DELAY
        logger.error("the HTTP process failed (%s); starting another in %g s", cause, self._delay)
        self._restart_at = now + self._delay
        self._delay = min(2 * self._delay, _LONGEST_DELAY)
