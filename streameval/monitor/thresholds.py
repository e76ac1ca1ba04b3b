"""A window's findings, given the thresholds that decided its model's rows."""

import math
from itertools import groupby

from msgspec import UNSET
from msgspec.structs import replace

from streameval._kernels.join.join import Join
from streameval._kernels.join.thresholds import Thresholds
from streameval.monitor.snapshot import Finding, Window

DEFAULT = 0.5


def reviewed(windows: dict[str, Window], join: Join, model: str, *, own: bool) -> dict[str, Window]:
    """The rows' findings take them all to be decided at `DEFAULT`. Windows that are not the model's
    ``own`` are a segment's, whose rows may all be from one side of a change."""
    if (thresholds := join.windows.thresholds) is None:
        return windows
    return {
        name: _reviewed(each, thresholds, model, join.now, own) for name, each in windows.items()
    }


def _reviewed(window: Window, thresholds: Thresholds, model: str, now: float, own: bool) -> Window:
    start = -math.inf if window.start is UNSET else window.start
    end = math.inf if window.end is UNSET else window.end
    used = thresholds.used.get(model, ())
    held = (x.value for x in used if start <= x.last and (x.first < end or x.first == end == now))
    values = [value for value, _ in groupby(held)]
    wrong = {
        "scores_not_probabilities": thresholds.of(model) != DEFAULT,
        "score_of_predicted_class": len(values) > 1,
    }
    found = [each for each in window.findings if not wrong.get(each.code)]
    if own and len(values) > 1 and window.start is not UNSET:
        text = (
            f"The threshold changed from {values[-2]:g} to {values[-1]:g} within this window, so "
            "precision, recall and the confusion mix the two. AUC and log loss are not affected."
        )
        found.append(Finding("threshold_changed", text))
    return window if found == window.findings else replace(window, findings=found)
