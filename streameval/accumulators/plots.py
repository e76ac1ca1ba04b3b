"""Pictures of an accumulator, drawn with matplotlib."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.libraries import require
from streameval._kernels.state.ranking import rank
from streameval.accumulators.curves import are_probabilities

_OF_CLASSES = "roc", "pr", "calibration", "confusion", "scores"
_MOST_CURVES = 10
"""matplotlib has so many colours."""
_MOST_NUMBERED, _MOST_NAMED = 15, 25
_SCORE_RANGES = 40
_GUIDE = {"color": "0.6", "linestyle": ":", "linewidth": 1, "zorder": 1}
_AXES = {
    "roc": ("False positive rate", "True positive rate"),
    "pr": ("Recall", "Precision"),
    "calibration": ("Mean probability", "Share that is positive"),
    "confusion": ("Decision", "Label"),
    "scores": ("Score", "Share of the rows of its kind"),
    "errors": ("Absolute error", "Share of rows within it"),
}


def plot(
    rows: Any,
    kind: str | None,
    ax: Any,
    label: str | None,
    classes: Iterable[object] | None,
    style: dict[str, Any],
) -> Any:
    kinds = ("errors",) if rows.task == "regression" else _OF_CLASSES
    kind = kind or ("confusion" if rows.task == "multiclass" else kinds[0])
    if kind not in kinds:
        raise ValueError(f"kind is {shown(kind)}: for {rows.task} expected {', '.join(kinds)}")
    by_class = rows.task == "multiclass" and kind != "confusion"
    if classes is not None and (not by_class or isinstance(classes, str)):
        raise ValueError("classes is a list that chooses among the curves of a multiclass task")
    chosen = [None] if not by_class else _commonest(rows) if classes is None else list(classes)
    if not rows.n:
        raise ValueError("there are no rows to plot")
    if kind in _CURVES and not all(rows._bins_of(each).size for each in chosen or [None]):
        raise ValueError(f"the plot {kind!r} needs rows with a `y_score`")
    if kind == "calibration" and not all(len(rows.calibration_curve(x).weights) for x in chosen):
        raise ValueError("the plot 'calibration' needs probabilities, or `logits=True`")

    ax = _new_axes() if ax is None else ax
    if kind in ("roc", "calibration") and not ax.lines:
        ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlabel=_AXES[kind][0], ylabel=_AXES[kind][1])
    if kind == "confusion":
        _confusion(ax, rows, label, style)
        return ax
    for each in chosen:
        name = ", ".join(_plain(part) for part in (label, each) if part is not None)
        (_CURVES.get(kind) or _errors)(ax, rows, each, f"{name}: " if name else "", style)
    # Given the lines, a legend also shows a name that begins with an underscore.
    named = [each for each in [*ax.lines, *ax.patches] if each.get_gid() == __name__]
    others = [each for each in ax.get_legend_handles_labels()[0] if each not in named]
    ax.legend(handles=named + others, loc="best")
    return ax


def _new_axes() -> Any:
    require("a plot", "matplotlib")
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _plain(name: object) -> str:
    """matplotlib reads what stands between dollar signs as a formula."""
    return str(name).replace("$", r"\$")


def _commonest(rows: Any) -> list[Any]:
    places = np.argsort(-rows.confusion_matrix.sum(axis=1), kind="stable")[:_MOST_CURVES]
    return [rows.classes[at] for at in sorted(places)]


def _line(ax: Any, x: Any, y: Any, label: str, style: dict[str, Any]) -> None:
    ax.plot(x, y, label=label, gid=__name__, **style)


def _roc(ax: Any, rows: Any, of: object, name: str, style: dict[str, Any]) -> None:
    fpr, tpr, _ = rows.roc_curve(of)
    _line(ax, fpr, tpr, f"{name}AUC {rank(rows._scores_of(of)).auc:.3f}", style)


def _pr(ax: Any, rows: Any, of: object, name: str, style: dict[str, Any]) -> None:
    precision, recall, _ = rows.pr_curve(of)
    label = f"{name}average precision {rank(rows._scores_of(of)).average_precision:.3f}"
    _line(ax, recall, precision, label, {"drawstyle": "steps-post"} | style)
    ax.set_ylim(-0.05, 1.05)


def _calibration(ax: Any, rows: Any, of: object, name: str, style: dict[str, Any]) -> None:
    curve = rows.calibration_curve(of)
    label = f"{name}calibration error {curve.ece:.3f}"
    _line(ax, curve.prob_pred, curve.prob_true, label, {"marker": "o"} | style)


def _scores(ax: Any, rows: Any, of: object, name: str, style: dict[str, Any]) -> None:
    low, high, negative, positive = rows._bins_of(of)
    span = (0, 1) if are_probabilities(low[0], high[-1]) else (low[0], high[-1])
    middles = ((low + high) / 2).clip(*span)
    first: dict[str, Any] = {}
    for kind, weights, line in ("positives", positive, "-"), ("negatives", negative, "--"):
        shares, edges = np.histogram(middles, _SCORE_RANGES, span, weights=weights)
        steps = {"drawstyle": "steps-post", "linestyle": line} | first | style
        _line(ax, edges, np.r_[shares, shares[-1]] / (shares.sum() or 1), name + kind, steps)
        first = {} if {"c", "color"} & style.keys() else {"color": ax.lines[-1].get_color()}


def _errors(ax: Any, rows: Any, _: object, name: str, style: dict[str, Any]) -> None:
    """Up to the 99th percentile, as the largest errors would crush the rest to one side."""
    shares = np.linspace(0, 0.99, 100)
    errors = [rows.error_quantile(share) for share in shares.tolist()]
    _line(ax, errors, shares, f"{name}median {rows.median_ae:.3g}, MAE {rows.mae:.3g}", style)


def _confusion(ax: Any, rows: Any, label: str | None, style: dict[str, Any]) -> None:
    """Shaded by each label's own rows, so that a rare class shows as well as a common one."""
    matrix, names = rows.confusion_matrix, [_plain(each) for each in rows.classes]
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    image = ax.imshow(shares, **{"cmap": "Blues", "vmin": 0, "vmax": 1} | style)
    if label is not None:
        ax.set_title(_plain(label))
    ticks = range(0, len(names), len(names) // _MOST_NAMED + 1)
    upright = sum(len(names[at]) for at in ticks) > 40
    ax.set_xticks(ticks, [names[at] for at in ticks], rotation=90 * upright)
    ax.set_yticks(ticks, [names[at] for at in ticks])
    if len(names) > _MOST_NUMBERED:
        ax.figure.colorbar(image, ax=ax, label="Share of the label's rows")
        return
    for (row, column), weight in np.ndenumerate(matrix):
        text = f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"
        is_dark = sum(image.to_rgba(shares[row, column])[:3]) < 1.6
        ax.text(column, row, text, ha="center", va="center", color="white" if is_dark else "black")


_CURVES = {"roc": _roc, "pr": _pr, "calibration": _calibration, "scores": _scores}
