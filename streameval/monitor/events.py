"""An event as it arrives, and the record of one that was not counted."""

from typing import Any, NamedTuple

import msgspec

DEFAULT_NAME = "default"


class Event(msgspec.Struct, gc=False, omit_defaults=True):
    """A prediction, a label or both; ``None`` is an absent field.

    The fields are unchecked so that decoding a message never fails for one bad event in it.
    The monitor checks each event as it reads it.
    """

    stream: Any = None
    model: Any = None
    id: Any = None
    ts: Any = None
    y_true: Any = None
    y_pred: Any = None
    y_score: Any = None
    weight: Any = None
    tags: Any = None
    retract: Any = None
    retire: Any = None


class Refusal(NamedTuple):
    """Why one event of a batch was not counted."""

    row: int
    """The event's place in its batch."""
    reason: str
    """A code from a small fixed set, fit to count by."""
    text: str
    """The cause, in words."""
