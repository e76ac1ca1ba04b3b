"""A state folder that has lived through 40 days, and the service that carries on from it.

Labels take one to five days. Brazil's predictions are bad on `BAD_DAY`, and again from `RELAPSE`
on. Nothing is predicted on `EMPTY_DAY`. Clocks in the streams' zone go forward on 14 March.
"""

import json
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import date, datetime
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streameval.consumers import Service
from streameval.consumers.service import memory
from streameval.consumers.service.clock import Clock
from streameval.consumers.service.config import make_config
from streameval.consumers.store.history import History

from ..store.support import Run
from ..support import unused_endpoints
from .support import LOOPBACK
from .traffic import CLASSES, COUNTRIES, STREAMS

ZONE = ZoneInfo("America/New_York")
DAY, STEP = 86400, 6 * 3600
END = datetime(2027, 3, 25, 15, tzinfo=ZONE).timestamp()
BAD_DAY, EMPTY_DAY, RELAPSE = date(2027, 3, 5), date(2027, 2, 23), date(2027, 3, 17)
RULES = {
    "binary": 'metric = "accuracy"\nbelow = 0.8',
    "multiclass": 'metric = "accuracy"\nbelow = 0.5',
    "regression": 'metric = "mae"\nabove = 7',
}
STREAM = """
[streams.{stream}]
task = "{task}"
timezone = "America/New_York"
windows = ["1d:settled", "1d", "all"]
segments = ["country"]
champion = "v1"
{more}
[[streams.{stream}.alerts]]
name = "country-weak"
model = "v2"
segment = "country"
window = "1d:settled"
{rule}
"""


def day_of(seconds):
    return datetime.fromtimestamp(seconds, ZONE).date()


def answers(task, rng, truth, skill):
    if task == "regression":
        return {"y_pred": truth + rng.normal(0, 5 / skill)}
    if task == "binary":
        evidence = 2.4 * skill * (truth - 0.5) + rng.normal(size=len(truth))
        return {"y_score": 1 / (1 + np.exp(1.1 - 2.4 * evidence))}
    signal = np.eye(len(CLASSES))[truth] * 2 * skill[:, None]
    odds = np.exp(2 * (signal + rng.normal(size=signal.shape)))
    return {"y_score": odds / odds.sum(axis=1, keepdims=True)}


class FortyDays:
    """``rows`` has, for each task and day, the country, label and answer of each row of ``v2``."""

    def __init__(self, folder, tasks=tuple(STREAMS), rows=300):
        self.state, self.config = folder / "state", folder / "config.toml"
        more = {"binary": "threshold = 0.4", "multiclass": f"classes = {json.dumps(CLASSES)}"}
        streams = (
            STREAM.format(stream=STREAMS[x], task=x, more=more.get(x, ""), rule=RULES[x])
            for x in tasks
        )
        self.config.write_text("".join(streams))
        self.rows = {task: defaultdict(list) for task in tasks}
        self._rng, self._due, self._size = np.random.default_rng(0), defaultdict(list), rows
        with (
            Run(self.state, make_config(self.config), at=END - 40 * DAY) as run,
            closing(History(self.state, 60 * DAY)) as history,
        ):
            for step in range(40 * DAY // STEP + 1):
                run.time = END - 40 * DAY + step * STEP
                for task in tasks if day_of(run.time) != EMPTY_DAY else ():
                    self._predict(run, task, step)
                run.send(*self._due.pop(step, ()))
                for monitor in run.store.intake.monitors.values():
                    snapshots = monitor.snapshots(run.store.now())
                    history.note(monitor.take_alert_changes())
                    history.add(snapshots)

    def _predict(self, run, task, step):
        rng, size, day, stream = self._rng, self._size, day_of(run.time), STREAMS[task]
        ids, countries = range(step * size, (step + 1) * size), rng.choice(COUNTRIES, size)
        truth = {
            "binary": (rng.random(size) < 0.25).astype(int),
            "multiclass": rng.choice(len(CLASSES), size, p=[0.35, 0.25, 0.2, 0.12, 0.08]),
            "regression": rng.gamma(9, 4, size),
        }[task]
        broken = (countries == "BR") * (0.95 if day == BAD_DAY else 0.75 * (day >= RELAPSE))
        skills = {"v1": np.full(size, 0.85), "v2": 1.05 - broken}
        if step >= 40 * DAY // STEP - 1:
            skills["new"] = np.ones(size)
        for model, skill in skills.items():
            [(field, values)] = answers(task, rng, truth, skill).items()
            rows = zip(ids, countries.tolist(), values.tolist(), strict=True)
            shared = {"stream": stream, "model": model}
            run.send(*(shared | {"id": id, "tags": {"country": x}, field: y} for id, x, y in rows))
            if model == "v2":
                self.rows[task][day] += zip(countries, truth, values, strict=True)
        labels = [CLASSES[at] for at in truth] if task == "multiclass" else truth.tolist()
        delays = rng.integers(DAY // STEP, 5 * DAY // STEP, size)
        for id, label, delay in zip(ids, labels, delays, strict=True):
            self._due[step + delay].append({"stream": stream, "id": id, "y_true": label})

    @contextmanager
    def serving(self):
        """Gives the service, whose clock is ``self.later`` seconds past the 40 days, and runs."""
        began, self.later = time.monotonic(), 1.0

        def now():
            return END + self.later + time.monotonic() - began

        options = {"config": self.config, "state": self.state, "history": "60d", "interval": 0.5}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(memory, "Clock", partial(Clock, now, now))
            with Service(http=LOOPBACK, **options, **unused_endpoints()) as service:
                yield service
