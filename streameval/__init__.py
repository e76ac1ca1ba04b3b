"""Exact streaming metrics for machine-learning models.

This is the engine, which does no I/O. The ZeroMQ service is in `streameval.consumers`.
"""

from streameval.accumulators import (
    Accumulator,
    BinaryMetrics,
    MulticlassMetrics,
    RegressionMetrics,
    from_bytes,
)
from streameval.monitor import Monitor
from streameval.windows import Fading, Rolling, TimeRolling

__all__ = [
    "Accumulator",
    "BinaryMetrics",
    "Fading",
    "Monitor",
    "MulticlassMetrics",
    "RegressionMetrics",
    "Rolling",
    "TimeRolling",
    "from_bytes",
]
