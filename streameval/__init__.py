"""Exact streaming metrics for machine-learning models.

This is the engine, which does no I/O. The ZeroMQ service is in `streameval.consumers`.
"""

from streameval.accumulators import (
    Accumulator,
    BinaryMetrics,
    Comparison,
    MulticlassMetrics,
    RegressionMetrics,
    from_bytes,
)
from streameval.frames import evaluate
from streameval.monitor import Monitor
from streameval.windows import Fading, Rolling, TimeRolling

__all__ = [
    "Accumulator",
    "BinaryMetrics",
    "Comparison",
    "Fading",
    "Monitor",
    "MulticlassMetrics",
    "RegressionMetrics",
    "Rolling",
    "TimeRolling",
    "evaluate",
    "from_bytes",
]

# Pickles then name these paths, which stay as they are wherever the code moves.
for _name in __all__:
    globals()[_name].__module__ = __name__
