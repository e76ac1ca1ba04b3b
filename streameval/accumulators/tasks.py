"""An accumulator by the name of its task."""

from collections.abc import Iterable

from streameval._kernels.input.errors import shown
from streameval.accumulators.base import Accumulator
from streameval.accumulators.binary import BinaryMetrics
from streameval.accumulators.catalogue import TASKS
from streameval.accumulators.multiclass import MulticlassMetrics
from streameval.accumulators.regression import RegressionMetrics


def accumulator_for(
    task: str,
    threshold: float | None = None,
    classes: Iterable[object] | None = None,
    logits: bool = False,
    ignore: object = None,
) -> Accumulator:
    """An empty one. A setting that the task does not have raises ValueError."""
    if task not in TASKS:
        raise ValueError(f"task is {shown(task)}: expected one of {', '.join(TASKS)}")
    if task == "binary":
        return BinaryMetrics(
            0.5 if threshold is None else threshold, classes, logits=logits, ignore=ignore
        )
    if threshold is not None:
        raise ValueError(f"threshold is for the binary task, not {task}")
    if task == "multiclass":
        return MulticlassMetrics(classes, logits=logits, ignore=ignore)
    if ignore is not None:
        raise ValueError("ignore is for classification, not regression")
    if classes is not None or logits:
        setting = "logits" if logits else "classes"
        raise ValueError(f"{setting} are for classification, not regression")
    return RegressionMetrics()
