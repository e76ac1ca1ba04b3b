"""Peers built on PyTorch, which are optional: pip install torch torchmetrics torcheval.

Each is a function of whole numpy columns. It runs on one thread, without checking its input, and
gets float32 values, as all of that favours it. It takes the rows in the same batches as we do.
"""

from functools import cache
from importlib.util import find_spec

AVAILABLE = all(map(find_spec, ("torch", "torchmetrics", "torcheval")))


@cache
def _libraries():
    import torch
    import torcheval.metrics
    import torchmetrics

    torch.set_num_threads(1)
    return torch, torchmetrics, torcheval.metrics


def tensors(*columns):
    torch = _libraries()[0]
    return [torch.tensor(c, dtype=torch.float32 if c.dtype.kind == "f" else None) for c in columns]


def _fed(make, batch, read=lambda *values: {}):
    def peer(y_true, prediction):
        metrics = make()
        for target, values in zip(y_true.split(batch), prediction.split(batch), strict=True):
            for metric in metrics:
                metric.update(values, target)
        return read(*(metric.compute() for metric in metrics))

    return peer


def binary(batch):
    """The binned ones have 100 thresholds, and too rough an AUC to be checked against ours."""
    if not AVAILABLE:
        return {}
    _, tm, te = _libraries()
    auroc, curve = tm.classification.BinaryAUROC, tm.classification.BinaryPrecisionRecallCurve

    def exact(auc):
        return {"auc": float(auc)}

    return {
        "torchmetrics AUROC": _fed(lambda: [auroc(validate_args=False)], batch, exact),
        "torchmetrics binned curve": _fed(lambda: [curve(100, validate_args=False)], batch),
        "torcheval AUROC": _fed(lambda: [te.BinaryAUROC()], batch, exact),
        "torcheval binned AUROC": _fed(lambda: [te.BinaryBinnedAUROC(threshold=100)], batch),
        "torcheval binned curve": _fed(lambda: [te.BinaryBinnedPrecisionRecallCurve()], batch),
    }


def regression(batch):
    if not AVAILABLE:
        return {}
    tm = _libraries()[1]

    def make():
        return [tm.MeanAbsoluteError(), tm.MeanSquaredError(), tm.R2Score()]

    def read(*values):
        return dict(zip(("mae", "mse", "r2"), map(float, values), strict=True))

    return {"torchmetrics MAE, MSE, R²": _fed(make, batch, read)}


def confusion(batch, classes):
    if not AVAILABLE:
        return {}
    matrix = _libraries()[1].classification.MulticlassConfusionMatrix

    def read(counts):
        return {"accuracy": int(counts.trace()) / int(counts.sum())}

    peer = _fed(lambda: [matrix(classes, validate_args=False)], batch, read)
    return {"torchmetrics confusion": peer}


def macro_auc(batch, classes):
    if not AVAILABLE:
        return {}
    auroc = _libraries()[1].classification.MulticlassAUROC

    def read(auc):
        return {"auc_macro": float(auc)}

    peer = _fed(lambda: [auroc(classes, validate_args=False)], batch, read)
    return {"torchmetrics macro AUROC": peer}


def default_auc(labels, scores):
    """What torchmetrics gives as it comes, on the float32 tensors that a model puts out."""
    peer = _fed(lambda: [_libraries()[1].AUROC("binary")], 10_000, float)
    return peer(*tensors(labels.astype(int), scores))
