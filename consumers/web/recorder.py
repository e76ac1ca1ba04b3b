"""Copies the latest snapshots into the history."""

import logging
import math
import sqlite3

from ..store.history import History
from ..store.series import Json
from .latest import Latest

logger = logging.getLogger(__name__)

_THIN_SECONDS = 60.0


class Recorder:
    """It takes only each model's latest snapshot, so a slow disk costs points and no memory."""

    def __init__(self, latest: Latest, history: History) -> None:
        self.error: str | None = None
        """Why the latest write failed."""
        self._latest = latest
        self._history = history
        self._seen: dict[tuple[str, str], Json] = {}
        self._thinned = -math.inf

    def record(self, *, last: bool = False) -> None:
        seen, self._seen = self._seen, self._latest.contents()
        fresh = [each for key, each in self._seen.items() if last or each is not seen.get(key)]
        if not fresh:
            return
        changes = self._latest.alert_changes
        self._history.note([changes.popleft() for _ in range(len(changes))])
        try:
            # First, since on a full disk deleting is what makes room.
            if abs((now := fresh[0]["time"]) - self._thinned) > _THIN_SECONDS:
                self._history.thin(now)
                self._thinned = now
            wrote = self._history.add(fresh, last=last)
        except sqlite3.Error as error:
            if self.error is None:
                logger.error("cannot write the history: %s; counting goes on without it", error)
            self.error = f"cannot write the history: {error}"
        else:
            if self.error is not None and wrote:
                logger.warning("the history is being written again")
                self.error = None
