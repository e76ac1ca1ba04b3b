"""Snapshots over time: what is kept of each, and the columns that a run of them becomes."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval.accumulators import ESTIMATED, TRAITS

Json = dict[str, Any]
Points = NDArray[np.float64]
"""A row for each moment, in order of time, and a column for each of a layout's values."""

_OF_PREDICTIONS = "mean_score", "positive_rate", "mean_prediction"
_UNKNOWN = "no_data", -math.inf


class Layout(NamedTuple):
    """A point is the time, ``n``, these metrics, and both ends of each of these intervals."""

    metrics: tuple[str, ...]
    intervals: tuple[str, ...]

    @property
    def width(self) -> int:
        return 2 + len(self.metrics) + 2 * len(self.intervals)


def figures_of(window: Mapping[str, Any]) -> tuple[Json, Json]:
    """Its metrics and its outlook, each under a name of its own, and their intervals. A window has
    the same names whether or not its drift and its estimate are known."""
    values = dict(window["metrics"])
    intervals = {k: ends for k, ends in window["intervals"].items() if not TRAITS[k].is_fact}
    if "drift" in window:
        predictions, drift = window["predictions"] or {}, window["drift"] or {}
        values["predictions"] = predictions.get("n")
        values |= {name: predictions[name] for name in _OF_PREDICTIONS if name in predictions}
        values |= {"drift": drift.get("value"), "drift_limit": drift.get("limit")}
    if "estimate" in window and "tp" in values:
        estimate = window["estimate"] or {"metrics": {}, "intervals": {}}
        for found, key in ((values, "metrics"), (intervals, "intervals")):
            found |= {f"estimated_{name}": estimate[key].get(name) for name in ESTIMATED}
    return values, intervals


def point_of(time: float, window: Mapping[str, Any]) -> tuple[Layout, list[float]]:
    """One window of a snapshot as numbers, with NaN for what is undefined."""
    metrics, intervals = figures_of(window)
    ends = [end for interval in intervals.values() for end in interval or (None, None)]
    values = [time, window["n"], *metrics.values(), *ends]
    layout = Layout(tuple(metrics), tuple(intervals))
    return layout, [math.nan if value is None else value for value in values]


def series_of(
    key: tuple[str, str, str],
    runs: Sequence[tuple[Layout, Points]],
    wanted: Collection[str] = (),
) -> Json:
    """The series of a stream, model and window, with the ``wanted`` metrics or else all.

    Between two runs comes a point that has only a time, so that no line is drawn across the gap.
    """
    parts: list[dict[tuple[str, str], Points]] = []
    for layout, points in runs:
        if parts:
            parts.append({("time", ""): (parts[-1]["time", ""][-1:] + points[0, 0]) / 2})
        names = [("time", ""), ("n", ""), *(("metrics", name) for name in layout.metrics)]
        names += [(end, name) for name in layout.intervals for end in ("lower", "upper")]
        parts.append(dict(zip(names, points.T, strict=True)))
    series: Json = dict(zip(("stream", "model", "window"), key, strict=True))
    series |= {"metrics": {}, "lower": {}, "upper": {}}
    for group, name in dict.fromkeys(column for part in parts for column in part):
        if name and wanted and name not in wanted:
            continue
        pieces = [part.get((group, name), part["time", ""] * math.nan) for part in parts]
        values = [None if math.isnan(x) else x for x in np.concatenate(pieces).tolist()]
        (series[group] if name else series)[name or group] = values
    return series


class AlertChanges:
    """Picks out of successive snapshots the alerts that have changed state."""

    def __init__(self, earlier: Iterable[Json] = ()) -> None:
        self._known = {_identity(each): (each["state"], each["time"]) for each in earlier}

    def of(self, alerts: Iterable[Json]) -> list[Json]:
        """Those that have changed since they were last seen."""
        return [self.change_to(alert) for alert in alerts if self._is_news(alert)]

    def change_to(self, alert: Json) -> Json:
        """As it stands, with the ``time`` of its change and the state that it ``was`` in."""
        was, _ = self._known.get(_identity(alert), _UNKNOWN)
        self._known[_identity(alert)] = alert["state"], alert["since"]
        change = alert | {"time": alert["since"], "was": was}
        del change["since"]
        return change

    def _is_news(self, alert: Json) -> bool:
        _, since = self._known.get(_identity(alert), _UNKNOWN)
        return alert["since"] is not None and alert["since"] > since


def _identity(alert: Json) -> tuple[object, ...]:
    return alert["stream"], alert["model"], alert["name"], *(alert["segment"] or {}).items()
