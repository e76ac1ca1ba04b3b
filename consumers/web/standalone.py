"""The dashboard's views in one file that needs no server."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from ..store.series import AlertChanges, Json, Layout, point_of, series_of
from .assets import POLICY, STYLES, VIEWS, asset, document
from .shaping import with_sliders
from .vocabulary import vocabulary

Snapshots = Iterable[Mapping[str, Any]]


def render_page(
    snapshots: Snapshots,
    history: Snapshots = (),
    status: Mapping[str, Any] | None = None,
    title: str = "streameval",
    *,
    by_rows: bool = False,
    timezone: str = "UTC",
) -> str:
    """A page of HTML that loads nothing else. Save it as UTF-8.

    Args:
        snapshots: One for each model, as a monitor makes them.
        history: Earlier snapshots or those of periods, in order of ``time``. They need only
            ``stream``, ``model``, ``time`` and ``windows`` with ``n``, ``metrics`` and
            ``intervals``. The charts draw the window that is shown, or else their first.
        status: Any of ``received``, ``rejected``, ``reasons`` and ``latest``, as in the service's.
        title: The page's heading.
        by_rows: Whether a ``time`` in ``history`` is a count of rows, rather than Unix seconds.
        timezone: The one in which it shows times.
    """
    snapshots = list(snapshots)
    data = {
        "title": title,
        "byRows": by_rows,
        "timezone": timezone,
        "vocabulary": vocabulary(),
        "status": status or {},
        "windows": {each["stream"]: list(each["windows"]) for each in snapshots},
        "snapshots": [
            {**each, "windows": {name: with_sliders(w) for name, w in each["windows"].items()}}
            for each in snapshots
        ],
        "history": _history(history),
    }
    # Without a "<", no name can end the element that holds it.
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    style = "\n".join(map(asset, STYLES))
    licence = f"/* uPlot:\n{asset('uplot/LICENSE')}*/"
    script = "\n".join([licence, *map(asset, (*VIEWS, "embedded.js"))])
    policy = f"{POLICY}; style-src {_hash(style)}; script-src {_hash(script)}"
    return document(
        title,
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{style}</style>',
        f'<script type="application/json" id="data">{text}</script>\n<script>{script}</script>',
    )


def _history(snapshots: Snapshots) -> Json:
    points: dict[tuple[str, str, str], list[list[float]]] = defaultdict(list)
    layouts: dict[tuple[str, str, str], Layout] = {}
    changes, alerts = AlertChanges(), []
    for snapshot in snapshots:
        alerts += changes.of(snapshot.get("alerts", ()))
        for name, window in snapshot["windows"].items():
            key = snapshot["stream"], snapshot["model"], name
            layout, point = point_of(snapshot["time"], window)
            if layouts.setdefault(key, layout) != layout:
                raise ValueError(f"the history of {key} does not keep to the same metrics")
            points[key].append(point)
    series = [series_of(key, [(layouts[key], np.array(points[key], float))]) for key in points]
    return {"series": series, "alerts": alerts, "damaged": 0}


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
