"""The calls to webhooks that have yet to be taken."""

from collections.abc import Iterable
from typing import Self

import msgspec

from .entries import Call

MAX_CALLS = 10_000


class Calls(msgspec.Struct, forbid_unknown_fields=True):
    waiting: dict[int, Call] = {}
    """By their numbers, in order."""
    last: int = 0
    dropped: int = 0

    def add(self, calls: Iterable[Call]) -> None:
        """The oldest make room, as the newest say how things stand."""
        for call in calls:
            self.last += 1
            self.waiting[self.last] = call
            if len(self.waiting) > MAX_CALLS:
                del self.waiting[next(iter(self.waiting))]
                self.dropped += 1

    def remove(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.waiting.pop(number, None)

    def copy(self) -> Self:
        return msgspec.structs.replace(self, waiting=dict(self.waiting))
