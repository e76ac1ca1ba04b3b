"""Decodes no more of an encoded snapshot than a request needs."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import decode

from ..series import Json
from .pace import paced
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


def briefs(snapshots: Iterable[bytes]) -> list[Brief]:
    return [decode(each, type=Brief) for each in paced(snapshots)]


def parts(snapshot: bytes) -> _Parts:
    return decode(snapshot, type=_Parts)


def detail(snapshot: bytes, window: str | None, label: str | None) -> dict[str, Any]:
    """A snapshot for the page: only one window, or else the first, has its curves and segments."""
    whole, split = msgspec.structs.asdict(decode(snapshot, type=Brief)), parts(snapshot)
    name = window if window in split.windows else next(iter(split.windows))
    shown = decode(split.windows[name])
    curves = [str(each["class"]) for each in shown.get("per_class", ()) if each.get("curve")]
    whole["windows"][name] = with_sliders(
        shown, label if label in curves else next(iter(curves), "")
    )
    whole["segments"] = {
        tag: {value: {name: windows[name]} for value, windows in values.items()}
        for tag, values in split.segments.items()
    }
    return whole
