"""The accumulators on Apache Spark, which partitions, shuffles, joins and recovers for them."""

# ruff: noqa: E402
from streameval.values import require

require(__name__, "pyspark", "zmq")

from .backfill import evaluate, roll_up
from .live import LiveQuery, monitor

__all__ = ["LiveQuery", "evaluate", "monitor", "roll_up"]
