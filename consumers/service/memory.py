"""What the service asks of a store, in the store that keeps nothing past the process."""

from collections.abc import Callable
from typing import Any

from .clock import Clock
from .config import Config
from .entries import Entry, Pause, Start
from .intake import Intake
from .state import Outcome, State, Summary


class Store:
    """Owns the state and its clock. All calls come from one thread at a time."""

    bell: int | None = None
    """A file descriptor that is readable when ``tend`` has work."""
    accepting = True
    """While false, the inputs are left unread."""
    stalled = False
    """Whether what has been counted is failing to reach the disk."""
    config_error: str | None = None
    """Why the latest reload changed nothing."""

    def __init__(self, config: Config, clock: Clock | None = None, state: State | None = None):
        self.state = state or State(Summary())
        self._clock = clock or Clock()
        self.started = self._now = self._clock.start(self.state.now)
        self._start = Start(self._now, config)
        self.state.apply(self._start)

    @property
    def intake(self) -> Intake:
        return self.state.intake

    def now(self) -> float:
        """The time for monitors, once the store is open. Where it does anything but run on, a
        ``Pause`` says so, and so reading a monitor cannot alter a replay."""
        clock, last = self._clock, self._now
        now = clock.read(last, trusting=not self.intake.monitors)
        if clock.error != self.state.skew or not 0 <= now - last <= clock.longest_turn:
            self.count(Pause(now, last, clock.error))
        elif not self.accepting:
            return last
        self._now = now
        return now

    def open(self) -> None:
        """Begin to write. Until this call, the store has changed no file."""

    def count(self, entry: Entry) -> Outcome:
        return self.state.apply(entry)

    def after_commit(self, action: Callable[[], None]) -> None:
        """Run ``action``, in order of these calls, once no crash can undo what was counted."""
        action()

    def tend(self) -> None:
        """Do what is due. Called at each turn of the loop."""
        self.now()

    def flush(self) -> None:
        """Wait until all is committed and the actions have run, or the store has stalled."""

    def close(self, *, clean: bool = True) -> None:
        """Let go of everything. Unless ``clean``, the state in memory is not to be trusted."""

    def status(self) -> dict[str, Any]:
        return {"durable": False, "storage_error": None}
