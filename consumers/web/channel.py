"""The HTTP process's end of its channel to the service."""

import asyncio
import logging
from contextlib import suppress
from itertools import count

from msgspec.msgpack import Decoder

from ..transport.child import LENGTH, framed
from .latest import Latest
from .messages import (
    Alive,
    Answer,
    Answered,
    Beat,
    DetailQuery,
    Events,
    Logged,
    PeriodsQuery,
    Published,
    Question,
    ToService,
    ToWeb,
)

_UNSENT_LOG_BYTES = 1 << 20
"""A suspended service reads nothing, so past this the log is dropped."""
_STOPPED = Answer.failure(503, "the service has stopped")

_decode = Decoder[ToWeb](ToWeb).decode


class Channel(logging.Handler):
    """As a handler of the log, it passes each record on to the service."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__()
        self._reader, self._writer, self._loop = reader, writer, asyncio.get_running_loop()
        self._numbers = count(1)
        self._waiting: dict[int, asyncio.Future[Answer]] = {}
        self._has_ended = False
        self._owes_beat = True

    async def receive(self) -> ToWeb:
        [size] = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
        return _decode(await self._reader.readexactly(size))

    async def follow(self, latest: Latest) -> None:
        """Take the service's messages until it stops, and then tell those who wait for it."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                match message := await self.receive():
                    case Answered():
                        self._settle(message.number, message.answer)
                    case Published() | Beat():
                        self._owes_beat |= isinstance(message, Beat)
                        latest.take(message)
        self._has_ended = True
        for number in list(self._waiting):
            self._settle(number, _STOPPED)

    def send(self, message: ToService) -> None:
        self._writer.write(framed(message))

    def ask(self, about: PeriodsQuery | DetailQuery | Events) -> asyncio.Future[Answer]:
        """Not a coroutine, which would keep a large body in memory while it waits."""
        number = next(self._numbers)
        answer = self._waiting[number] = self._loop.create_future()
        answer.add_done_callback(lambda _: self._waiting.pop(number))
        if self._has_ended:
            answer.set_result(_STOPPED)
        else:
            self.send(Question(number, about))
        return answer

    def show_life(self) -> None:
        if self._owes_beat and not self._has_ended:
            self._owes_beat = False
            self.send(Alive())

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record).encode(errors="backslashreplace").decode()
        self._loop.call_soon_threadsafe(self._log, Logged(record.levelno, text))

    def _log(self, message: Logged) -> None:
        transport = self._writer.transport
        if not transport.is_closing() and transport.get_write_buffer_size() < _UNSENT_LOG_BYTES:
            self.send(message)

    def _settle(self, number: int, answer: Answer) -> None:
        if number in self._waiting and not self._waiting[number].done():
            self._waiting[number].set_result(answer)
