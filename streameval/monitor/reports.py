"""What an accumulator's rows show, as the parts of a snapshot."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from streameval._kernels.input.classes import OTHER, Label
from streameval._kernels.state.intervals import Interval
from streameval.accumulators import (
    Accumulator,
    BinaryMetrics,
    Comparison,
    MulticlassMetrics,
    RegressionMetrics,
    findings,
)
from streameval.accumulators.thresholds import Floats, apart, cuts
from streameval.accumulators.verdicts import Loss, judge
from streameval.monitor.snapshot import (
    MOST_CLASSES,
    BestThreshold,
    Calibration,
    Compared,
    Confusion,
    Curve,
    Ends,
    Metrics,
    Window,
)

_CURVE_POINTS = 100
_CLASS_CURVE_POINTS = 25
_MOST_CLASS_CURVES = 20
_FEW_CLASS_CURVES, _MOST_MISTAKES = 5, 20
"""Where not every class is listed."""


class Focus(NamedTuple):
    """The classes to give curves for, if not the commonest, and a threshold to add to each."""

    classes: Collection[str] = ()
    threshold: float = math.inf
    cuts: Literal["confusion", "classes"] | None = "confusion"
    """What has room for only `MOST_CLASSES`: ``confusion``, that and ``per_class``, or nothing."""


def report(rows: Accumulator, *, detailed: bool | Focus = True) -> Window:
    """``metrics``, ``intervals`` and ``findings``; if ``detailed``, confusion and curves too."""
    if isinstance(detailed, Focus):
        return _detailed(rows, detailed)
    return rows._once(_as_usual if detailed else _brief)


def with_newer_rows(window: Window, rows: Accumulator) -> Window:
    """Rows of format version 1 never leave ``all``, so what they cannot give is of the rest."""
    metrics, intervals = _of_newer_rows(rows)
    if not metrics:
        return window
    return msgspec.structs.replace(
        window,
        metrics=window.metrics | _values(metrics),
        intervals=window.intervals | {name: _ends(x) for name, x in intervals.items()},
    )


def _of_newer_rows(rows: Accumulator) -> tuple[dict[str, float], dict[str, Interval]]:
    if isinstance(rows, RegressionMetrics) and rows._older_rows:
        return rows._of_newer_rows()
    return {}, {}


def comparison_report(comparison: Comparison, champion: str, loss: Loss | None) -> Compared:
    judged = judge(comparison, loss)
    sides: list[Any] = [comparison._challenger, comparison._champion]
    ours, theirs = (_values(side.summary() | _of_newer_rows(side)[0]) for side in sides)
    return Compared(
        champion=champion,
        n=comparison.n,
        late=comparison._late,
        waiting=comparison._waiting,
        left_out=judged.left_out,
        verdict=judged.verdict,
        reason=judged.reason,
        loss=judged.loss,
        difference=judged.difference if math.isfinite(judged.difference) else None,
        interval=_ends(judged.interval),
        metrics=ours,
        champion_metrics=theirs,
    )


def figures(rows: Accumulator) -> tuple[Metrics, dict[str, Ends]]:
    return _values(rows.summary()), {name: _ends(x) for name, x in rows.intervals().items()}


def _brief(rows: Accumulator) -> Window:
    metrics, intervals = rows.summary(), rows.intervals()
    return Window(
        n=rows.n,
        metrics=_values(metrics),
        intervals={name: _ends(interval) for name, interval in intervals.items()},
        findings=list(findings.of_rows(rows, metrics, intervals)),
    )


def _as_usual(rows: Accumulator) -> Window:
    """A whole log's report has every class, and a snapshot that goes out each second does not."""
    return _detailed(rows, Focus(cuts=None if rows._many_class_bins < 0 else "classes"))


def _detailed(rows: Accumulator, focus: Focus) -> Window:
    entry: dict[str, Any] = {}
    if isinstance(rows, BinaryMetrics):
        entry = _of_scores(rows, None, _CURVE_POINTS, focus.threshold)
        entry["confusion"] = Confusion(rows.classes, _weights(rows.confusion_matrix))
    elif isinstance(rows, MulticlassMetrics):
        entry = _of_classes(rows, focus)
    return msgspec.structs.replace(rows._once(_brief), **entry)


def _of_classes(rows: MulticlassMetrics, focus: Focus) -> dict[str, Any]:
    classes = rows.classes
    chosen = [at for at, label in enumerate(classes) if str(label) in focus.classes]
    commonest = np.argsort(-rows._sizes()[0, :2].sum(axis=0), kind="stable").tolist()
    listed = tabled = list(range(len(classes)))
    if len(classes) > MOST_CLASSES and focus.cuts:
        first = [*chosen, *commonest[:_FEW_CLASS_CURVES], *rows._most_confused(_MOST_MISTAKES)]
        tabled = sorted([*dict.fromkeys(first + commonest)][:MOST_CLASSES])
        listed = tabled if focus.cuts == "classes" else listed
    figures = zip(listed, rows._of_classes(listed), strict=True)
    each = {at: {"class": classes[at], **_values(x)} for at, x in figures}
    entry: dict[str, Any] = {"per_class": list(each.values())}
    if rows._lean:
        return entry
    for at in (
        chosen
        or commonest[: _MOST_CLASS_CURVES if len(listed) == len(classes) else _FEW_CLASS_CURVES]
    ):
        each[at] |= _of_scores(rows, classes[at], _CLASS_CURVE_POINTS, focus.threshold)
    if left_out := len(classes) - len(tabled):
        counts = _weights(rows._weights(shown=tabled))
        entry["confusion"] = Confusion([*(classes[at] for at in tabled), OTHER], counts, left_out)
    else:
        entry["confusion"] = Confusion(classes, _weights(rows.confusion_matrix))
    return entry


def _of_scores(
    rows: BinaryMetrics | MulticlassMetrics, label: Label | None, points: int, wanted: float
) -> dict[str, Any]:
    entry: dict[str, Any] = dict.fromkeys(("curve", "calibration", "best_threshold"))
    thresholds, fp, tp = cuts(bins := apart(rows._bins_of(label)))
    if not fp[-1] + tp[-1]:
        return entry
    # Evenly along the ROC curve, so that a rare class gets as many points as a common one.
    along = fp / (fp[-1] or 1) + tp / (tp[-1] or 1)
    kept = np.unique(along.searchsorted(np.linspace(0, along[-1], points)))
    kept = kept if len(along) > points else np.arange(len(along))
    kept = np.union1d(kept, [max((thresholds >= wanted).sum() - 1, 0)])
    below = np.append(bins[1, ::-1], math.nan)
    counts = _weights(fp[kept]), _weights(tp[kept])
    entry["curve"] = Curve(thresholds[kept].tolist(), *counts, [*below[kept[:-1]].tolist(), None])
    read = rows.calibration_curve(label)
    if len(read.weights):
        shares = read.prob_true.tolist(), read.prob_pred.tolist()
        entry["calibration"] = Calibration(
            *shares, _weights(read.weights), read.ece, read.ece_error
        )
    with suppress(ValueError):  # One class has no rows.
        best = rows.best_threshold(label)
        under = next(map(float, below[below < best.threshold]), None)
        entry["best_threshold"] = BestThreshold(best.threshold, _values(best.summary()), under)
    return entry


def _values(metrics: Mapping[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in metrics.items()}


def _ends(interval: Interval) -> list[float] | None:
    return list(interval) if math.isfinite(interval[1] - interval[0]) else None


def _weights(weights: Floats) -> Any:
    whole = (weights < 2**53).all() and (weights == weights.round()).all()
    return (weights.astype(int) if whole else weights).tolist()
