"""river's supervised metrics, under river's names, arguments and scales.

Any other name is river's own, so this module can stand in for `river.metrics`.
"""

# ruff: noqa: F403
import sys
from typing import Any

import river.metrics
from river.metrics import base, multioutput

from streameval.river.metrics.decisions import *
from streameval.river.metrics.losses import *
from streameval.river.metrics.matrix import ConfusionMatrix as ConfusionMatrix
from streameval.river.metrics.ranking import *
from streameval.river.metrics.report import ClassificationReport as ClassificationReport
from streameval.river.metrics.rolling import Rolling as Rolling

_ADDED = ["AveragePrecision", "Rolling", "RollingPRAUC", "RollingROCAUC", "Specificity"]
__all__ = sorted({*river.metrics.__all__, *_ADDED, "base", "multioutput"})

# Pickles then name these paths, which stay as they are wherever the code moves.
for _each in map(globals().get, __all__):
    if isinstance(_each, type) and _each.__module__.startswith(__name__):
        _each.__module__ = __name__

# `from streameval.river.metrics.base import ...` asks the import system, never `__getattr__`.
sys.modules[f"{__name__}.base"] = base
sys.modules[f"{__name__}.multioutput"] = multioutput


def __getattr__(name: str) -> Any:
    if name.startswith("__") or not hasattr(river.metrics, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(river.metrics, name)


def __dir__() -> list[str]:
    return __all__
