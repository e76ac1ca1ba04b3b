"""Snapshots and the status in Prometheus's text format.

An undefined metric is NaN. What a model does not have, such as an interval for MCC, has no series.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, get_args

import msgspec
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from streameval.accumulators.catalogue import METRICS
from streameval.accumulators.comparison import Verdict
from streameval.monitor.alerts import State

from ..series import Json
from . import reading
from .pace import paced
from .reading import Brief, Figures
from .vocabulary import COUNTERS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_TEXTS = {metric.name: metric.text for metrics in METRICS.values() for metric in metrics}
_HEADLINES = {metric.name for metrics in METRICS.values() for metric in metrics if metric.headline}

Labels = dict[str, str]


class _Classes(msgspec.Struct):
    per_class: list[dict[str, msgspec.Raw]] = []


def exposition(snapshots: Iterable[bytes], status: Mapping[str, Any]) -> bytes:
    families = _Families()
    families.add_status(status)
    latest: dict[str, Brief] = {}
    for snapshot in paced(snapshots):
        model = msgspec.json.decode(snapshot, type=Brief)
        families.add_model(model, snapshot)
        if model.time >= latest.get(model.stream, model).time:
            latest[model.stream] = model
    # Every model's snapshot repeats what is its stream's, and a series must come only once.
    for model in latest.values():
        families.add_stream(model)
    return families.text()


class _Family(Collector):
    """A family with one sample, for the client to spell."""

    def __init__(self, name: str, text: str, labels: Labels) -> None:
        kind = "counter" if name.endswith("_total") else "gauge"
        self._metric = Metric(name.removesuffix("_total"), text, kind)
        self._metric.add_sample(name, labels, 0)

    def collect(self) -> list[Metric]:
        return [self._metric]

    def lines(self) -> list[str]:
        return generate_latest(self).decode().split("\n")


@lru_cache(maxsize=1 << 14)
def _spelled(*labels: tuple[str, str]) -> str:
    return _Family("x", "", dict(labels)).lines()[2].removeprefix("x").rpartition(" ")[0]


class _Families:
    """The client spells each family's heading and each set of labels, but only once. Left to
    itself it escapes them again for every sample, which is most of the work of a large scrape."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}

    def text(self) -> bytes:
        return b"".join("\n".join([*lines, ""]).encode() for lines in paced(self._lines.values()))

    def _add(self, name: str, text: str, labels: Labels, value: float | None) -> None:
        name = f"streameval_{name}"
        if name not in self._lines:
            self._lines[name] = _Family(name, text, {}).lines()[:2]
        number = "NaN" if value is None else repr(float(value))
        self._lines[name].append(f"{name}{_spelled(*labels.items())} {number}")

    def add_status(self, status: Mapping[str, Any]) -> None:
        self._add("intake_up", "Whether events are being counted", {}, not status["stalled"])
        for name, key in (("storage", "storage_error"), ("history", "history_error")):
            self._add(
                f"{name}_failing", f"Whether writes to {name} fail", {}, bool(status.get(key))
            )
        if "received" not in status:
            return
        self._add("start_time_seconds", "When the service started", {}, status["started"])
        self._add("events_received_total", "Events, counted or not", {}, status["received"])
        self._add("events_rejected_total", "Events that were refused", {}, status["rejected"])
        for reason, count in status["reasons"].items():
            self._add("rejections_total", "Refused events by reason", {"reason": reason}, count)

    def add_stream(self, model: Brief) -> None:
        labels = {"stream": model.stream}
        for name, count in model.counters.items():
            family = "stream_pending" if name == "pending" else f"stream_{name}_total"
            self._add(family, COUNTERS[name], labels, count)

    def add_model(self, model: Brief, snapshot: bytes) -> None:
        labels, parts = {"stream": model.stream, "model": model.model}, reading.parts(snapshot)
        self._add("snapshot_time_seconds", "When the latest snapshot was made", labels, model.time)
        self._add_findings("model_finding", labels, model.findings)
        for name, window in model.windows.items():
            here = labels | {"window": name}
            self._add_window("", here, window)
            self._add_findings("finding", here, window.findings)
            self._add_classes(here, parts.windows[name])
        for tag, values in parts.segments.items():
            for value, windows in paced(values.items()):
                for name, encoded in windows.items():
                    here = labels | {"window": name, "tag": tag, "segment": value}
                    self._add_window("segment_", here, msgspec.json.decode(encoded, type=Figures))
        for alert in paced(model.alerts):
            self._add_alert(labels, alert)
        if model.comparison is not None:
            self._add_comparison(labels, model.comparison)

    def _add_window(self, prefix: str, labels: Labels, window: Figures) -> None:
        self._add(f"{prefix}rows", "Scored rows in the window", labels, window.n)
        for name, text in (("pending", "still wait for"), ("expired", "never got")):
            if (count := getattr(window, name)) is not None:
                self._add(
                    prefix + name, f"The window's predictions that {text} a label", labels, count
                )
        for name, value in window.metrics.items():
            self._add(prefix + name, _TEXTS[name], labels, value)
        for name, interval in window.intervals.items():
            if not prefix or name in _HEADLINES:
                self._add_interval(prefix + name, labels, interval)

    def _add_findings(self, name: str, labels: Labels, findings: list[dict[str, str]]) -> None:
        for code in dict.fromkeys(finding["code"] for finding in findings):
            self._add(name, "A reason to doubt the numbers", labels | {"code": code}, 1)

    def _add_interval(self, name: str, labels: Labels, interval: Iterable[float] | None) -> None:
        for end, value in zip(("lower", "upper"), interval or (None, None), strict=True):
            self._add(f"{name}_{end}", f"The {end} end of the 95% interval", labels, value)

    def _add_classes(self, labels: Labels, window: msgspec.Raw) -> None:
        # By their text, in which the declared classes 1.5 and "1.5" would be one series.
        classes = {
            str(msgspec.json.decode(each["class"])): each
            for each in msgspec.json.decode(window, type=_Classes).per_class
        }
        for label, each in paced(classes.items()):
            here = labels | {"class": label}
            for name in ("support", "precision", "recall", "f1", "auc", "auc_error"):
                text = f"The {name} of one class against the rest"
                self._add(f"class_{name}", text, here, msgspec.json.decode(each[name]))

    def _add_alert(self, labels: Labels, alert: Json) -> None:
        labels = labels | {"alert": alert["name"]}
        for tag, value in (alert["segment"] or {}).items():
            labels |= {"tag": tag, "segment": value}
        for state in get_args(State):
            text = "1 for the state that an alert is in"
            self._add("alert_state", text, labels | {"state": state}, state == alert["state"])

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
