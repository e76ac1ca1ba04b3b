"""What the HTTP process has heard from the service."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.json import decode

from ..protocol.wire import ALERT_TOPIC, STATUS_TOPIC, is_gone
from ..store.history import MAX_ALERT_CHANGES
from ..store.series import Json
from .messages import Beat, Published

STALL_SECONDS = 10.0


class Snapshot(NamedTuple):
    payload: bytes
    content: Json
    """Shared by all readers, so none may change it."""


class Latest:
    def __init__(self, messages: Iterable[Published | Beat] = ()) -> None:
        self.status: Json = {}
        self.snapshots: dict[tuple[str, str], Snapshot] = {}
        """By stream and model."""
        self.alert_changes: deque[Json] = deque(maxlen=MAX_ALERT_CHANGES)
        """Until the recorder takes them."""
        self._beat = Beat(time.monotonic(), stalled=False)
        for message in messages:
            self.take(message)

    def take(self, message: Published | Beat) -> None:
        match message:
            case Beat():
                self._beat = message
            case Published(topic, payload) if topic == STATUS_TOPIC:
                self.status = decode(payload)
                for gone in [key for key in self.snapshots if is_gone(self.status, *key)]:
                    del self.snapshots[gone]
            case Published(topic, payload) if topic.startswith(ALERT_TOPIC):
                self.alert_changes.append(decode(payload))
            case Published(_, payload):
                content = decode(payload)
                key = content["stream"], content["model"]
                self.snapshots[key] = Snapshot(payload, content)

    def contents(self) -> dict[tuple[str, str], Json]:
        """A copy, which a job on another thread may read while more arrives."""
        return {key: each.content for key, each in self.snapshots.copy().items()}

    def trouble(self, clock: Callable[[], float] = time.monotonic) -> str | None:
        """Why events are not being counted, if they are not."""
        if self._beat.stalled:
            return "the state cannot be written, so no event is acknowledged"
        if (seconds := clock() - self._beat.read_at) > STALL_SECONDS:
            return f"the inputs have not been read for {seconds:.0f} s"
        return None
