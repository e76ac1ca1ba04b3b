"""Adds to a stream another that saw other ids."""

from streameval._kernels.input.codebook import MOST_CLASSES
from streameval._kernels.join import sweeps
from streameval._kernels.windows.timeline import StepTimeline
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Windows


def check(ours: Stream, theirs: Stream) -> None:
    """Raises ValueError for whatever would stop a merge halfway, or make it wrong."""
    a, b = ours.windows, theirs.windows
    if counts := [window.name for window in a.counted + b.counted if window.kind == "count"]:
        raise ValueError(
            f"cannot merge: the last {counts[0]} rows of two monitors have no order, so give "
            "both `windows` without counts of rows"
        )
    if a.tags != b.tags or [line.name for line in a.timelines] != [x.name for x in b.timelines]:
        raise ValueError("cannot merge: they have stored different windows or tags")
    if len(theirs.join.records) and any(line.first_serial for line in b.timelines):
        raise ValueError("cannot merge: the other has a window that is newer than some of its rows")
    if len(a.models.keys() | b.models.keys()) > a.max_models:
        raise ValueError(f"cannot merge: together they have over {a.max_models} models")
    if len({*_classes(a), *_classes(b)} - {None}) > MOST_CLASSES:
        raise ValueError(f"cannot merge: together they have over {MOST_CLASSES:,} classes")
    if sweeps.share_an_id(ours.join.records, theirs.join.records):
        raise ValueError("cannot merge: both have seen the same id, whose rows would count twice")


def merge(ours: Stream, theirs: Stream) -> None:
    """Once they have passed `check`."""
    a, b, join = ours.windows, theirs.windows, ours.join
    encoder = a.pattern._encoder
    classes = [0 if x is None else int(encoder.encode_label("a class", x)) for x in _classes(b)]
    models = [0] * len(b.by_model)
    for name, number in b.models.items():
        models[number] = a.models[name] if name in a.models else a.add_model(name)
    segments = [[0] * (max(codes.values(), default=0) + 1) for codes in b.values]
    for tag, codes in enumerate(b.values):
        for value, code in codes.items():
            segments[tag][code] = a.add_value(tag, value)

    _add_slices(a, b, models, segments)
    if join.pairing and theirs.join.pairing:
        for model, comparison in theirs.join.pairing.comparisons.items():
            join.pairing.comparison_of(models[model])._absorb(comparison)
    join.counters = {name: n + theirs.join.counters[name] for name, n in join.counters.items()}
    if len(theirs.join.records):
        budget = join.budget
        join.use_budget(None)
        join.records = sweeps.merged(join, theirs.join, models, segments, classes, a.serial)
        join.use_budget(budget)
        sweeps.count_waiting(join, [])
    a.serial += b.serial
    join.now = max(join.now, theirs.join.now)


def _classes(windows: Windows) -> list[object]:
    codebook = windows.pattern._encoder.codebook
    return list(codebook.labels) if codebook else []


def _add_slices(a: Windows, b: Windows, models: list[int], segments: list[list[int]]) -> None:
    """Only what both still keep is whole, so each timeline takes the later of the two places."""
    for line, other in zip(a.timelines, b.timelines, strict=True):
        line.first_fine = max(line.first_fine, other.first_fine)
        line.first_coarse = max(line.first_coarse, other.first_coarse)
        if isinstance(line, StepTimeline) and isinstance(other, StepTimeline):
            line.settled_end = max(line.settled_end, other.settled_end)
    for _, windows in a.sets():
        for slices in windows.by_time:
            slices._slide()
    for (model, tag, code), windows in b.sets():
        target = a.add_set(models[model], tag, code and segments[tag][code])
        for slices, other_slices in zip(target.by_time, windows.by_time, strict=True):
            for moment, held in other_slices._in_order():
                slices._absorb(moment, held)
