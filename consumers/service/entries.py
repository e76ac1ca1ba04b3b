"""Everything that changes a service's state, as the journal records it."""

import msgspec

from .config import Config


class _Entry(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    now: float
    """The time that the monitors are given. Only at a ``Pause`` can it go back."""


class Start(_Entry, tag="start"):
    """The service started with these settings, and was down since the entry before."""

    config: Config


class Reload(_Entry, tag="reload"):
    """The service took these settings while it ran."""

    config: Config


class Tick(_Entry, tag="tick"):
    """The service was still running."""


class Pause(_Entry, tag="pause"):
    """The time from ``since`` was no waiting: the inputs went unread, or the clock leapt."""

    since: float
    skew: float
    """How far the wall clock is now from the service's time."""


class Messages(_Entry, tag="messages"):
    """Came to ``pull`` or ``subscribe``."""

    payloads: list[bytes]


class Batch(_Entry, tag="batch"):
    """Came to ``ingest``."""

    frames: list[bytes]


class Posted(_Entry, tag="posted"):
    """Came by HTTP. With an ``Idempotency-Key``, it has the hashes of that and of the body."""

    body: bytes
    lines: bool
    key: bytes
    digest: bytes
    crash: str | None = None
    """In place of the body, how counting it stopped the service."""


class Lost(_Entry, tag="lost"):
    """Messages that could not be counted, and the header of their batch if they had one."""

    reason: str
    text: str
    count: int = 1
    header: bytes | None = None


class Call(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What is to be posted to the webhook of a stream's rule."""

    stream: str
    rule: str
    body: bytes


class Called(_Entry, tag="called"):
    """The calls of these numbers need wait no longer."""

    numbers: list[int]


class AlertState(_Entry, tag="alerts"):
    """One of a stream's alerts changed. Snapshots move them, and are not replayed."""

    stream: str
    state: bytes
    calls: list[Call] = []


class Announced(_Entry, tag="announced"):
    """The last changes of the alerts that went with `forget` have been published."""

    calls: list[Call]


Entry = (
    Start
    | Reload
    | Tick
    | Pause
    | Messages
    | Batch
    | Posted
    | Lost
    | Called
    | AlertState
    | Announced
)
