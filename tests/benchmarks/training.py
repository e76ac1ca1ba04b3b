"""An epoch's metrics from a model's own tensors, beside torchmetrics if that is installed."""

import time
from importlib.util import find_spec

from streameval import MulticlassMetrics
from tests.benchmarks.harness import Comparison, Lap, benchmark, race

BATCHES, SHAPE, CLASSES = 50, (32, 128), 10


@benchmark
def epoch():
    if not find_spec("torchmetrics"):
        return
    import torch
    from torchmetrics import classification

    torch.set_num_threads(1)
    torch.manual_seed(0)
    labels = torch.randint(CLASSES, (BATCHES, *SHAPE))
    labels[..., -20:] = -100
    logits = torch.randn(BATCHES, *SHAPE, CLASSES, requires_grad=True)

    def ours():
        start = time.process_time()
        metrics = MulticlassMetrics(range(CLASSES), logits=True, ignore=-100, top_k=3)
        for y, scores in zip(labels, logits, strict=True):
            metrics.update_many(y, y_score=scores)
        summary = metrics.summary()
        return Lap(time.process_time() - start, labels.numel(), summary)

    def peer():
        start, shared = time.process_time(), {"ignore_index": -100, "validate_args": False}
        metrics = {
            "top_k_accuracy": classification.MulticlassAccuracy(CLASSES, 3, "micro", **shared),
            "f1_macro": classification.MulticlassF1Score(CLASSES, **shared),
            "auc_macro": classification.MulticlassAUROC(CLASSES, **shared),
        }
        for y, scores in zip(labels, logits.detach(), strict=True):
            for each in metrics.values():
                each.update(scores.flatten(0, 1), y.flatten())
        summary = {name: float(each.compute()) for name, each in metrics.items()}
        return Lap(time.process_time() - start, labels.numel(), summary)

    rates = race(ours, peer, rounds=3, tolerance=1e-4)
    work = f"logits of shape {(*SHAPE, CLASSES)} with padding, in CPU time"
    yield Comparison(work, "torchmetrics top-3 accuracy, F1 and AUROC", 1, *rates)
