"""Brings the totals that release 0.1.0 stored to the current format."""

import msgspec

from streameval.accumulators import from_bytes
from streameval.monitor import STEPS, JoinedMonitor, Settings


def from_version_1(body: memoryview) -> bytes:
    """It has a cell for each step of each window, where ``all`` has the span 0."""
    totals = msgspec.msgpack.decode(body)
    given = totals.pop("settings")
    stream, joined, (task, threshold, classes) = map(given.pop, ("stream", "joined", "problem"))
    settings = Settings.of(task=task, threshold=threshold, classes=classes, **given)
    monitor = JoinedMonitor.of(settings, stream)
    monitor.advance(totals["time"])
    for (model, tag, value, span, step), (state, *counts) in totals.pop("cells").items():
        times = {span or None: (step + 0.5) * span / STEPS}
        monitor.add(model, tag and (tag, value), times, from_bytes(state), *counts)
    monitor.add_counts(totals["counts"])
    return msgspec.msgpack.encode(totals | {"parts": monitor.stored(), "joined": joined})
