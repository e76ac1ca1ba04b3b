"""The thread that copies the feed into the history."""

import logging
import math
import sqlite3
import threading

import msgspec

from ..store.history import History
from .feed import Feed
from .pace import paced
from .reading import Published

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.4
_THIN_SECONDS = 60.0


class Recorder:
    """It takes only each model's latest snapshot, so a slow disk costs points and no memory."""

    def __init__(self, feed: Feed, history: History) -> None:
        self.error: str | None = None
        """Why the latest write failed."""
        self._feed = feed
        self._history = history
        self._seen: dict[tuple[str, str], Published] = {}
        self._thinned = -math.inf
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="streameval-history", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Record what is left, and stop."""
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closing.wait(_LOOK_SECONDS):
            self._record()
        self._record()

    def _record(self) -> None:
        seen, self._seen = self._seen, self._feed.snapshots()
        fresh = [each.brief for key, each in paced(self._seen.items()) if each is not seen.get(key)]
        if not fresh:
            return
        try:
            # First, since on a full disk deleting is what makes room.
            if (now := fresh[0].time) > self._thinned + _THIN_SECONDS:
                self._history.thin(now)
                self._thinned = now
            wrote = self._history.add(map(msgspec.to_builtins, paced(fresh)))
        except sqlite3.Error as error:
            if self.error is None:
                logger.error("cannot write the history: %s; counting goes on without it", error)
            self.error = f"cannot write the history: {error}"
        else:
            if self.error is not None and wrote:
                logger.warning("the history is being written again")
                self.error = None
