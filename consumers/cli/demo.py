"""``streameval demo``: a real learner, the real service and the live view, end to end."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer
from typer import Option

from .. import Producer, Subscriber
from .child import Child, serving
from .options import Task, UsageError, task_option
from .options import duration as read_duration
from .text import reading
from .views import TICK, View, readable_view, until_stopped

RATE = 500
"""Events a second."""

DEFAULT_TASK = Task("binary")
SHORTEST, LONGEST = 1.0, 86400.0
_PATIENCE = 30.0


def demo(
    task: Annotated[Task, task_option("What the learner predicts")] = DEFAULT_TASK,
    duration: Annotated[str, Option(metavar="TIME", help="How long to run.")] = "20s",
) -> None:
    """Train a model, stream its predictions to a service and watch the metrics.

    Midway its input is disturbed, to show a short window noticing what the total hides.
    """
    seconds = read_duration(duration, "--duration")
    if not SHORTEST <= seconds <= LONGEST:
        raise UsageError(f"--duration: expected 1s to 1d, got {duration}")
    half = round(RATE * seconds / 2)
    short = str(min(1000, half // 2))
    interval = min(max(seconds / 40, TICK), 1.0)
    flags = "--task", task.value, "--window", short, "--window", "all"

    with until_stopped(), serving(*flags, "--interval", f"{interval:.3f}s") as child:
        print(f"Started streameval serve, publishing on {child.publish}", flush=True)
        from .scenarios import SCENARIOS, predictions

        scenario = SCENARIOS[task.value]
        events = predictions(task.value, healthy=half)
        with (
            Producer(child.ingest, scenario.stream, scenario.model, close_timeout=1) as producer,
            Subscriber(child.publish) as subscriber,
            readable_view()(subscriber, child.publish) as view,
        ):
            run = _Run(child, producer, view)
            view.say(scenario.story)
            before = run.send(events, half)
            view.say(
                "Input disturbed: half the rows now carry another row's features.", "bold yellow"
            )
            after = run.send(events, half)
        was, now, total = (
            reading(window["metrics"], scenario.metric)
            for window in (before[short], after[short], after["all"])
        )
        print(f"In the last {short} rows, {scenario.metric} fell from {was} to {now}.")
        print(f"Over all rows it still reads {total}.")
        print(f"For your own model, start with: streameval serve --task {task.value}", flush=True)


class _Run:
    """Sends events on the clock while the view follows the service."""

    def __init__(self, child: Child, producer: Producer, view: View) -> None:
        self._child = child
        self._producer = producer
        self._view = view
        self._sent = 0

    def send(self, events: Iterator[dict[str, Any]], count: int) -> dict[str, Any]:
        """Send this many more, and return the windows of the first snapshot that holds them all."""
        started, first = time.monotonic(), self._sent
        while self._sent < first + count:
            due = first + min(count, int(RATE * (time.monotonic() - started)))
            # A machine that falls behind catches up by degrees, so that the view keeps moving.
            for event in islice(events, min(due - self._sent, RATE)):
                self._producer.log(**event)
                self._sent += 1
            self._follow()
        for _ in range(int(_PATIENCE / TICK)):
            for model in self._view.board.models:
                if model.windows["all"]["n"] == self._sent:
                    return model.windows
            self._follow()
        raise typer.TyperException(f"the service did not count all {self._sent:,} events")

    def _follow(self) -> None:
        if (status := self._child.process.poll()) is not None:
            raise typer.TyperException(f"the service ended early, with status {status}")
        self._view.follow()
