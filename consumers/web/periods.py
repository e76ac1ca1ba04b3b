"""Asks the service for periods and details, which are too many to go with each snapshot."""

import asyncio

from ..transport.child import encode_lines
from .messages import DetailQuery, DetailWanted, Periods, PeriodsQuery, PeriodsWanted

PATIENCE = 50.0
"""Seconds."""


class Asker:
    """One question at a time, so hold ``turn`` to ask."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.turn = asyncio.Lock()
        self._writer = writer
        self._answers: asyncio.Queue[Periods] = asyncio.Queue()
        self._asked = 0
        self._is_closed = False

    def take(self, answer: Periods) -> None:
        self._answers.put_nowait(answer)

    async def close(self) -> None:
        """Answers those who wait, as the service no longer will."""
        self._is_closed = True
        self.take(self._unanswered())
        async with self.turn:
            pass

    def _unanswered(self) -> Periods:
        return Periods(self._asked, status=503, error="the service does not answer")

    async def ask(self, query: PeriodsQuery | DetailQuery) -> Periods:
        if self._is_closed:
            return self._unanswered()
        self._asked += 1
        if isinstance(query, DetailQuery):
            self._writer.write(encode_lines([DetailWanted(self._asked, query)]))
        else:
            self._writer.write(encode_lines([PeriodsWanted(self._asked, query)]))
        try:
            async with asyncio.timeout(PATIENCE):
                while (answer := await self._answers.get()).number != self._asked:
                    pass
        except TimeoutError:
            return self._unanswered()
        return answer
