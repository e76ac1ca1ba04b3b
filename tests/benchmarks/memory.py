"""The memory that state holds, as tracemalloc counts it, or for a monitor as the system does."""

import statistics
import time
from functools import partial
from itertools import product

import msgspec
import numpy as np

from streameval import BinaryMetrics, Monitor
from streameval.monitor import Event
from tests.benchmarks.accumulators import class_probabilities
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


def fill_classes(classes, segments, pipe, _):
    """Rows come in each of 400 days, 336 hours and 130 minutes, which fills every window and
    period. Each time there are enough for every class in every segment, and some have scores."""
    rng = np.random.default_rng(0)
    monitor = Monitor("multiclass", classes=range(classes), segments=["shard"] * bool(segments))
    labels, scores = class_probabilities(classes, 1_000_000 // classes)
    before = resident_bytes()

    def give(now, scored, plain):
        rows = rng.integers(len(labels), size=scored)
        y_true, others = rng.integers(classes, size=(2, plain))
        y_pred = np.where(rng.random(plain) < 0.25, others, y_true)
        for fields in (
            {"y_true": labels[rows], "y_score": scores[rows]},
            {"y_true": y_true, "y_pred": y_pred},
        ):
            tags = {"shard": rng.integers(segments or 1, size=len(fields["y_true"]))}
            assert not monitor.observe_columns(
                Event(**fields, tags=tags), len(fields["y_true"]), now
            )

    ages = [
        *range(400 * 86400, 336 * 3600, -86400),
        *range(336 * 3600, 7800, -3600),
        *range(7800, 0, -60),
    ]
    for age in ages:
        give(1.8e9 - age, len(labels) // (2 if age <= 7800 else 4), 20_000)
    seconds = []
    for now in 1.8e9 + np.arange(20):
        give(now, 1000, 1)
        monitor._windows.flush()  # Counting the rows is no part of a snapshot's time.
        began = time.process_time()
        payload = msgspec.json.encode(monitor.read("default"))
        seconds.append(time.process_time() - began)
    pipe.send((resident_bytes() - before, len(payload), statistics.median(seconds)))


@benchmark
def many_classes():
    for classes, segments in (100, 100), (1000, 0):
        with in_process(partial(fill_classes, classes, segments)) as pipe:
            held, size, seconds = pipe.recv()
        what = f"{classes:,} classes, {segments} segments, after 400 days"
        yield Limit(what, held / 1e6, 1000, "MB")
        yield Limit("its snapshot", size / 1e3, 500, "kB")
        yield Limit("making that, with 1,000 new rows", 1000 * seconds, 50, "ms")
