"""streameval inside river: its metrics under river's names, and a learner that scores itself."""

# ruff: noqa: E402
from streameval._kernels.libraries import require

require(__name__, "river")

from streameval.river import metrics
from streameval.river.monitored import Monitored

__all__ = ["Monitored", "metrics"]

Monitored.__module__ = __name__  # for its pickles
