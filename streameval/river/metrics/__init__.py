"""river's supervised metrics, under river's names, arguments and scales.

Any other name is river's own, so this module can stand in for `river.metrics`.
"""

import sys
from typing import Any

import river.metrics
from river.metrics import base, multioutput

from streameval.river.metrics.decisions import (
    F1,
    MCC,
    Accuracy,
    BalancedAccuracy,
    CohenKappa,
    FBeta,
    GeometricMean,
    Jaccard,
    MacroF1,
    MacroFBeta,
    MacroJaccard,
    MacroPrecision,
    MacroRecall,
    MicroF1,
    MicroFBeta,
    MicroJaccard,
    MicroPrecision,
    MicroRecall,
    Precision,
    Recall,
    Specificity,
    WeightedF1,
    WeightedFBeta,
    WeightedJaccard,
    WeightedPrecision,
    WeightedRecall,
)
from streameval.river.metrics.losses import (
    MAE,
    MAPE,
    MSE,
    R2,
    RMSE,
    RMSLE,
    SMAPE,
    CrossEntropy,
    LogLoss,
)
from streameval.river.metrics.matrix import ConfusionMatrix
from streameval.river.metrics.ranking import ROCAUC, AveragePrecision, RollingPRAUC, RollingROCAUC
from streameval.river.metrics.report import ClassificationReport
from streameval.river.metrics.rolling import Rolling

__all__ = [
    "F1",
    "MAE",
    "MAPE",
    "MCC",
    "MSE",
    "R2",
    "RMSE",
    "RMSLE",
    "ROCAUC",
    "SMAPE",
    "Accuracy",
    "AveragePrecision",
    "BalancedAccuracy",
    "ClassificationReport",
    "CohenKappa",
    "ConfusionMatrix",
    "CrossEntropy",
    "FBeta",
    "GeometricMean",
    "Jaccard",
    "LogLoss",
    "MacroF1",
    "MacroFBeta",
    "MacroJaccard",
    "MacroPrecision",
    "MacroRecall",
    "MicroF1",
    "MicroFBeta",
    "MicroJaccard",
    "MicroPrecision",
    "MicroRecall",
    "Precision",
    "Recall",
    "Rolling",
    "RollingPRAUC",
    "RollingROCAUC",
    "Specificity",
    "WeightedF1",
    "WeightedFBeta",
    "WeightedJaccard",
    "WeightedPrecision",
    "WeightedRecall",
    "base",
    "multioutput",
]
# Pickles then name these paths, which stay as they are wherever the code moves.
for _each in map(globals().get, __all__):
    if isinstance(_each, type) and _each.__module__.startswith(__name__):
        _each.__module__ = __name__

__all__ += sorted(set(river.metrics.__all__) - set(__all__))

# `from streameval.river.metrics.base import ...` asks the import system, never `__getattr__`.
sys.modules[f"{__name__}.base"] = base
sys.modules[f"{__name__}.multioutput"] = multioutput


def __getattr__(name: str) -> Any:
    if name.startswith("__") or not hasattr(river.metrics, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(river.metrics, name)


def __dir__() -> list[str]:
    return sorted(__all__)
