"""What the page shows beyond a snapshot. It has no formula of its own, so these add the numbers."""

from collections.abc import Mapping
from typing import Any

from streameval.accumulators import OperatingPoint

from ..store.series import Json


def with_slider(scored: Mapping[str, Any]) -> Json:
    """A binary window, or one class of a multiclass one, with each threshold's metrics in its
    curve. An undefined one is NaN, which msgspec writes as null."""
    if not (curve := scored.get("curve")):
        return dict(scored)
    negatives, positives = curve["fp"][-1], curve["tp"][-1]
    summaries = [
        OperatingPoint(threshold, (negatives - fp, fp, positives - tp, tp)).summary()
        for threshold, fp, tp in zip(curve["thresholds"], curve["fp"], curve["tp"], strict=True)
    ]
    metrics = {name: [each[name] for each in summaries] for name in summaries[0]}
    return {**scored, "curve": {**curve, "metrics": metrics}}


def with_sliders(window: Mapping[str, Any], label: str | None = None) -> Json:
    """The same for a window of any task: for the class ``label``, or for all."""
    window = with_slider(window)
    if "per_class" in window:
        window["per_class"] = [
            with_slider(each) if label in (None, str(each["class"])) else each
            for each in window["per_class"]
        ]
    return window
