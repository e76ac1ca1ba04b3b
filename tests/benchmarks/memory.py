"""The memory that state holds, as tracemalloc counts it, or for a monitor as the system does."""

from functools import partial
from itertools import product

import numpy as np

from streameval import BinaryMetrics, Monitor
from streameval.monitor import Event
from tests.benchmarks.harness import Limit, benchmark, in_process
from tests.benchmarks.scale import resident_bytes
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


TARGETS = {
    "targets of like size": lambda rng: rng.normal(100, 20, 1000),
    "ten orders of magnitude": lambda rng: 10 ** rng.uniform(0, 10, 1000),
}


def fill_segments(kind, weighted, pipe, _):
    """100 segments get 1,000 rows each on each of 400 days, and then in each of 120 minutes."""
    rng, monitor = np.random.default_rng(0), Monitor("regression", segments=["shard"])
    before = resident_bytes()
    for now in 1.8e9 + np.concatenate([np.arange(-400, 0) * 86400, np.arange(120) * 60]):
        y_true, weight = TARGETS[kind](rng), rng.exponential(size=1000) if weighted else None
        rows = {"y_true": y_true, "y_pred": y_true * rng.normal(1, 0.05, 1000), "weight": weight}
        for shard in range(100):
            assert not monitor.observe_columns(Event(**rows, tags={"shard": shard}), 1000, now)
    monitor.snapshots(now)
    pipe.send(resident_bytes() - before)


@benchmark
def regression_segments():
    for kind, weighted in product(TARGETS, (False, True)):
        with in_process(partial(fill_segments, kind, weighted)) as pipe:
            what = f"regression, 100 segments, {kind}{', weighted' * weighted}"
            yield Limit(what, pipe.recv() / 1e6, 400, "MB")
