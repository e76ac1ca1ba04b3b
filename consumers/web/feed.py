"""All that passes from the service's thread to the HTTP side: bytes that are already encoded."""

import time
from collections.abc import Callable

from .reading import Published

STALL_SECONDS = 10.0


class Feed:
    """One thread writes, at the cost of an assignment, and any may read. Nobody takes a lock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.status = b"{}"
        self._snapshots: dict[tuple[str, str], Published] = {}
        self._clock = clock
        self._read_at = clock()
        self._stalled = False

    def put(self, stream: str, model: str, payload: bytes) -> None:
        self._snapshots[stream, model] = Published(payload)

    def beat(self, *, reading: bool, stalled: bool) -> None:
        """Call at each turn of the service's loop."""
        self._stalled = stalled
        if reading:
            self._read_at = self._clock()

    def snapshots(self) -> dict[tuple[str, str], Published]:
        """The latest of each stream and model."""
        return self._snapshots.copy()

    def trouble(self) -> str | None:
        """Why events are not being counted, if they are not."""
        if self._stalled:
            return "the state cannot be written, so no event is acknowledged"
        if (seconds := self._clock() - self._read_at) > STALL_SECONDS:
            return f"the inputs have not been read for {seconds:.0f} s"
        return None
