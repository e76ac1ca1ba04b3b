"""Decodes no more of a published snapshot than is asked for, and nothing twice."""

from functools import cached_property

import msgspec
from msgspec import Raw
from msgspec.json import decode, encode

from ..store.series import Json
from .shaping import with_sliders


class Figures(msgspec.Struct, omit_defaults=True, gc=False):
    """A window without its confusion and curves."""

    n: int
    metrics: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    findings: list[dict[str, str]]
    pending: float | None = None
    expired: float | None = None


class Brief(msgspec.Struct):
    """A snapshot without its segments and curves, which are most of it."""

    stream: str
    model: str
    task: str
    time: float
    windows: dict[str, Figures]
    counters: dict[str, int]
    comparison: Json | None
    findings: list[dict[str, str]]
    alerts: list[Json]


class _Parts(msgspec.Struct):
    windows: dict[str, Raw]
    segments: dict[str, dict[str, dict[str, Raw]]]


class Published:
    """One snapshot. What is read from it is shared by all readers, so none may change it."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self._details: dict[tuple[str, str], Raw] = {}

    @cached_property
    def brief(self) -> Brief:
        return decode(self.payload, type=Brief)

    @cached_property
    def parts(self) -> _Parts:
        return decode(self.payload, type=_Parts)

    def detail(self, window: str | None, label: str | None) -> Raw:
        """For the page: only one window has its curves and segments, and one class its slider.
        Either is the first if there is no such one."""
        windows = self.parts.windows
        window = window if window in windows else next(iter(windows))
        shown = decode(windows[window])
        curves = [str(each["class"]) for each in shown.get("per_class", ()) if each.get("curve")]
        label = label if label is not None and label in curves else next(iter(curves), "")
        if (window, label) not in self._details:
            whole = msgspec.structs.asdict(self.brief)
            whole["windows"] = self.brief.windows | {window: with_sliders(shown, label)}
            whole["segments"] = {
                tag: {value: {window: each[window]} for value, each in values.items()}
                for tag, values in self.parts.segments.items()
            }
            self._details[window, label] = Raw(encode(whole))
        return self._details[window, label]
