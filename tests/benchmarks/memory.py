"""The memory that state holds, as tracemalloc counts it."""

from streameval import BinaryMetrics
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
