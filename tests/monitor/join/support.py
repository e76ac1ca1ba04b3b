"""Ways to send events, keep checkpoints and compare snapshots."""

import math

import numpy as np

from streameval import Monitor
from streameval._kernels.input.errors import Refused
from streameval.monitor import Event
from tests.routes import NOW


def singly(monitor, events, now):
    """Each way to send returns the place and reason of each refusal."""
    refused = []
    for at, event in enumerate(events):
        try:
            monitor.observe(event, now)
        except Refused as refusal:
            refused.append((at, refusal.reason))
    return refused


def as_batch(monitor, events, now):
    return [r[:2] for r in monitor.observe_many([Event(**event) for event in events], now)]


def as_lists(monitor, events, now):
    return [r[:2] for r in monitor.observe_columns(Event(**_lists(events)), len(events), now)]


def as_arrays(monitor, events, now):
    columns = {name: _array(values) for name, values in _lists(events).items()}
    return [r[:2] for r in monitor.observe_columns(Event(**columns), len(events), now)]


def _lists(dicts):
    names = dict.fromkeys(name for row in dicts for name in row)
    return {name: [row.get(name) for row in dicts] for name in names}


def _array(values):
    """A typed array if the values are of one kind, and an array for each key if they are dicts."""
    kinds = {type(value) for value in values}
    if kinds == {dict} and len({frozenset(value) for value in values}) == 1:
        return {key: _array(column) for key, column in _lists(values).items()}
    return np.array(values, None if kinds <= {int, float} or kinds == {str} else object)


ROUTES = [singly, as_batch, as_lists, as_arrays]


class Store:
    """Keeps a monitor's checkpoints as a database would, and is as slow as can be to write them."""

    def __init__(self, parts=()):
        self.written, self.unwritten = dict(parts), None

    def take(self, monitor, changes_only=True):
        self.parts()
        self.unwritten = monitor.checkpoint(changes_only=changes_only)
        return self

    def parts(self):
        if self.unwritten is not None:
            self.written = {
                key: self.written[key] if part is None else bytes(part)
                for key, part in self.unwritten.items()
            }
            self.unwritten = None
        return self.written


def parts_of(monitor):
    return Store().take(monitor, changes_only=False).parts()


SUMS_OF_WEIGHTS = (
    *("metrics", "counts", "interval", "difference"),
    *("calibration", "per_class", "['curve']['fp']", "['curve']['tp']"),
)


def assert_same(got, expected, path="snapshots"):
    """Equal, but for the last digits that fractional weights may leave."""
    if got == expected:
        return
    if isinstance(got, dict) and got.keys() == expected.keys():
        for key in got:
            assert_same(got[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(got, list) and len(got) == len(expected):
        for at, pair in enumerate(zip(got, expected, strict=True)):
            assert_same(*pair, f"{path}[{at}]")
    elif not (
        any(part in path for part in SUMS_OF_WEIGHTS)
        and {type(got), type(expected)} <= {int, float}
        and math.isclose(got, expected, rel_tol=1e-12, abs_tol=1e-12)
    ):
        raise AssertionError(f"{path} is {got!r}, and should be {expected!r}")


class Story:
    """A binary monitor for short examples, whose times are in seconds after ``NOW``."""

    def __init__(self, windows=("10", "1m", "1m:settled", "all"), **settings):
        self.monitor = Monitor(**{"task": "binary", "windows": windows, **settings})
        self.now = NOW

    def at(self, seconds):
        self.now = NOW + seconds
        self.monitor.advance(self.now)
        return self

    def send(self, **event):
        if "ts" in event:
            event["ts"] += NOW
        self.monitor.observe(event, self.now)
        return self

    def predict(self, id, y_score=0.9, **fields):
        return self.send(id=id, y_score=y_score, **fields)

    def label(self, id, y_true=1, **fields):
        return self.send(id=id, y_true=y_true, **fields)

    def load(self, other, *forget):
        self.monitor.load(parts_of(other.monitor), *forget)
        self.now = other.now
        return self

    def snapshot(self, model="default"):
        return self.monitor.snapshot(model, self.now)

    def windows(self, model="default", **segment):
        snapshot = self.snapshot(model)
        for tag, value in segment.items():
            return snapshot["segments"][tag][value]
        return snapshot["windows"]

    def each(self, name, model="default", **segment):
        """A count or a metric in each window that has it."""
        entries = {w: e | e["metrics"] for w, e in self.windows(model, **segment).items()}
        return {window: entry[name] for window, entry in entries.items() if name in entry}

    def counted(self):
        """The counters that are not 0, but for the two plain totals."""
        counters = self.monitor.counters
        return {k: n for k, n in counters.items() if n and k not in ("predictions", "labels")}
