"""Takes a checkpoint, handing out only what has changed."""

import msgspec

from streameval._kernels.windows.sets import WindowSet
from streameval._kernels.windows.timeline import StepTimeline, Timeline
from streameval.monitor.settings import Settings
from streameval.monitor.state.format import (
    TIERS,
    VERSION,
    Head,
    Part,
    StoredSet,
    StoredTimeline,
    prefix_of,
)
from streameval.monitor.stream import Stream


def save(
    settings: Settings, max_ids: int, stream: Stream, everything: bool
) -> dict[str, Part | None]:
    windows, join = stream.windows, stream.join
    codebook = windows.pattern._encoder.codebook
    parts: dict[str, Part | None] = {
        f"records/{chunk.number}": chunk.save(everything) for chunk in join.records
    }
    comparisons = {}
    for model, comparison in join.pairing.comparisons.items() if join.pairing else ():
        champion, challenger, comparisons[model] = comparison.__getstate__()
        parts[f"{model}/champion"], parts[f"{model}/challenger"] = champion, challenger
    head = Head(
        version=VERSION,
        stream=join.stream,
        max_ids=max_ids,
        settings=settings,
        counted_windows=[window.name for window in windows.counted],
        tags=list(zip(windows.tags, windows.values, strict=True)),
        models=windows.models,
        classes=codebook.labels if codebook else None,
        counters=join.counters,
        now=join.now,
        downtime=join.downtime,
        resumed=join.resumed,
        serial=windows.serial,
        comparisons=comparisons,
        timelines={line.name: _stored(line) for line in windows.timelines},
        chunks=[chunk.number for chunk in join.records],
        sets=[
            _save_set(StoredSet(*of, {}), each, parts, everything) for of, each in windows.sets()
        ],
    )
    parts["head"] = msgspec.msgpack.encode(head)
    return parts


def _stored(line: Timeline) -> StoredTimeline:
    settled_end = line.settled_end if isinstance(line, StepTimeline) else 0
    return StoredTimeline(line.first_fine, line.first_coarse, line.first_serial, settled_end)


def _save_set(
    stored: StoredSet, windows: WindowSet, parts: dict[str, Part | None], everything: bool
) -> StoredSet:
    prefix = prefix_of(stored)
    for window in windows.by_count:
        rows = msgspec.msgpack.encode(window._dump()) if everything or not window._saved else None
        parts[f"{prefix}/count/{window.window_size}"], window._saved = rows, True
    for slices in windows.by_time:
        name = slices._timeline.name
        stored.slices[name] = sorted(slices._fine), sorted(slices._coarse)
        for tier, held in zip(TIERS, (slices._fine, slices._coarse), strict=True):
            start = f"{prefix}/{name}/{tier}/"
            for index, each in held.items():
                parts[f"{start}{index}"] = each if everything or not each.saved else None
                each.saved = True
    return stored
