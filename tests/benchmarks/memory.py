"""The memory that state holds, as tracemalloc counts it."""

from functools import partial
from itertools import product

import numpy as np

from streameval import BinaryMetrics, Monitor
from streameval.monitor import Event
from tests.benchmarks.harness import Limit, benchmark
from tests.footprint import held_by
from tests.score_shapes import SHAPES, shaped_scores


def bytes_each(labels, scores, copies):
    def build():
        accumulators = [BinaryMetrics() for _ in range(copies)]
        for metrics in accumulators:
            metrics.update_many(labels, y_score=scores)
            metrics.summary()
        return accumulators

    return held_by(build) / copies


@benchmark
def binary_accumulator():
    small = bytes_each(*shaped_scores("balanced", 10), copies=1000)
    yield Limit("binary accumulator, 10 rows", small, 4000, "B")
    large = max(bytes_each(*shaped_scores(shape, 2_000_000), copies=1) for shape in SHAPES)
    yield Limit("binary accumulator, 2M rows, largest of the score shapes", large, 1_000_000, "B")


def regression_monitor(targets, weights, days):
    """100 segments that have had 1,000 rows each on each day, and then in each of 120 minutes."""
    rng, monitor = np.random.default_rng(0), Monitor("regression", segments=["shard"])
    rows = 100_000
    for now in 1.8e9 + np.concatenate([np.arange(-days, 0) * 86400, np.arange(120) * 60]):
        y_true, tags = targets(rng, rows), {"shard": np.arange(rows) % 100}
        y_pred = y_true * rng.normal(1, 0.05, rows)
        columns = Event(y_true=y_true, y_pred=y_pred, weight=weights(rng, rows), tags=tags)
        assert not monitor.observe_columns(columns, rows, now)
    monitor.snapshots(now)
    return monitor


TARGETS = {
    "targets of like size": lambda rng, rows: rng.normal(100, 20, rows),
    "ten orders of magnitude": lambda rng, rows: 10 ** rng.uniform(0, 10, rows),
}
WEIGHTS = {"": lambda rng, rows: None, ", weighted": lambda rng, rows: rng.exponential(size=rows)}


@benchmark
def regression_segments():
    for (kind, targets), (weighted, weights) in product(TARGETS.items(), WEIGHTS.items()):
        held = held_by(partial(regression_monitor, targets, weights, days=400))
        yield Limit(f"regression, 100 segments, 400 days, {kind}{weighted}", held / 1e6, 400, "MB")
