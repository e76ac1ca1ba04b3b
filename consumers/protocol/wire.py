"""What the service and its clients agree on: limits, batch headers, replies and topics."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec

INGEST_ENDPOINT = "tcp://127.0.0.1:5555"
PUBLISH_ENDPOINT = "tcp://127.0.0.1:5556"

MAX_MESSAGE_BYTES = 16 << 20
MAX_MESSAGE_EVENTS = 100_000
MAX_MESSAGE_VALUES = 1 << 21
"""Keys, scalars, arrays and maps, or the entries of columns. Each takes a byte or more."""
MAX_FRAME_BYTES = 4 * MAX_MESSAGE_BYTES
"""Past this ZeroMQ drops the connection. Below it, a message too large is refused and counted."""
MAX_UNACKNOWLEDGED = 32
"""How many batches a producer may have sent, counting from its oldest unacknowledged one."""

STATUS_TOPIC = b"status/"
SNAPSHOT_TOPIC = b"snapshot/"
ALERT_TOPIC = b"alert/"

_Number = Annotated[int, msgspec.Meta(ge=1, le=1 << 53)]


class Header(msgspec.Struct, frozen=True):
    """The first frame of a batch. Sent alone, it asks whether batch ``sequence`` arrived."""

    producer: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    sequence: _Number
    oldest: _Number
    """The first batch for which the producer has seen no acknowledgement."""
    attempt: _Number = 1
    """Goes up each time that the producer starts again from ``oldest``."""
    version: Literal[1] = 1


class Rejection(msgspec.Struct, omit_defaults=True, gc=False):
    """Events that were not counted for one reason, with the cause of the first in words."""

    reason: str
    count: int
    text: str
    sequence: int | None = None
    """The batch that held them, if they came in one."""


class Reply(msgspec.Struct, omit_defaults=True):
    """The service's answer to a header. Each one supersedes all earlier ones."""

    acknowledged: int | None = None
    """Every batch up to this one has been taken."""
    rejections: list[Rejection] = []
    """Those of every batch from the header's ``oldest`` to ``acknowledged``."""
    resend: int | None = None
    """The header's ``attempt``, if a batch of that attempt is missing."""
    error: str | None = None
    """Why the header could not be read; the other fields are then absent."""


def topic_part(name: str) -> bytes:
    """Spell a name for a topic. The closing slash keeps ``fraud`` from matching ``fraud2``."""
    return quote(name, safe="").encode() + b"/"


def snapshot_topic(stream: str, model: str) -> bytes:
    return SNAPSHOT_TOPIC + topic_part(stream) + topic_part(model)


def alert_topic(stream: str, model: str) -> bytes:
    return ALERT_TOPIC + topic_part(stream) + topic_part(model)


def is_gone(status: Mapping[str, Any], stream: str, model: str) -> bool:
    """Whether a status says that a model has no more snapshots. Spark's lists no models."""
    return "models" in status and model not in status["models"].get(stream, ())
