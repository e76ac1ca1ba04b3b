"""Adds to a stream another that saw other ids."""

import math
from typing import Any

import numpy as np

from streameval._kernels.input.codebook import MOST_CLASSES
from streameval._kernels.input.encoders import Encoder
from streameval._kernels.join import sweeps
from streameval._kernels.windows.grids import STEPS
from streameval._kernels.windows.timeline import StepTimeline
from streameval.monitor.settings import Settings
from streameval.monitor.settling import Floats
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Windows, absorb, total_of


def check_settings(a: Settings, b: Settings) -> None:
    for name in Settings.__struct_fields__:
        if (ours := getattr(a, name)) != (theirs := getattr(b, name)):
            raise ValueError(f"cannot merge: {name} is {ours} here and {theirs} there")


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
    if ours.periods and theirs.periods and ours.periods.zones != theirs.periods.zones:
        raise ValueError("cannot merge: their periods were cut in different time zones")
    if len(theirs.join.records) and any(line.first_serial for line in b.timelines):
        raise ValueError("cannot merge: the other has a window that is newer than some of its rows")
    if a.retired or b.retired:
        raise ValueError("cannot merge: one has a retired model")
    if len(theirs.join.records) and any(
        getattr(total_of(each).rows, "_older_rows", 0) for _, each in b.sets()
    ):
        raise ValueError("cannot merge: the other has rows of format version 1, so merge into it")
    if len(a.models.keys() | b.models.keys()) > a.max_models:
        raise ValueError(f"cannot merge: together they have over {a.max_models} models")
    if len({*_labels(a.pattern._encoder), *_labels(b.pattern._encoder)}) > MOST_CLASSES:
        raise ValueError(f"cannot merge: together they have over {MOST_CLASSES:,} classes")
    if sweeps.share_an_id(ours.join.records, theirs.join.records):
        raise ValueError("cannot merge: both have seen the same id, whose rows would count twice")


def merge(ours: Stream, theirs: Stream) -> None:
    """Once they have passed `check`."""
    a, b, join = ours.windows, theirs.windows, ours.join
    encoder, their_names = join.records.encoder, _labels(theirs.join.records.encoder)
    classes = [0 if x is None else int(encoder.encode_label("class", x)) for x in their_names]
    for label in _labels(b.pattern._encoder):
        a.pattern._encoder.encode_label("class", label)
    models = [0] * len(b.by_model)
    for name, number in b.models.items():
        models[number] = a.models[name] if name in a.models else a.add_model(name)
    segments = [[0] * (max(codes.values(), default=0) + 1) for codes in b.values]
    for tag, codes in enumerate(b.values):
        for value, code in codes.items():
            segments[tag][code] = a.add_value(tag, value)

    _add_slices(a, b, models, segments)
    if a.thresholds and b.thresholds:
        for name, used in b.thresholds.used.items():
            copies = [a.thresholds.make(each.value, each.first, each.last) for each in used]
            both = a.thresholds.used.get(name, []) + copies
            a.thresholds.used[name] = sorted(both, key=lambda each: each.last)
    if join.pairing and theirs.join.pairing:
        for model, comparison in theirs.join.pairing.comparisons.items():
            join.pairing.comparison_of(models[model])._absorb(comparison)
    join.counters = {name: n + theirs.join.counters[name] for name, n in join.counters.items()}
    if len(theirs.join.records):
        budget = join.budget
        join.use_budget(None)
        join.records = sweeps.merged(join, theirs.join, models, segments, classes, a.serial)
        join.use_budget(budget)
        sweeps.hold_waiting(join, a.timelines)
    a.serial += b.serial
    _add_delays(ours, theirs, classes)
    latest = {
        x: max(join.times[x], theirs.join.times[x])
        for x in ("last_prediction", "last_label", "newest", "lateness")
    }
    join.times |= latest
    if (now := max(join.now, theirs.join.now)) > -math.inf:
        join.advance(now)
        join.expect_review()


def _labels(encoder: Encoder) -> list[object]:
    return list(encoder.codebook.labels) if encoder.codebook else []


def _add_delays(ours: Stream, theirs: Stream, names: list[int]) -> None:
    a, b = ours.join.delays, theirs.join.delays
    codebook = ours.windows.pattern._encoder.codebook
    classes = [codebook.find(x) for x in _labels(theirs.windows.pattern._encoder)] or [0]
    by_name = ((a.decisions, b.decisions), (a.answered, b.answered))
    a.use(_added(a.labels, b.labels, classes), *(_added(*x, names or [0]) for x in by_name))
    shift = theirs.join.times["downtime"] - ours.join.times["downtime"]
    a.first, a.longest_gap = min(a.first, b.first + shift), max(a.longest_gap, b.longest_gap)
    a.last_label = max(a.last_label, b.last_label + shift)
    a.last_prediction = max(a.last_prediction, b.last_prediction + shift)


def _added(ours: Floats, theirs: Floats, places: list[Any]) -> Floats:
    total = np.zeros((max(len(ours), max(places) + 1), *ours.shape[1:]))
    total[: len(ours)] = ours
    np.add.at(total, places[: len(theirs)], theirs[: len(places)])
    return total


def _add_slices(a: Windows, b: Windows, models: list[int], segments: list[list[int]]) -> None:
    """Only what both still keep is whole, so each timeline takes the later of the two places."""
    for line, other in zip(a.timelines, b.timelines, strict=True):
        line.first = max(line.first, other.first)
        if zones := [x for x in (line, other) if x.coarse_to > max(x.coarse_from, line.first)]:
            line.coarse_from = min(each.coarse_from for each in zones)
            line.coarse_to = max(each.coarse_to for each in zones)
        if isinstance(line, StepTimeline) and isinstance(other, StepTimeline):
            end = max(line.settled_end, other.settled_end)
            line.settled_end = end if line.whole(end) == end else line.whole(end) + STEPS
    for _, windows in a.sets():
        for slices in windows.by_time:
            slices._slide()
    for (model, tag, code), windows in b.sets():
        absorb(a.add_set(models[model], tag, code and segments[tag][code]), windows)
