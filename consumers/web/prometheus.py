"""Snapshots and the status as Prometheus's metric families.

An undefined metric is NaN. What a model does not have, such as an interval for MCC, has no series.
"""

import math
from collections.abc import Iterable, Sequence
from typing import get_args

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from streameval.accumulators import TRAITS, Verdict
from streameval.monitor import State

from ..store.series import Json, figures_of
from .vocabulary import COUNTERS, OUTLOOK

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_OF_A_CLASS = ("support", "precision", "recall", "f1", "auc", "auc_error")
_TIMES = (
    ("settle_after", "settle_after", "The age at which a label is overdue"),
    ("last_prediction", "last_prediction_time", "When the latest prediction came"),
    ("last_label", "last_label_time", "When the latest label came"),
)

Labels = dict[str, str]


def exposition(snapshots: Iterable[Json], status: Json) -> bytes:
    families = _Families()
    families.add_status(status)
    latest: dict[str, Json] = {}
    for snapshot in snapshots:
        families.add_model(snapshot)
        if snapshot["time"] >= latest.get(snapshot["stream"], snapshot)["time"]:
            latest[snapshot["stream"]] = snapshot
    # Every model's snapshot repeats what is its stream's, and a series must come only once.
    for snapshot in latest.values():
        families.add_stream(snapshot)
    return generate_latest(families)


class _Families(Collector):
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def collect(self) -> Iterable[Metric]:
        return self._families.values()

    def _add(self, name: str, text: str, labels: Labels, value: float | None) -> None:
        name = f"streameval_{name}"
        if name not in self._families:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            self._families[name] = kind(name, text)
        # `add_metric` takes one set of labels for a family, and only some alerts have a segment.
        self._families[name].add_sample(name, labels, math.nan if value is None else value)

    def add_status(self, status: Json) -> None:
        self._add("intake_up", "Whether events are being counted", {}, not status["stalled"])
        for name in ("storage", "history"):
            failing = bool(status.get(f"{name}_error"))
            self._add(f"{name}_failing", f"Whether writes to {name} fail", {}, failing)
        if "received" not in status:
            return
        self._add("start_time_seconds", "When the service started", {}, status["started"])
        self._add("events_received_total", "Events, counted or not", {}, status["received"])
        self._add("events_rejected_total", "Events that were refused", {}, status["rejected"])
        for reason, count in status["reasons"].items():
            self._add("rejections_total", "Refused events by reason", {"reason": reason}, count)

    def add_stream(self, snapshot: Json) -> None:
        labels = {"stream": snapshot["stream"]}
        for name, count in snapshot["counters"].items():
            family = "stream_pending" if name == "pending" else f"stream_{name}_total"
            self._add(family, COUNTERS[name], labels, count)
        for name, family, text in _TIMES:
            self._add(f"stream_{family}_seconds", text, labels, snapshot[name])
        for label, delays in snapshot["label_delay"].items():
            for name, seconds in delays.items():
                text, here = "How long labels take", labels | {"class": label}
                self._add(f"stream_label_delay_{name}_seconds", text, here, seconds)

    def add_model(self, snapshot: Json) -> None:
        labels, time = {"stream": snapshot["stream"], "model": snapshot["model"]}, snapshot["time"]
        self._add("snapshot_time_seconds", "When the latest snapshot was made", labels, time)
        self._add_findings("model_finding", labels, snapshot["findings"])
        for name, window in snapshot["windows"].items():
            here = labels | {"window": name}
            self._add_window("", here, window)
            self._add_findings("finding", here, window["findings"])
            self._add_classes(here, window.get("per_class", ()))
            for tag, segments in snapshot["segments"].items():
                for value, windows in segments.items():
                    there = here | {"tag": tag, "segment": value}
                    self._add_window("segment_", there, windows[name])
        for alert in snapshot["alerts"]:
            self._add_alert(labels, alert)
        if snapshot["comparison"] is not None:
            self._add_comparison(labels, snapshot["comparison"])

    def _add_window(self, prefix: str, labels: Labels, window: Json) -> None:
        self._add(f"{prefix}rows", "Scored rows in the window", labels, window["n"])
        for name, verb in (("pending", "still wait for"), ("expired", "never got")):
            if name in window:
                text = f"The window's predictions that {verb} a label"
                self._add(prefix + name, text, labels, window[name])
        values, intervals = figures_of(window)
        for name, value in values.items():
            self._add(prefix + name, OUTLOOK.get(name) or TRAITS[name].text, labels, value)
            if name in intervals and (not prefix or TRAITS[name].headline):
                self._add_interval(prefix + name, labels, intervals[name])

    def _add_findings(self, name: str, labels: Labels, findings: list[Json]) -> None:
        for code in dict.fromkeys(finding["code"] for finding in findings):
            self._add(name, "A reason to doubt the numbers", labels | {"code": code}, 1)

    def _add_interval(self, name: str, labels: Labels, interval: Sequence[float] | None) -> None:
        for end, value in zip(("lower", "upper"), interval or (None, None), strict=True):
            self._add(f"{name}_{end}", f"The {end} end of the 95% interval", labels, value)

    def _add_classes(self, labels: Labels, classes: Iterable[Json]) -> None:
        # By their text, in which the declared classes 1.5 and "1.5" would be one series.
        for label, figures in {str(each["class"]): each for each in classes}.items():
            for name in _OF_A_CLASS:
                text = f"The {name} of one class against the rest"
                self._add(f"class_{name}", text, labels | {"class": label}, figures[name])

    def _add_alert(self, labels: Labels, alert: Json) -> None:
        labels = labels | {"alert": alert["name"]}
        for tag, value in (alert["segment"] or {}).items():
            labels |= {"tag": tag, "segment": value}
        for state in get_args(State):
            text = "1 for the state that an alert is in"
            self._add("alert_state", text, labels | {"state": state}, state == alert["state"])
        self._add("alert_stale", "1 while it fires and has no data", labels, alert["stale"])

    def _add_comparison(self, labels: Labels, comparison: Json) -> None:
        labels = labels | {"champion": comparison["champion"]}
        self._add("comparison_rows", "Settled rows that both predicted", labels, comparison["n"])
        for verdict in get_args(Verdict):
            text, holds = "1 for what the model is", verdict == comparison["verdict"]
            self._add("comparison_verdict", text, labels | {"verdict": verdict}, holds)
        labels = labels | {"loss": comparison["loss"]}
        text = "The model's mean loss less the champion's"
        self._add("comparison_difference", text, labels, comparison["difference"])
        self._add_interval("comparison_difference", labels, comparison["interval"])
