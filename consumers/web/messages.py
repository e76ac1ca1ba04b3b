"""All that passes between the service and its HTTP process."""

from typing import NamedTuple, Self

from msgspec import Struct

from ..reporting import printable
from ..store.series import Json
from .access import Access


class Published(Struct, tag=True):
    """A status, a snapshot or a change of an alert, as subscribers get it."""

    topic: bytes
    payload: bytes


class Beat(Struct, tag=True):
    """Comes about twice a second, however long the interval between snapshots."""

    read_at: float
    """When the service last read its inputs, by the monotonic clock that all processes share."""
    stalled: bool
    """Whether what it has counted is failing to reach the disk."""


class Setup(Struct, tag=True):
    """The first message to each HTTP process."""

    access: Access
    folder: bytes | None
    """As bytes, since a path need not be UTF-8."""
    retention: float
    about: Json
    """For the page's example of a first event."""
    latest: list[Published | Beat] = []


class Alive(Struct, tag=True):
    """The answer to ``Setup``, and to the beats that have come since the last."""


class Failed(Struct, tag=True):
    """Why the process ends instead."""

    cause: str


class Logged(Struct, tag=True):
    level: int
    text: str


class PeriodsQuery(Struct, tag=True, forbid_unknown_fields=True):
    """A stream, and the arguments of its monitor's ``read_periods``."""

    stream: str | None = None
    every: str = "1d"
    model: str | None = None
    segment: str | None = None
    since: float | str | None = None
    until: float | str | None = None
    explain: str | None = None
    value: str | None = None


class DetailQuery(Struct, tag=True):
    """A stream, and what its monitor's ``read_in_detail`` takes."""

    stream: str
    model: str
    window: str
    segment: tuple[str, str] | None
    classes: list[str]
    threshold: float | None


class Events(Struct, tag=True):
    """The body of a POST. With an ``Idempotency-Key``, it has the hashes of that and the body."""

    body: bytes
    lines: bool
    key: bytes = b""
    digest: bytes = b""


class Question(Struct, tag=True):
    """All events are answered. A query takes the place of any that is still unanswered."""

    number: int
    about: PeriodsQuery | DetailQuery | Events


class Answer(NamedTuple):
    """An HTTP status, with JSON if that is 200 and otherwise a line of text."""

    status: int
    body: bytes

    @classmethod
    def failure(cls, status: int, text: str) -> Self:
        return cls(status, f"{printable(text)}\n".encode())


class Answered(Struct, tag=True):
    number: int
    answer: Answer


ToWeb = Setup | Published | Beat | Answered
ToService = Alive | Failed | Logged | Question
