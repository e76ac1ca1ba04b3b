"""Snapshots as the page takes them. It has no formula of its own, so these add the numbers."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any

import msgspec
import numpy as np

from streameval.accumulators import OperatingPoint

from ..store.series import Json
from .messages import DetailQuery

_BULK = "confusion", "curve", "calibration", "best_threshold", "per_class", "distribution"
_ROUNDINGS = [Context(n, way) for n in range(4, 17) for way in (ROUND_HALF_EVEN, ROUND_FLOOR)]


class Selection(msgspec.Struct, forbid_unknown_fields=True):
    """The part of the page's address that says which numbers it needs."""

    stream: str = ""
    model: str = ""
    window: str | None = None
    segment: str | None = None
    value: str | None = None
    label: str | None = msgspec.field(name="class", default=None)
    threshold: float | None = None

    def window_in(self, snapshot: Json) -> str:
        names = list(snapshot["windows"])
        return str(self.window if self.window in names else names[0])

    def segment_in(self, snapshot: Json) -> tuple[str, str] | None:
        known = self.value in snapshot["segments"].get(self.segment, ())
        return (str(self.segment), str(self.value)) if known else None


def question(snapshot: Json, chosen: Selection) -> DetailQuery | None:
    """What to ask the service, if the snapshot lacks some classes, or what is chosen."""
    name, segment = chosen.window_in(snapshot), chosen.segment_in(snapshot)
    window = snapshot["windows"][name]
    classes, is_cut = window.get("per_class", ()), "left_out" in window.get("confusion", ())
    rare = any(str(each["class"]) == chosen.label and "curve" not in each for each in classes)
    if not (segment or rare or is_cut or chosen.threshold is not None):
        return None
    labels = [] if chosen.label is None else [chosen.label]
    return DetailQuery(chosen.stream, chosen.model, name, segment, labels, chosen.threshold)


def brief(snapshot: Json) -> Json:
    """A snapshot without its segments, confusions and curves, which are most of it."""
    windows = {name: _without_bulk(window) for name, window in snapshot["windows"].items()}
    return snapshot | {"windows": windows, "segments": {}}


def _without_bulk(window: Json) -> Json:
    return {key: value for key, value in window.items() if key not in _BULK}


def detail(snapshot: Json, chosen: Selection, details: Json) -> Json:
    """A snapshot in which only one window has its curves and segments, and one class its slider.
    Either is the first if there is no such one. ``details`` is the answer to the `question`."""
    name, segment = chosen.window_in(snapshot), chosen.segment_in(snapshot)
    windows = snapshot["segments"][segment[0]][segment[1]] if segment else snapshot["windows"]
    windows = with_details(windows, details)
    classes = windows[name].get("per_class", ())
    curves = [str(each["class"]) for each in classes if each.get("curve")]
    label = chosen.label if chosen.label in curves else next(iter(curves), "")
    windows = {
        key: with_sliders(window, snapshot.get("threshold"), label)
        if key == name
        else _without_bulk(window) | {"distribution": window.get("distribution")}
        for key, window in windows.items()
    }
    segments = {
        tag: {
            value: windows if (tag, value) == segment else {name: each[name]}
            for value, each in values.items()
        }
        for tag, values in snapshot["segments"].items()
    }
    return brief(snapshot) | {"segments": segments} | ({} if segment else {"windows": windows})


def with_details(windows: Json, details: Json) -> Json:
    """They keep their findings, as only a snapshot has them all."""
    return {
        name: window | details.get(name, {}) | {"findings": window["findings"]}
        for name, window in windows.items()
    }


def with_sliders(
    window: Mapping[str, Any], configured: float | None = None, label: str | None = None
) -> Json:
    """A window of any task with its `stops`: for the class ``label``, or for all."""

    def with_stops(scored: Mapping[str, Any]) -> Json:
        curve = scored.get("curve")
        return {**scored, "curve": stops(scored, configured)} if curve else dict(scored)

    window = with_stops(window)
    if "per_class" in window:
        window["per_class"] = [
            with_stops(each) if label in (None, str(each["class"])) else each
            for each in window["per_class"]
        ]
    return window


def stops(scored: Mapping[str, Any], configured: float | None = None) -> Json:
    """The curve of a binary window or of one class, with the best and the ``configured`` threshold
    among its own. Each has its metrics, and a ``short`` spelling that gives the same counts. An
    undefined metric is NaN, which msgspec writes as null."""
    curve, best = scored["curve"], scored["best_threshold"]
    negatives, positives = curve["fp"][-1], curve["tp"][-1]
    columns = curve["thresholds"], curve["below"], curve["fp"], curve["tp"]
    points = {point[0]: point for point in zip(*columns, strict=True)}
    if best:
        counts = best["metrics"]["fp"], best["metrics"]["tp"]
        points.setdefault(best["threshold"], (best["threshold"], best["below"], *counts))
    known = list(points.values())
    short = {at: _shortest(at, below) for at, below, *_ in known}
    # The first is above every score, so any higher one will do.
    top = math.nextafter(known[0][0], math.inf)
    short[known[0][0]] = float(Context(4, ROUND_CEILING).create_decimal_from_float(top))
    if configured is not None:
        same = [at for at, below, *_ in known if _gives_the_same(configured, at, below)]
        if not same and (decided := _as_decided(scored["metrics"], configured, known)):
            known.append(decided)
            same = [configured]
        short |= dict.fromkeys(same, configured)
    known.sort(key=lambda point: -point[0])
    summaries = [
        OperatingPoint(at, (negatives - fp, fp, positives - tp, tp)).summary()
        for at, _, fp, tp in known
    ]
    return {
        "thresholds": [point[0] for point in known],
        "below": [point[1] for point in known],
        "short": [short[point[0]] for point in known],
        "metrics": {name: [each[name] for each in summaries] for name in summaries[0]},
    }


def _as_decided(metrics: Json, threshold: float, known: list[Any]) -> tuple[Any, ...] | None:
    """The window's own confusion as a point of its curve, unless it cannot be one: the rows may
    have come with their decisions, or met another threshold."""
    fp, tp = metrics["fp"], metrics["tp"]
    over = max((x for x in known if x[0] < threshold), default=min(known))
    under = min((x for x in known if x[0] > threshold), default=max(known))
    *_, negatives, positives = min(known)
    is_whole = math.isclose(fp + tp + metrics["tn"] + metrics["fn"], negatives + positives)
    fits = is_whole and under[2] <= fp <= over[2] and under[3] <= tp <= over[3]
    return (threshold, math.nextafter(threshold, -math.inf), fp, tp) if fits else None


def _gives_the_same(other: float, threshold: float, below: float | None) -> bool:
    if below is None:
        return other <= threshold
    # A float32 score is held against a threshold in float32.
    is_single = max(abs(below), abs(other)) < 1e38 and float(np.float32(below)) == below
    return below < other <= threshold and not (is_single and float(np.float32(other)) == below)


def _shortest(threshold: float, below: float | None) -> float:
    rounded = (float(each.create_decimal_from_float(threshold)) for each in _ROUNDINGS)
    return next((each for each in rounded if _gives_the_same(each, threshold, below)), threshold)
