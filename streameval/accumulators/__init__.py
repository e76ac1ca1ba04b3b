"""Exact, mergeable state for each task, and the metrics read off it."""

from streameval.accumulators.base import Accumulator, from_bytes
from streameval.accumulators.binary import BinaryMetrics
from streameval.accumulators.catalogue import ESTIMATED, METRICS, OF_PREDICTIONS, TASKS, TRAITS
from streameval.accumulators.comparison import Comparison
from streameval.accumulators.envelope import Envelope
from streameval.accumulators.findings import FEW_ROWS
from streameval.accumulators.multiclass import MulticlassMetrics
from streameval.accumulators.regression import RegressionMetrics
from streameval.accumulators.tasks import accumulator_for
from streameval.accumulators.thresholds import OperatingPoint
from streameval.accumulators.verdicts import Verdict

__all__ = [
    "ESTIMATED",
    "FEW_ROWS",
    "METRICS",
    "OF_PREDICTIONS",
    "TASKS",
    "TRAITS",
    "Accumulator",
    "BinaryMetrics",
    "Comparison",
    "Envelope",
    "MulticlassMetrics",
    "OperatingPoint",
    "RegressionMetrics",
    "Verdict",
    "accumulator_for",
    "from_bytes",
]
