"""The ways to show a subscription: a live screen, plain lines, or JSON lines."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from .. import Subscriber
from ..reporting import printable
from .board import Board, Message, Model
from .screen import explanation, screen
from .text import reading

TICK = 0.1
"""Seconds that a view listens between looks at the terminal's size and the service's silence."""


class View:
    """Follows a subscription, and tells standard error of anything but snapshots."""

    # A service that is there answers well within this many seconds.
    GRACE = 1.0

    def __init__(self, subscriber: Subscriber, source: str, window: str | None = None) -> None:
        self.board = Board(window)
        self._subscriber = subscriber
        self._source = source
        self._started = time.monotonic()
        self._trouble: str | None = None
        self._refusals: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def follow(self, seconds: float = TICK) -> None:
        """Take in what the service publishes for this long, and show it."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if snapshot := self._subscriber.receive(left):
                self._show(snapshot, self.board.add_snapshot(snapshot, time.monotonic()))
        now = time.monotonic()
        if (status := self._subscriber.status) and status != self.board.status:
            self.board.add_status(status, now)
        self._refresh(now)

    def say(self, note: str, style: str = "") -> None:
        """Show a remark along with the numbers."""
        print(note, flush=True)

    def _show(self, snapshot: Message, model: Model) -> None:
        """Take one snapshot, as it arrives."""

    def _refresh(self, now: float) -> None:
        healthy = self.board.state(now) == "live" and self.board.models
        trouble = None if healthy else explanation(self.board, now, self._source)
        if trouble != self._trouble and now - self._started >= self.GRACE:
            self._trouble = trouble
            print(trouble or "Snapshots are arriving.", file=sys.stderr)
        refusals = self.board.refusals()[:2]
        if refusals and refusals != self._refusals:
            print(*refusals, sep="; latest: ", file=sys.stderr)
        self._refusals = refusals


class JsonView(View):
    """Each snapshot whole, on one line."""

    def _show(self, snapshot: Message, model: Model) -> None:
        # json.dumps escapes all but printable ASCII, so a name cannot reach a terminal raw.
        print(json.dumps(snapshot, separators=(",", ":")), flush=True)


class PlainView(View):
    """A line of headline metrics for each window of each snapshot."""

    def _show(self, snapshot: Message, model: Model) -> None:
        clock = time.strftime("%H:%M:%S", time.localtime(snapshot["time"]))
        width = max(map(len, model.windows))
        for name, window in model.windows.items():
            values = (f"{m}={reading(window['metrics'], m)}" for m in model.headlines)
            print(clock, model.name, printable(name).ljust(width), f"n={window['n']:<6}", *values)
        sys.stdout.flush()


class LiveView(View):
    """The whole terminal, redrawn when it has changed. The last frame stays behind."""

    def __enter__(self) -> Self:
        self._note: Text | None = None
        self._drawn: object = None
        self._snapshots = 0
        self._live = Live(console=Console(), screen=True, auto_refresh=False)
        self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()
        if self.board.models:
            self._live.console.print(self._screen(time.monotonic()))

    def say(self, note: str, style: str = "") -> None:
        self._note = Text(note, style)

    def _show(self, snapshot: Message, model: Model) -> None:
        self._snapshots += 1

    def _refresh(self, now: float) -> None:
        board, size = self.board, self._live.console.size
        silence = board.state(now) == "quiet" and int(board.silence(now))
        content = self._snapshots, board.status, silence, size, self._note
        if content != self._drawn:
            self._drawn = content
            self._live.update(self._screen(now), refresh=True)

    def _screen(self, now: float) -> Group:
        width, height = self._live.console.size
        return screen(
            self.board, now, source=self._source, note=self._note, width=width, height=height
        )


def readable_view() -> type[View]:
    """The live view on a terminal that can draw it, and plain lines anywhere else."""
    return LiveView if sys.stdout.isatty() and Console().is_interactive else PlainView


@contextmanager
def until_stopped() -> Iterator[None]:
    """Leave the block quietly on Ctrl-C, on SIGTERM, or when the reader of the output goes."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        # Python flushes standard output once more on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
