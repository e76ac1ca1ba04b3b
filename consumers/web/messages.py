"""All that passes between the service and its HTTP process."""

from msgspec import Raw, Struct

from ..store.series import Json


class Published(Struct, tag=True):
    """A status, a snapshot or a change of an alert, as subscribers get it."""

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
    write: bool = False
    write_token: str | None = None


class Started(Struct, tag=True):
    """The answer to ``Setup``."""

    error: str | None = None
    """Why the process ends instead."""


class Logged(Struct, tag=True):
    level: int
    text: str


class PeriodsQuery(Struct, forbid_unknown_fields=True):
    """A stream, and the arguments of its monitor's ``periods``."""

    stream: str | None = None
    every: str = "1d"
    model: str | None = None
    segment: str | None = None
    since: float | str | None = None
    until: float | str | None = None
    explain: str | None = None
    value: str | None = None


class DetailQuery(Struct):
    """A stream, and what its monitor's ``read_in_detail`` takes."""

    stream: str
    model: str
    window: str
    segment: tuple[str, str] | None
    classes: list[str]
    threshold: float | None


class PeriodsWanted(Struct, tag=True):
    """It takes the place of any that is still unanswered."""

    number: int
    query: PeriodsQuery


class DetailWanted(Struct, tag=True):
    """So does this, whose answer has the windows as its ``rows``."""

    number: int
    query: DetailQuery


class Periods(Struct, tag=True):
    number: int
    rows: Raw = Raw(b"[]")
    status: int = 200
    error: str | None = None


class Events(Struct, tag=True):
    """The body of a POST. Each is answered, unless the service stops."""

    number: int
    body: bytes
    lines: bool
    key: bytes = b""
    digest: bytes = b""
    """With an ``Idempotency-Key``, the hashes of that and of the body."""


class EventsTaken(Struct, tag=True):
    number: int
    status: int
    body: bytes


ToWeb = Published | Beat | Periods | EventsTaken
ToService = Started | Logged | PeriodsWanted | DetailWanted | Events
