"""Snapshots and the status in Prometheus's text format.

An undefined metric is NaN. What a model does not have, such as an interval for MCC, has no series.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import add
from typing import Any, get_args

import msgspec
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from streameval.accumulators import METRICS, Verdict
from streameval.monitor import State

from ..store.series import Json
from .pace import paced
from .reading import Brief, Figures, Published
from .vocabulary import COUNTERS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_TEXTS = {metric.name: metric.text for metrics in METRICS.values() for metric in metrics}
_HEADLINES = {metric.name for metrics in METRICS.values() for metric in metrics if metric.headline}
_OF_A_CLASS = ("support", "precision", "recall", "f1", "auc", "auc_error")

Labels = dict[str, str]


class _Classes(msgspec.Struct):
    per_class: list[dict[str, msgspec.Raw]] = []


def exposition(snapshots: Iterable[Published], status: Mapping[str, Any]) -> bytes:
    families = _Families()
    families.add_status(status)
    latest: dict[str, Brief] = {}
    for snapshot in paced(snapshots):
        families.add_model(snapshot)
        model = snapshot.brief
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

    def lines(self) -> list[bytes]:
        return generate_latest(self).split(b"\n")


@lru_cache(maxsize=1 << 10)
def _heading(name: str, text: str) -> bytes:
    return b"\n".join(_Family(name, text, {}).lines()[:2])


@lru_cache(maxsize=1 << 14)
def _label(name: str, value: str) -> bytes:
    return _Family("x", "", {name: value}).lines()[2].removeprefix(b"x{").rpartition(b"}")[0]


def _spelled(labels: Labels) -> bytes:
    """All that stands between a sample's name and its value."""
    return b"{%b} " % b",".join(map(_label, labels, labels.values())) if labels else b" "


class _Families:
    """The client spells each heading and each label, but only once, and samples are added a column
    at a time. Python code that runs for each sample would be most of the work of a large scrape."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[bytes]] = {}

    def text(self) -> bytes:
        return b"".join(piece for family in self._pieces.values() for piece in (*family, b"\n"))

    def _add_column(
        self, name: str, text: str, labels: Sequence[bytes], values: Sequence[float | None]
    ) -> None:
        name = f"streameval_{name}"
        numbers = msgspec.json.encode(values)[1:-1].replace(b"null", b"NaN").split(b",")
        lines = f"\n{name}".encode().join([b"", *map(add, labels, numbers)])
        self._pieces.setdefault(name, [_heading(name, text)]).append(lines)

    def _add(self, name: str, text: str, labels: Labels, value: float | None) -> None:
        number = int(value) if isinstance(value, bool) else value
        self._add_column(name, text, [_spelled(labels)], [number])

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

    def add_model(self, snapshot: Published) -> None:
        model, parts = snapshot.brief, snapshot.parts
        labels = {"stream": model.stream, "model": model.model}
        self._add("snapshot_time_seconds", "When the latest snapshot was made", labels, model.time)
        self._add_findings("model_finding", labels, model.findings)
        for name, window in model.windows.items():
            here = labels | {"window": name}
            self._add_windows("", [_spelled(here)], [window])
            self._add_findings("finding", here, window.findings)
            self._add_classes(here, parts.windows[name])
            for tag, segments in parts.segments.items():
                self._add_segments(here | {"tag": tag}, segments)
        for alert in paced(model.alerts):
            self._add_alert(labels, alert)
        if model.comparison is not None:
            self._add_comparison(labels, model.comparison)

    def _add_segments(self, labels: Labels, segments: dict[str, dict[str, msgspec.Raw]]) -> None:
        spelled, windows = [], []
        for value, encoded in paced(segments.items()):
            spelled.append(_spelled(labels | {"segment": value}))
            windows.append(msgspec.json.decode(encoded[labels["window"]], type=Figures))
        if windows:
            self._add_windows("segment_", spelled, windows)

    def _add_windows(self, prefix: str, labels: list[bytes], windows: list[Figures]) -> None:
        """They are of one name and one task, and so have the same figures."""
        first, rows = windows[0], [each.n for each in windows]
        self._add_column(f"{prefix}rows", "Scored rows in the window", labels, rows)
        for name, verb in (("pending", "still wait for"), ("expired", "never got")):
            if getattr(first, name) is not None:
                text = f"The window's predictions that {verb} a label"
                self._add_column(prefix + name, text, labels, [getattr(w, name) for w in windows])
        for name in paced(first.metrics):
            values = [each.metrics[name] for each in windows]
            self._add_column(prefix + name, _TEXTS[name], labels, values)
            if name in first.intervals and (not prefix or name in _HEADLINES):
                self._add_intervals(prefix + name, labels, [w.intervals[name] for w in windows])

    def _add_findings(self, name: str, labels: Labels, findings: list[dict[str, str]]) -> None:
        for code in dict.fromkeys(finding["code"] for finding in findings):
            self._add(name, "A reason to doubt the numbers", labels | {"code": code}, 1)

    def _add_intervals(
        self, name: str, labels: list[bytes], intervals: Sequence[Sequence[float] | None]
    ) -> None:
        for at, end in enumerate(("lower", "upper")):
            values = [interval[at] if interval else None for interval in intervals]
            self._add_column(f"{name}_{end}", f"The {end} end of the 95% interval", labels, values)

    def _add_classes(self, labels: Labels, window: msgspec.Raw) -> None:
        # By their text, in which the declared classes 1.5 and "1.5" would be one series.
        classes = {
            str(msgspec.json.decode(each["class"])): each
            for each in msgspec.json.decode(window, type=_Classes).per_class
        }
        spelled = [_spelled(labels | {"class": label}) for label in paced(classes)]
        for name in paced(_OF_A_CLASS if classes else ()):
            values = [msgspec.json.decode(each[name]) for each in classes.values()]
            text = f"The {name} of one class against the rest"
            self._add_column(f"class_{name}", text, spelled, values)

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
        self._add_intervals("comparison_difference", [_spelled(labels)], [comparison["interval"]])
