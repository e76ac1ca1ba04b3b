"""Exact, mergeable state for each task, and the metrics read off it."""

from streameval.accumulators.base import Accumulator, from_bytes
from streameval.accumulators.binary import BinaryMetrics
from streameval.accumulators.comparison import Comparison
from streameval.accumulators.multiclass import MulticlassMetrics
from streameval.accumulators.regression import RegressionMetrics

__all__ = [
    "Accumulator",
    "BinaryMetrics",
    "Comparison",
    "MulticlassMetrics",
    "RegressionMetrics",
    "from_bytes",
]
