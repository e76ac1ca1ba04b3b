"""Snapshots as the page takes them. It has no formula of its own, so these add the numbers."""

from collections.abc import Mapping
from typing import Any

from streameval.accumulators import OperatingPoint

from ..store.series import Json

_FIGURES = ("n", "metrics", "intervals", "findings", "pending", "expired")


def brief(snapshot: Json) -> Json:
    """A snapshot without its segments, confusions and curves, which are most of it."""
    windows = {
        name: {key: window[key] for key in _FIGURES if key in window}
        for name, window in snapshot["windows"].items()
    }
    return snapshot | {"windows": windows, "segments": {}}


def detail(snapshot: Json, window: str | None, label: str | None) -> Json:
    """A snapshot in which only one window has its curves and segments, and one class its slider.
    Either is the first if there is no such one."""
    windows = snapshot["windows"]
    window = window if window in windows else next(iter(windows))
    classes = windows[window].get("per_class", ())
    curves = [str(each["class"]) for each in classes if each.get("curve")]
    label = label if label in curves else next(iter(curves), "")
    shown = brief(snapshot)
    shown["windows"][window] = with_sliders(windows[window], label)
    shown["segments"] = {
        tag: {value: {window: each[window]} for value, each in values.items()}
        for tag, values in snapshot["segments"].items()
    }
    return shown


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
