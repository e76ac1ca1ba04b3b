"""Carries a checkpoint into a monitor's settings, checking all that the kernels will trust."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
import numpy as np

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.windows.grids import LONG_AGO, STEPS
from streameval._kernels.windows.slices import Slice, Slices
from streameval._kernels.windows.timeline import StepTimeline
from streameval.accumulators import Accumulator, codec
from streameval.monitor.records import State, Table
from streameval.monitor.settings import MAX_TAGS, Settings, parse_window
from streameval.monitor.state.format import (
    TIERS,
    Head,
    Parts,
    StoredCounts,
    StoredSet,
    StoredSlice,
    damaged,
    decode,
    part,
    prefix_of,
    read_head,
)
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Windows, total_of
from streameval.windows.calendar import time_zone


class SettingsConflict(ValueError):
    """Stored numbers were counted under a setting that is now different."""


class Forget(NamedTuple):
    """What to leave out of a checkpoint as it is loaded."""

    models: Collection[str] = ()
    windows: Collection[str] = ()
    segments: Collection[str] = ()


NOTHING = Forget()


def hidden(settings: Settings, windows: Windows) -> Forget:
    shown = {*settings.windows, "all"}
    return Forget(
        windows=[each.name for each in windows.counted if each.name not in shown],
        segments=[tag for tag in windows.tags if tag and tag not in settings.segments],
    )


def without(settings: Settings, forget: Forget) -> Settings:
    """Stored settings, checked again, less what is forgotten and the alerts that need that."""
    kept = {
        "windows": [name for name in settings.windows if name not in forget.windows] or ["all"],
        "segments": [tag for tag in settings.segments if tag not in forget.segments],
        "alerts": [
            rule
            for rule in settings.alerts
            if rule.window not in list(forget.windows) and rule.segment not in list(forget.segments)
        ],
    }
    return Settings.of(**msgspec.structs.asdict(settings) | kept)


def check_meaning(name: str, settings: Settings, stored: Settings) -> None:
    before, after = stored.meaning(), settings.meaning()
    for setting, value in before.items():
        if after[setting] != value:
            raise SettingsConflict(
                f"stream {name!r} has numbers stored with {setting} {value!r}, which is now "
                f"{after[setting]!r}: change it back, or delete them with `streameval forget`"
            )


def _check_forget(head: Head, forget: Forget) -> None:
    if "all" in forget.windows:
        raise LookupError("the window all is every row: forget its model or the stream instead")
    windows = [name for name in head.counted_windows if name != "all"]
    tags = [tag for tag, _ in head.tags if tag]
    for kind, names, known in zip(
        ("model", "window", "segment tag"), forget, (head.models, windows, tags), strict=True
    ):
        for name in names:
            if name not in known:
                raise LookupError(f"there is no {kind} {shown(name)} to forget among {list(known)}")
    spans = {
        name: (spec.kind == "count", spec.size) for name in windows for spec in [parse_window(name)]
    }
    for name in forget.windows:
        if twins := [n for n in windows if spans[n] == spans[name] and n not in forget.windows]:
            raise LookupError(
                f"the window {name} shares its rows with {' and '.join(twins)}: "
                "forget them together"
            )


def load(
    settings: Settings, name: str, parts: Parts, forget: Forget, *, live: bool
) -> tuple[Stream, bool]:
    """The stored stream under these settings, and whether its parts are still as stored."""
    head = read_head(parts)
    check_meaning(name, settings, head.settings)
    _check_forget(head, forget)
    forgotten_tags = [at for at, (tag, _) in enumerate(head.tags) if tag in forget.segments]
    forgotten_models = [head.models[model] for model in forget.models]
    kept = [None if at in forgotten_tags else tag for at, (tag, _) in enumerate(head.tags)]
    tags = place_tags(name, settings, kept)
    stream = Stream(name, settings.accumulator(), tags, live=live)
    windows, join = stream.windows, stream.join
    if codebook := windows.pattern._encoder.codebook:
        codebook.restore(head.classes or ())
    if (head.counters.keys(), head.times.keys()) != (join.counters.keys(), join.times.keys()):
        raise damaged("its counters are not those of a stream")
    join.times = head.times
    _load_what_was_learnt(stream, head)

    _load_timelines(windows, head, forget)
    for at, (_, codes) in enumerate(head.tags):
        if at not in forgotten_tags:
            windows.values[at].update(codes)
    for model, number in head.models.items():
        if model not in forget.models:
            windows.add_model(check_name("model", model), number)
    windows.retired.update((x, since) for x, since in head.retired.items() if x in windows.models)
    _load_thresholds(windows, head)
    for stored in head.sets:
        if stored.model not in forgotten_models and stored.tag not in forgotten_tags:
            _load_set(windows, stored, parts)
    if head.settings.champion not in forget.models:
        stream.crown(head.settings.champion)
        _load_comparisons(stream, head, parts)

    waiting = 0
    for number in head.chunks:
        buffers = decode(part(parts, f"records/{number}"), tuple[bytes, bytes, bytes, bytes])
        table = Table.of(buffers, len(head.tags))
        table = table.changed(len(tags), forgotten_models, forgotten_tags)
        join.records.load(
            table.checked(number, windows, join.records.encoder, settings.settles_all)
        )
        waiting += int((table.records["state"] == State.WAITING).sum())
    pending = sum(total_of(each).pending for owner, each in windows.sets() if not owner.code)
    if pending < waiting and not head.recount:
        raise damaged("a waiting prediction is in no window")
    join.counters = head.counters | {"pending": max(pending, waiting)}
    for only_overdue, place in enumerate(head.thinned_to):
        join.records.thin_from(bool(only_overdue), place)
    if codebook and codebook.labels != head.classes:
        raise damaged("it has lost a class")
    stream.configure(settings, recount=head.recount, loaded=True)
    return stream, not any(forget) and len(tags) == len(head.tags)


def place_tags(name: str, settings: Settings, stored: list[str | None]) -> list[str | None]:
    """Stored tags keep their places, since stored predictions list their segments by place."""
    tags = list(stored)
    for tag in settings.segments:
        if tag in tags:
            continue
        if None in tags:
            tags[tags.index(None)] = tag
        else:
            tags.append(tag)
    if len(tags) > MAX_TAGS:
        raise SettingsConflict(
            f"stream {name!r} would have over {MAX_TAGS} segment tags with those "
            "stored: delete some with `streameval forget --segment`"
        )
    return tags


def _load_what_was_learnt(stream: Stream, head: Head) -> None:
    join, admission = stream.join, stream.windows.admission
    stream.settling, stream.tidied_at, join.thinning = head.settling, head.tidied_at, head.thinning
    if admission and head.names:
        admission.names.restore(head.names.names)
        admission.since, admission.labelled = head.names.since, set(head.names.labelled)
    if stream.periods and head.zones:
        starts = [start for start, _ in head.zones]
        if starts[0] != -np.inf or not (np.diff(starts) > 0).all():
            raise damaged("its time zones are out of order")
        stream.periods.use_zones((start, time_zone(zone).key) for start, zone in head.zones)
    if (stored := head.delays) is not None:
        delays, codebook = join.delays, stream.windows.pattern._encoder.codebook
        labels = np.frombuffer(stored.labels).reshape(-1, delays.labels.shape[1]).copy()
        decisions, names = np.frombuffer(stored.decisions).copy(), join.records.encoder.codebook
        answered = np.frombuffer(stored.answered).copy()
        if not (
            all(x.size and ((x >= 0) & (x < 1e30)).all() for x in (labels, decisions, answered))
            and len(answered) == len(decisions)
            and not labels[len(codebook.labels) if codebook else 1 :].any()
            and not decisions[len(names.labels) if names else 1 :].any()
        ):
            raise damaged("its delays are out of range")
        delays.use(labels, decisions, answered)
        for name in stored.__struct_fields__[3:]:
            setattr(delays, name, getattr(stored, name))


def _load_thresholds(windows: Windows, head: Head) -> None:
    if windows.thresholds is None:
        return
    stored, only = head.thresholds, head.settings.accumulator()._encoder.settings["threshold"]
    for model in windows.models:
        if used := [(only, -np.inf, head.times["now"])] if stored is None else stored.get(model):
            windows.thresholds.used[model] = [windows.thresholds.make(*each) for each in used]


def _load_timelines(windows: Windows, head: Head, forget: Forget) -> None:
    for name in head.counted_windows:
        if name not in forget.windows:
            windows.add_window(parse_window(name, all_settle=head.settings.settles_all))
    windows.serial = head.serial
    for line in windows.timelines:
        if (stored := head.timelines.get(line.name)) is None:
            raise damaged("a window's place in time is missing")
        line.first, line.first_serial = stored.first, stored.first_serial
        line.coarse_from, line.coarse_to = stored.coarse_from, stored.coarse_to
        now, places = head.times["now"], [line.first]
        is_whole = line.coarse is not None or line.coarse_from == line.coarse_to
        if isinstance(line, StepTimeline):
            line.settled_end, line.judged = stored.settled_end, stored.judged
            places += [line.settled_end, line.coarse_to]
            zone = line.coarse_from, line.coarse_to
            is_whole = zone == (LONG_AGO, LONG_AGO) or not any(each % STEPS for each in zone)
        if not is_whole or max(places) > (line.fine.index(now) if now > -1e12 else LONG_AGO):
            raise damaged("a window's place in time is out of range")


def _load_set(windows: Windows, stored: StoredSet, parts: Parts) -> None:
    in_segment = 0 <= stored.tag < len(windows.tags)
    codes = windows.values[stored.tag].values() if in_segment else [0] * (stored.tag == -1)
    if stored.code not in codes or stored.model not in windows.models.values():
        raise damaged("a set of windows has no model or segment")
    loaded, prefix = windows.add_set(stored.model, stored.tag, stored.code), prefix_of(stored)
    if loaded.by_time[0]._fine:
        raise damaged("a set of windows is stored twice")
    for window in loaded.by_count:
        data = part(parts, f"{prefix}/count/{window.window_size}")
        counts = decode(data, StoredCounts)
        window._load((counts.rows, counts.entries), counts.times)
        window._newest, window._saved = counts.newest, True
    for slices in loaded.by_time:
        if (name := slices._timeline.name) not in stored.slices:
            raise damaged("a set has lost a window")
        tiers = zip(TIERS, (slices._fine, slices._coarse), stored.slices[name], strict=True)
        for tier, held, indexes in tiers:
            for index in indexes:
                held[index] = _load_slice(slices, part(parts, f"{prefix}/{name}/{tier}/{index}"))


def _load_slice(slices: Slices, data: bytes) -> Slice:
    stored, pattern = decode(data, StoredSlice), slices._pattern
    rows = pattern._spawn() if stored.rows is None else _load_rows(pattern, stored.rows)
    loaded = Slice(rows, stored.pending, stored.expired)
    loaded.saved = True
    return loaded


def _load_comparisons(stream: Stream, head: Head, parts: Parts) -> None:
    pairing, windows = stream.join.pairing, stream.windows
    for model in head.comparisons.keys() & windows.models.values() if pairing else ():
        sides = [
            _load_rows(windows.pattern, part(parts, f"{model}/{side}"))
            for side in ("champion", "challenger")
        ]
        numbers = head.comparisons[model]
        counts = [sum(each[0]) for each in numbers["differences"]]
        comparison = pairing and pairing.comparison_of(model)
        if not (
            comparison
            and len(counts) == len(comparison._differences)
            and max(counts) <= sides[0].n == sides[1].n
        ):
            raise damaged("a comparison is out of range")
        comparison.__setstate__((*sides, numbers))


def _load_rows(like: Accumulator, data: bytes) -> Accumulator:
    """An accumulator that shares the codebook of `like`."""
    task, _, max_bins, state = codec.decode(data)
    if task != like.task:
        raise damaged("a window is of another task")
    rows = like._spawn(max_bins)
    rows._load(state)
    return rows
