"""What it costs to keep the predictions, and to read their drift and estimate. Each side runs in
turn on the same events, and the least processor time of its rounds counts."""

import time
from unittest.mock import patch

import numpy as np

from streameval import Monitor
from streameval.monitor import Event, reading
from tests.benchmarks.harness import Limit, benchmark
from tests.monitor import outlooks
from tests.monitor.late_labels import DAY, Sender


def pair_seconds(keeps):
    """For predictions with text ids and a segment, and their labels a little later."""
    rng, count, batch = np.random.default_rng(0), 500_000, 10_000
    ids, scores = [f"tx-{id:012d}" for id in range(count)], rng.random(count)
    labels, shards = rng.random(count) < scores, rng.integers(20, size=count)
    monitor = Monitor("binary", segments=["shard"])
    monitor._windows.keeps_predictions = keeps
    began = time.process_time()
    for start in range(0, count, batch):
        rows, now = slice(start, start + batch), 1.8e9 + start / 1e5
        events = Event(id=ids[rows], y_score=scores[rows], tags={"shard": shards[rows]})
        monitor.observe_columns(events, batch, now)
        monitor.observe_columns(Event(id=ids[rows], y_true=labels[rows]), batch, now)
    return time.process_time() - began


def snapshot_seconds(sender):
    sender.until(sender.now + 1)
    began = time.process_time()
    sender.monitor.read("default")
    return time.process_time() - began


@benchmark
def cost():
    without, kept = np.min([[pair_seconds(False), pair_seconds(True)] for _ in range(7)], axis=0)
    yield Limit(
        "the rate of joined pairs that it costs a monitor", 100 - 100 * without / kept, 15, "%"
    )
    for segments in (0, 50):
        rng = np.random.default_rng(0)
        rows = outlooks.balanced(rng, 9 * DAY, 1)
        delays = outlooks.DELAYS["positives slow"](rng, rows) / 4
        monitor = Monitor("binary", segments=["shard"] * bool(segments))
        sender = Sender(monitor, rows, delays, tags=lambda ids: {"shard": ids % 50})
        for now in range(60, 8 * DAY, 60):
            sender.until(now)
        rounds = []
        for _ in range(30):
            with patch.object(reading, "with_outlook", lambda *given: given[4]):
                plain = snapshot_seconds(sender)
            rounds.append((plain, snapshot_seconds(sender)))
        plain, whole = np.median(rounds, axis=0)
        what = f"what it adds to a model's snapshot, with {segments} segments"
        yield Limit(what, 1e6 * (whole - plain), 5000, "µs")
