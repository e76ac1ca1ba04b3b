"""The ways to show a subscription: a live screen, plain lines, or JSON lines."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from ... import Subscriber
from . import notices
from .received import Message, Model, Received
from .screen import explanation, screen
from .segments import worst_first
from .text import reading

TICK = 0.1
"""Seconds that a view listens between looks at the terminal's size and the service's silence."""

PLAIN_SEGMENTS = 3


class View:
    """Follows a subscription, and tells standard error of anything but snapshots."""

    def __init__(self, subscriber: Subscriber, source: str, window: str | None = None) -> None:
        self.received = Received(window)
        self.grace = 1.0
        """Seconds that a trouble must last to be told: a status comes ahead of its snapshots."""
        self._subscriber = subscriber
        self._source = source
        self._calm_at = time.monotonic()
        self._trouble: str | None = None
        self._refusals: list[str] = []
        self._warnings: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def follow(self, seconds: float = TICK) -> None:
        """Take in what the service publishes for this long, and show it."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if snapshot := self._subscriber.receive(left):
                self._show(snapshot, self.received.add_snapshot(snapshot, time.monotonic()))
        now = time.monotonic()
        if (status := self._subscriber.status) and status != self.received.status:
            self.received.add_status(status, now)
        self.received.turned_away = self._subscriber.refusal
        self._refresh(now)

    def say(self, note: str, style: str = "") -> None:
        """Show a remark along with the numbers."""
        print(note, flush=True)

    def _show(self, snapshot: Message, model: Model) -> None:
        """Take one snapshot, as it arrives."""

    def _refresh(self, now: float) -> None:
        healthy = (
            self.received.state(now) == "live"
            and self.received.models
            and not self.received.alarm()
        )
        trouble = None if healthy else explanation(self.received, now, self._source)
        if trouble == self._trouble:
            self._calm_at = now
        elif now - self._calm_at >= self.grace:
            self._trouble = trouble
            print(trouble or "Snapshots are arriving.", file=sys.stderr)
        refusals = self.received.refusals()[:2]
        if refusals and refusals != self._refusals:
            print(*refusals, sep="; latest: ", file=sys.stderr)
        self._refusals = refusals
        before, self._warnings = self._warnings, self.received.warnings()
        for warning in self._warnings:
            if warning not in before:
                print(warning, file=sys.stderr)


class JsonView(View):
    """Each snapshot whole, on one line."""

    def _show(self, snapshot: Message, model: Model) -> None:
        print_json(snapshot)


class PlainView(View):
    """For each snapshot, a line for each window and the worst segments, and one of counters.
    Alerts, verdicts and findings get a line when they change."""

    def __enter__(self) -> Self:
        self._told: dict[str, set[tuple[str, ...]]] = {}
        return self

    def _show(self, snapshot: Message, model: Model) -> None:
        start = time.strftime("%H:%M:%S", time.localtime(snapshot["time"])), model.name
        rows = model.lines
        rows += [
            row._replace(label=f"{rows[0].label} {row.label}")
            for row in worst_first(model.task, [model])[:PLAIN_SEGMENTS]
        ]
        width = max(len(row.label) for row in rows)
        for _, label, window, _ in rows:
            values = [f"{m}={reading(window['metrics'], m)}" for m in model.headlines]
            if pending := window.get("pending"):
                values.append(f"{pending=}")
            print(*start, label.ljust(width), f"n={window['n']:<6}", *values)
        if model.counters:
            print(*start, "counters", *(f"{name}={n}" for name, n in model.counters.items()))
        current = {
            **{("alert", *n.gist): f"alert {n.gist[-1]} {n.text}" for n in notices.alerts(model)},
            **{("verdict", *n.gist): f"verdict {n.text}" for n in notices.verdicts(model)},
            **{("finding", *n.gist): f"finding {n.text}" for n in notices.findings(model)},
        }
        for gist, text in current.items():
            if gist not in self._told.get(model.name, ()):
                print(*start, text)
        self._told[model.name] = set(current)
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
        if self.received.models:
            self._live.console.print(self._screen(time.monotonic()))

    def say(self, note: str, style: str = "") -> None:
        self._note = Text(note, style)

    def _show(self, snapshot: Message, model: Model) -> None:
        self._snapshots += 1

    def _refresh(self, now: float) -> None:
        received, size = self.received, self._live.console.size
        silence = received.state(now) == "quiet" and int(received.silence(now))
        content = self._snapshots, received.status, received.turned_away, silence, size, self._note
        if content != self._drawn:
            self._drawn = content
            self._live.update(self._screen(now), refresh=True)

    def _screen(self, now: float) -> Group:
        width, height = self._live.console.size
        return screen(
            self.received, now, source=self._source, note=self._note, width=width, height=height
        )


def readable_view() -> type[View]:
    """The live view on a terminal that can draw it, and plain lines anywhere else."""
    return LiveView if sys.stdout.isatty() and Console().is_interactive else PlainView


def print_json(snapshot: Message) -> None:
    # json.dumps escapes all but printable ASCII, so a name cannot reach a terminal raw.
    print(json.dumps(snapshot, separators=(",", ":")), flush=True)


@contextmanager
def until_unread() -> Iterator[None]:
    """Leave the block quietly when the reader of the output goes."""
    try:
        yield
    except BrokenPipeError:
        # Python flushes standard output once more on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def until_stopped() -> Iterator[None]:
    """The same, and on Ctrl-C or SIGTERM."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with until_unread(), suppress(KeyboardInterrupt):
        yield
