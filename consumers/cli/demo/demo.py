"""``streameval demo``: real learners, the real service and the live view, end to end."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from streameval.values import require

from ... import Producer, Subscriber
from ...client import environment
from ..commands.options import Task, Text, UsageError, flag, task_option
from ..commands.options import duration as read_duration
from ..views.outputs import TICK, View, readable_view, until_stopped
from ..views.received import Message
from ..views.text import reading
from .child import RunningService, serving
from .signs import Signs

if TYPE_CHECKING:
    from .scenarios import Moment

RATE = 500
"""Rows a second."""

DEFAULT_TASK = Task("binary")
SHORTEST, LONGEST = 1.0, 86400.0
ENDLESS_ROUND = "40s"
"""An endless run goes round the same story, slowly enough to follow in the dashboard."""
LONGEST_DELAY = 1.0
"""Seconds that a label may take."""

_PATIENCE = 30.0
_CONFIG = """
[streams.{stream}]
task = "{task}"
windows = [{short}, "2s", "2s:settled", "all"]
segments = ["{tag}"]
settle_after = "2s"
label_timeout = "5s"
champion = "{champion}"

[[streams.{stream}.alerts]]
name = "poor"
metric = "{metric}"
{limit}
window = {short}
segment = "{tag}"
for = {wait}
"""


def demo(
    task: Annotated[Task, task_option("What the models predict")] = DEFAULT_TASK,
    duration: Annotated[
        Text, flag("TIME", "How long to run.", "until Ctrl-C; 20s if piped")
    ] = None,
) -> None:
    """Train two models, stream their predictions and late labels, and watch the metrics.

    Midway one site's input is disturbed, to show a segment noticing what the total hides, and its
    alert firing.
    """
    endless = duration is None and sys.stdout.isatty()
    usual = ENDLESS_ROUND if endless else "20s"
    seconds = read_duration(usual if duration is None else duration, "--duration")
    if not SHORTEST <= seconds <= LONGEST:
        raise UsageError(f"--duration: expected 1s to 1d, got {duration}")
    half = round(RATE * seconds / 2)
    short = str(min(1000, half // 5))
    interval = min(max(seconds / 40, TICK), 1.0)

    environment.clear()  # It describes the user's own service, and the demo has another.
    require("the demo", "river")
    with until_stopped():
        from .scenarios import BROKEN_SITE, SCENARIOS, TAG, moments

        scenario = SCENARIOS[task.value]
        model = next(iter(scenario.learners))
        config = _CONFIG.format(
            **scenario._asdict(),
            task=task.value,
            champion=model,
            tag=TAG,
            short=short,
            wait=interval,
        )
        with serving(config, "--interval", f"{interval:.3f}s") as child:
            print(f"Started streameval serve, publishing on {child.publish}")
            print(f"The dashboard is at {child.http}", flush=True)
            rows = moments(task.value, half, delay=round(RATE * min(seconds / 10, LONGEST_DELAY)))
            connect = partial(Producer, child.ingest, scenario.stream, close_timeout=1)
            with (
                connect() as predictor,
                connect() as labeller,
                Subscriber(child.publish) as subscriber,
                readable_view()(subscriber, child.http) as view,
            ):
                view.grace = _PATIENCE
                run = _Run(child, predictor, labeller, view)
                note = f"Input disturbed: the features of {TAG} {BROKEN_SITE} are stuck."
                view.say(scenario.story)
                while True:
                    before = run.send(rows, half, model)
                    view.say(note, "bold yellow")
                    run.signs = Signs(before)
                    after = run.send(rows, half, model)
                    if not endless:
                        break
                    view.say("Input mended, until the next fault. Ctrl-C ends the demo.", "green")
        was, now, total = (
            reading(window["metrics"], scenario.metric)
            for window in (
                *(each["segments"][TAG][BROKEN_SITE][short] for each in (before, after)),
                after["windows"]["all"],
            )
        )
        where = f"In the last {short} rows from {TAG} {BROKEN_SITE}"
        print(f"{where}, {model}'s {scenario.metric} went from {was} to {now}.")
        print(f"Over all rows it reads {total}.")
        if run.signs and (story := run.signs.story()):
            print(story)
        print(f"For your own model, start with: streameval serve --task {task.value}", flush=True)


class _Run:
    """Sends rows on the clock while the view follows the service.

    Labels have a producer of their own, as they would come from another system.
    """

    def __init__(
        self, child: RunningService, predictor: Producer, labeller: Producer, view: View
    ) -> None:
        self._child = child
        self._predictor = predictor
        self._labeller = labeller
        self._view = view
        self.signs: Signs | None = None

    def send(self, rows: Iterator["Moment"], count: int, model: str) -> Message:
        """Send this many more, and return a snapshot of ``model`` that holds all that was sent."""
        started, sent = time.monotonic(), 0
        while sent < count:
            due = min(count, int(RATE * (time.monotonic() - started)))
            # A machine that falls behind catches up by degrees, so that the view keeps moving.
            for predictions, labels in islice(rows, min(due - sent, RATE // 2)):
                for event in predictions:
                    self._predictor.log(**event)
                for event in labels:
                    self._labeller.log(**event)
                sent += 1
            self._follow()
        self._follow_until(lambda: not (self._predictor.pending or self._labeller.pending))
        received, counted_at = self._view.received, time.time()
        self._follow_until(
            lambda: (
                any(each.latest["model"] == model for each in received.models)
                and all(each.times[-1] > counted_at for each in received.models)
            )
        )
        return next(each.latest for each in received.models if each.latest["model"] == model)

    def _follow_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not done():
            if time.monotonic() > deadline:
                raise typer.TyperException("the service did not count all the events")
            self._follow()

    def _follow(self) -> None:
        if (status := self._child.process.poll()) is not None:
            raise typer.TyperException(f"the service ended early, with status {status}")
        self._view.follow()
        if self.signs:
            for model in self._view.received.models:
                self.signs.note(model.latest)
