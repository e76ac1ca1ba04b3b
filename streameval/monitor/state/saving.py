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
    StoredCounts,
    StoredDelays,
    StoredNames,
    StoredSet,
    StoredTimeline,
    prefix_of,
)
from streameval.monitor.stream import Stream


def save(
    settings: Settings, max_ids: int, stream: Stream, everything: bool
) -> dict[str, Part | None]:
    windows, join = stream.windows, stream.join
    codebook, admission, delays = windows.pattern._encoder.codebook, windows.admission, join.delays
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
        times=join.times,
        names=StoredNames(admission.names.labels, admission.since, sorted(admission.labelled))
        if admission
        else None,
        zones=stream.periods.zones if stream.periods else [],
        delays=StoredDelays(
            delays.labels.tobytes(),
            delays.decisions.tobytes(),
            delays.answered.tobytes(),
            *(getattr(delays, name) for name in StoredDelays.__struct_fields__[3:]),
        ),
        settling=stream.settling,
        thinning=join.thinning,
        thinned_to=join.records.thinned_to,
        tidied_at=stream.tidied_at,
        retired=windows.retired,
        thresholds={
            model: [(each.value, each.first, each.last) for each in used]
            for model, used in (windows.thresholds.used if windows.thresholds else {}).items()
        },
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
    steps = (line.settled_end, line.judged) if isinstance(line, StepTimeline) else ()
    return StoredTimeline(line.first, line.coarse_from, line.coarse_to, line.first_serial, *steps)


def _save_set(
    stored: StoredSet, windows: WindowSet, parts: dict[str, Part | None], everything: bool
) -> StoredSet:
    prefix = prefix_of(stored)
    for window in windows.by_count:
        rows = None
        if everything or not window._saved:
            rows = msgspec.msgpack.encode(
                StoredCounts(*window._dump(), window._times(), window._newest)
            )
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
