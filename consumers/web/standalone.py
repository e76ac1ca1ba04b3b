"""The dashboard's views in one file that needs no server."""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from streameval.accumulators import TRAITS

from ..store.series import Json
from . import assets
from .shaping import with_details, with_sliders
from .vocabulary import vocabulary

Details = Callable[[Mapping[str, Any], tuple[str, str] | None], Json]

MOST_DETAIL_BYTES = 5 << 20
"""For the confusions and curves of segments."""
MOST_FULL_PERIODS = 2_000
"""Past this many periods of segments, they keep only the headline metrics."""
MOST_PERIODS = 20_000
"""Past this many, only the latest are kept."""


def render_page(
    snapshots: Iterable[Mapping[str, Any]],
    status: Mapping[str, Any] | None = None,
    title: str = "streameval",
    *,
    periods: Iterable[Json] = (),
    every: str | None = None,
    details: Details | None = None,
) -> str:
    """A page of HTML that loads nothing else. Save it as UTF-8.

    Args:
        snapshots: One for each model, as a monitor makes them.
        status: Any of ``received``, ``rejected``, ``reasons`` and ``latest``, as in the service's.
        title: The page's heading.
        periods: As a monitor's, by ``start``, but with a ``stream``, and ``explains`` by metric.
        every: Their length. If it is a count, their ``start`` and ``end`` are counts of rows.
        details: Gives a model's windows, or a segment's, with all their confusions and curves.
    """
    snapshots = list(snapshots)
    data = {
        "title": title,
        "every": every,
        "vocabulary": vocabulary(),
        "status": status or {},
        "windows": {each["stream"]: list(each["windows"]) for each in snapshots},
        "snapshots": _in_detail(snapshots, details),
        **_periods(list(periods)),
    }
    # Without a "<", no name can end the element that holds it.
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    style, script = assets.style(), assets.script("embedded")
    policy = f"{assets.POLICY}; style-src {_hash(style)}; script-src {_hash(script)}"
    return assets.document(
        title,
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{style}</style>',
        f'<script type="application/json" id="data">{text}</script>\n<script>{script}</script>',
    )


def _in_detail(snapshots: list[Mapping[str, Any]], details: Details | None) -> list[Json]:
    """The largest segments get their details first."""

    def shaped(snapshot: Json, windows: Json, segment: tuple[str, str] | None) -> Json:
        windows = with_details(windows, details(snapshot, segment) if details else {})
        return {name: with_sliders(x, snapshot.get("threshold")) for name, x in windows.items()}

    shown = [
        {**each, "segments": {tag: dict(values) for tag, values in each["segments"].items()}}
        for each in snapshots
    ]
    for each in shown:
        each["windows"] = shaped(each, each["windows"], None)
    segments = [
        (max(window["n"] for window in windows.values()), each, tag, value)
        for each in shown
        for tag, values in each["segments"].items()
        for value, windows in values.items()
    ]
    size = 0
    for _, each, tag, value in sorted(segments, key=lambda x: -x[0]) if details else ():
        values = each["segments"][tag]
        values[value] = shaped(each, values[value], (tag, value))
        if (size := size + len(msgspec.json.encode(values[value]))) > MOST_DETAIL_BYTES:
            break
    return shown


def _periods(periods: list[Json]) -> Json:
    own = [each for each in periods if not each["segment"]]
    of_segments = [each for each in periods if each["segment"]]
    since = of_segments[-MOST_PERIODS - 1]["start"] if len(of_segments) > MOST_PERIODS else None
    if is_lean := len(of_segments) > MOST_FULL_PERIODS:
        kept = (each for each in of_segments if since is None or each["start"] > since)
        of_segments = [each | _headlines(each) for each in kept]
    return {"periods": own + of_segments, "onlyHeadlines": is_lean, "segmentsAfter": since}


def _headlines(period: Json) -> Json:
    """With the bound on AUC, and the metric that explains a change in RMSE."""
    return {
        part: {
            name: value
            for name, value in period.get(part, {}).items()
            if TRAITS[name].headline or name in ("auc_error", "mse")
        }
        for part in ("metrics", "intervals", "explains")
    }


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
