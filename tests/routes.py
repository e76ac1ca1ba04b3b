"""Every way that rows reach a metric, behind one interface, so that a test can take them all.

A route is made with a task, its settings and ``last``, the number of rows that a window keeps.
``add(rows)`` raises ValueError for a refused row, and ``read()`` gives a dict of the metrics with
``n``, and ``classes`` and ``counts`` where the task has them.
"""

import math

from streameval import Monitor, Rolling, TimeRolling
from streameval.monitor.events import Event
from tests.rows import accumulate, columns_of, feed

NOW = 1_800_000_000.0
"""A whole number of hours since the epoch, so a step boundary of the windows in these tests."""

ROOMY = 5000


class Updates:
    def __init__(self, task, **settings):
        self.target = accumulate(task, **settings)

    def add(self, rows):
        feed(self.target, rows)

    def read(self):
        reading = {"n": self.target.n, **self.target.summary()}
        if "accuracy" in reading:
            reading["classes"] = self.target.classes
            reading["counts"] = self.target.confusion_matrix.tolist()
        return reading


class Batch(Updates):
    def add(self, rows):
        self.target.update_many(**columns_of(rows))


class Shards(Updates):
    def __init__(self, task, **settings):
        super().__init__(task, **settings)
        self.shard = lambda row: accumulate(task, [row], **settings)

    def add(self, rows):
        for row in rows:
            self.target.merge(self.shard(row))


class RollingUpdates(Updates):
    def __init__(self, task, last=ROOMY, **settings):
        self.target = Rolling(accumulate(task, **settings), window_size=last)


class RollingBatch(RollingUpdates, Batch):
    pass


class TimedUpdates(Updates):
    def __init__(self, task, last=ROOMY, **settings):
        self.target = TimeRolling(accumulate(task, **settings), period=60)
        self.gap = 60 / last
        self.sent = 0

    def stamped(self, rows):
        """Spaces the rows so that one period holds ``last`` of them."""
        first, self.sent = self.sent, self.sent + len(rows)
        return [{**row, "ts": NOW + i * self.gap} for i, row in enumerate(rows, first)]

    def add(self, rows):
        feed(self.target, self.stamped(rows))


class TimedBatch(TimedUpdates):
    def add(self, rows):
        self.target.update_many(**columns_of(self.stamped(rows)))


class Observe:
    def __init__(self, task, last=None, **settings):
        windows = [str(last)] if last else ["all", str(ROOMY), "1h"]
        self.monitor = Monitor(task=task, windows=windows, **settings)

    def add(self, rows):
        for row in rows:
            self.monitor.observe(row, now=NOW)

    def read(self):
        (snapshot,) = self.monitor.snapshots(now=NOW)
        first, *others = snapshot["windows"].values()
        for other in others:
            assert (other["n"], other["metrics"]) == (first["n"], first["metrics"])
        metrics = {name: math.nan if v is None else v for name, v in first["metrics"].items()}
        return {"n": first["n"], **metrics, **(first.get("confusion") or {})}


class ObserveMany(Observe):
    def add(self, rows):
        for refusal in self.send(rows):
            raise ValueError(refusal.text)

    def send(self, rows):
        return self.monitor.observe_many([Event(**row) for row in rows], now=NOW)


class ObserveColumns(ObserveMany):
    def send(self, rows):
        return self.monitor.observe_columns(Event(**columns_of(rows)), len(rows), now=NOW)


MONITORS = [Observe, ObserveMany, ObserveColumns]
WINDOWS = [RollingUpdates, RollingBatch, TimedUpdates, TimedBatch, *MONITORS]
ROUTES = [Updates, Batch, Shards, *WINDOWS]


def read_through(route, task, rows, **settings):
    target = route(task, **settings)
    target.add(rows)
    return target.read()
