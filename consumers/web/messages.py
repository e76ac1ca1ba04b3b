"""All that passes between the service and its HTTP process."""

from msgspec import Raw, Struct

from ..store.series import Json


class Published(Struct, tag=True):
    """A status or a snapshot, as subscribers get it."""

    topic: bytes
    payload: Raw


class Beat(Struct, tag=True):
    """Comes about twice a second, however long the interval between snapshots."""

    read_at: float
    """When the service last read its inputs, by the monotonic clock that all processes share."""
    stalled: bool
    """Whether what it has counted is failing to reach the disk."""


class Setup(Struct, tag=True):
    """The first message to each HTTP process."""

    address: str
    token: str | None
    folder: bytes | None
    """As bytes, since a path need not be UTF-8."""
    retention: float
    about: Json
    """For the page's example of a first event."""
    latest: list[Published | Beat] = []


class Started(Struct, tag=True):
    """The answer to ``Setup``."""

    error: str | None = None
    """Why the process ends instead."""


class Logged(Struct, tag=True):
    level: int
    text: str


ToWeb = Published | Beat
ToService = Started | Logged
