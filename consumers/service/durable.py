"""The store on disk: when to commit, when to checkpoint, and what to do while it cannot.

An entry is counted first and journalled after, and nothing that shows it leaves the service until
it is committed. So a message that brings the process down is never in the journal to do so again.
"""

import logging
import math
import select
import shlex
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streameval.monitor import SettingsConflict

from ..reporting import printable
from ..store.checkpoints import Changes, Checkpoints
from ..store.database import StateError
from ..store.folder import Folder
from ..store.journal import Journal
from .clock import Clock
from .config import Config
from .entries import Batch, Entry, Lost, Messages, Posted, Tick
from .memory import Store
from .recovery import recover
from .state import Outcome

logger = logging.getLogger(__name__)

CHECKPOINT_BYTES = 256 << 20
"""This much journal calls for a checkpoint, or as much as the last one wrote if that is more."""
CHECKPOINT_SECONDS = 300.0
RETRY_SECONDS = 2.0

_TICK_SECONDS = 1.0
_STALL_SECONDS = 2.0
_UNWRITTEN_BYTES = 16 << 20
_CHECKPOINTS_BEHIND = 4
"""Intake waits once the journal holds as much as calls for this many checkpoints."""


class _Waiting(NamedTuple):
    serial: int
    since: float
    action: Callable[[], None]


class DurableStore(Store):
    """Takes the folder and carries on from the state in it, or raises ``StateError``."""

    def __init__(self, path: Path, config: Config, clock: Clock | None = None) -> None:
        with ExitStack() as stack:
            self._folder = stack.enter_context(closing(Folder(path)))
            state, self._head = recover(self._folder)
            self._is_new = not state.now
            try:
                super().__init__(config, clock, state)
            except SettingsConflict as error:
                raise StateError(str(error)) from None
            self._resources = stack.pop_all()
        self._opened = False
        self._waiting: deque[_Waiting] = deque()
        self._logged_error: str | None = None
        self._writer: threading.Thread | None = None
        self._checkpoint_error: str | None = None
        self._checkpoint_began = self._retry_at = -math.inf
        self._journal_limit = CHECKPOINT_BYTES
        self._journalled = 0
        """Bytes since the latest checkpoint began."""

    def open(self) -> None:
        folder, keep = self._folder, self._resources.enter_context
        self._bell, self._ringer = map(keep, socket.socketpair())
        self._bell.setblocking(False)
        self._ringer.setblocking(False)
        self.bell = self._bell.fileno()
        with folder.using():
            folder.prepare()
            self._checkpoints = keep(closing(Checkpoints(folder.path, self._head)))
            folder.upgrade(self._checkpoints, self.state.changes)
            self._journal = keep(closing(Journal(folder.path, self.state.serial - 1, self._ring)))
        self._journal.append(self._start)
        self._opened = True
        self._introduce()

    def count(self, entry: Entry) -> Outcome:
        try:
            outcome = super().count(entry)
        except MemoryError:
            raise
        except Exception as error:
            # The state is now in doubt, so the service has to stop. The next one refuses this
            # message, or its producer would bring down one after another.
            text = f"counting it stopped the service: {error!r}"
            if isinstance(entry, Batch):
                self._journal.append(Lost(entry.now, "internal_error", text, 1, entry.frames[0]))
            elif isinstance(entry, Messages):
                self._journal.append(Lost(entry.now, "internal_error", text, len(entry.payloads)))
            elif isinstance(entry, Posted):
                self._journal.append(Posted(entry.now, b"", False, entry.key, entry.digest, text))
            raise
        self._journalled += self._journal.append(entry)
        return outcome

    def after_commit(self, action: Callable[[], None]) -> None:
        if not self._waiting and self._journal.committed == self.state.serial:
            action()
        else:
            self._waiting.append(_Waiting(self.state.serial, time.monotonic(), action))
            self._journal.hurry()

    def tend(self) -> None:
        journal, waiting, now = self._journal, self._waiting, self.now()
        self._release()
        overgrown = journal.size >= _CHECKPOINTS_BEHIND * self._journal_limit
        if journal.error is None:
            if now >= self.state.now + _TICK_SECONDS:
                self.count(Tick(now))
            old = abs(now - self._checkpoint_began) >= CHECKPOINT_SECONDS
            long = overgrown or self._journalled >= self._journal_limit
            if (old or long or self._checkpoint_error) and self._can_checkpoint():
                self._begin_checkpoint()
        if journal.unwritten >= _UNWRITTEN_BYTES // 4:
            journal.hurry()
        self.accepting = not (journal.error or overgrown or journal.unwritten >= _UNWRITTEN_BYTES)
        overdue = bool(waiting) and time.monotonic() > waiting[0].since + _STALL_SECONDS
        self.stalled = overdue or journal.error is not None
        self._log_trouble()

    def flush(self) -> None:
        journal, poller = self._journal, select.poll()
        poller.register(self._bell, select.POLLIN)
        journal.hurry()
        while journal.committed < self.state.serial and journal.error is None:
            poller.poll()
            self._release()
        self._release()
        self.stalled = journal.committed < self.state.serial

    def close(self, *, clean: bool = True) -> None:
        """Raises ``StateError`` if something that was counted could not be stored."""
        with self._resources:
            if not self._opened:
                return
            self._opened = False
            self._finish_checkpoint()
            if not clean:
                return
            self._write(self._take_changes())  # On this thread: at exit, Python may start no other.
        if self._checkpoint_error is not None:
            if self._journal.error is not None:
                raise StateError(f"{self._error()}; what was not acknowledged is not stored")
            logger.warning("%s; the next start will replay the journal", self._error())

    def status(self) -> dict[str, Any]:
        return {"durable": True, "storage_error": self._error()}

    def _ring(self) -> None:
        with suppress(BlockingIOError):
            self._ringer.send(b"\0")

    def _release(self) -> None:
        with suppress(BlockingIOError):
            self._bell.recv(4096)
        while self._waiting and self._waiting[0].serial <= self._journal.committed:
            self._waiting.popleft().action()

    def _can_checkpoint(self) -> bool:
        busy = self._writer is not None and self._writer.is_alive()
        return not busy and time.monotonic() >= self._retry_at

    def _take_changes(self) -> Changes:
        self.count(Tick(self.now()))
        changes = self.state.changes()
        self._checkpoint_began, self._journalled = self._now, 0
        return changes

    def _begin_checkpoint(self) -> None:
        write = partial(self._write, self._take_changes())
        self._writer = threading.Thread(target=write, name="streameval-checkpoint", daemon=True)
        self._writer.start()

    def _finish_checkpoint(self) -> None:
        if self._writer is not None:
            self._writer.join()

    def _write(self, changes: Changes) -> None:
        serial = changes.summary.serial
        logger.debug("writing a checkpoint at entry %d", serial)
        try:
            size = self._checkpoints.write(changes)
        except Exception as error:
            self._checkpoint_error = str(error) or type(error).__name__
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            self._checkpoint_error = None
            self._journal_limit = max(CHECKPOINT_BYTES, size)
            self._journal.release(serial)
            logger.debug("wrote a checkpoint at entry %d: %d bytes", serial, size)

    def _error(self) -> str | None:
        causes = {"the journal": self._journal.error, "a checkpoint": self._checkpoint_error}
        for what, cause in causes.items():
            if cause is not None:
                return printable(f"cannot write {what} in {self._folder.path}: {cause}")
        return None

    def _log_trouble(self) -> None:
        if (error := self._error()) == self._logged_error:
            return
        self._logged_error = error
        if error is None:
            logger.warning("the state in %s is being written again", self._folder.path)
        elif self._journal.error is not None:
            logger.error("%s; no event is read or acknowledged until that is mended", error)
        else:
            logger.error("%s; trying again", error)

    def _introduce(self) -> None:
        state, path = self.state, self._folder.path
        logger.info("%s in %s", "new state" if self._is_new else "carrying on from the state", path)
        for stream in state.dormant:
            logger.warning(
                "stream %r is stored but not declared: it is kept as it is, until it is declared"
                " again or deleted with `streameval forget`",
                stream,
            )
        for stream, monitor in state.intake.monitors.items():
            hidden = {"--window": monitor.hidden.windows, "--segment": monitor.hidden.segments}
            if flags := [word for flag in hidden for name in hidden[flag] for word in (flag, name)]:
                command = ["streameval", "forget", stream, *flags, "--state", str(path)]
                logger.warning(
                    "what is stored but no longer shown is still counted; to delete it: `%s`",
                    " ".join(printable(shlex.quote(word)) for word in command),
                )
