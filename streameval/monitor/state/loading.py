"""Carries a checkpoint into a monitor's settings, checking all that the kernels will trust."""

from collections.abc import Collection
from typing import Any, NamedTuple, cast

import msgspec

from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.join.join import IdBudget, Join
from streameval._kernels.state.accumulator import Kernel
from streameval._kernels.windows.sets import Boards
from streameval._kernels.windows.time import STEPS
from streameval.accumulators import Accumulator, Comparison, codec
from streameval.accumulators.tasks import accumulator_for
from streameval.monitor.layout import build_join
from streameval.monitor.settings import MAX_TAGS, Settings, WindowSpec, parse_window
from streameval.monitor.state.format import (
    Arguments,
    Head,
    Parts,
    StoredBoard,
    StoredPeriod,
    damaged,
    decode,
    part,
    prefix_of,
    queues_of,
    read_head,
    stored_label,
)


class SettingsConflict(ValueError):
    """Stored numbers were counted under a setting that is now different."""


class Forget(NamedTuple):
    """What to leave out of a checkpoint as it is loaded."""

    models: Collection[str] = ()
    windows: Collection[str] = ()
    segments: Collection[str] = ()


NOTHING = Forget()


def stored_arguments(parts: Parts, forget: Forget) -> dict[str, Any]:
    arguments = read_head(parts).arguments
    arguments.windows = [name for name in arguments.windows if name not in forget.windows]
    arguments.windows = arguments.windows or ["all"]
    arguments.segments = [tag for tag in arguments.segments if tag not in forget.segments]
    arguments.alerts = [
        rule
        for rule in arguments.alerts
        if rule.get("window") not in list(forget.windows)
        and rule.get("segment") not in list(forget.segments)
    ]
    return msgspec.structs.asdict(arguments)


def stored_models(parts: Parts, forget: Forget) -> set[str]:
    return read_head(parts).models.keys() - forget.models


def _check_meaning(settings: Settings, stored: Arguments) -> None:
    pattern = accumulator_for(stored.task, stored.threshold, stored.classes, stored.logits)
    before = {"task": stored.task, **pattern._meaning(), "default_label": stored.default_label}
    after = {"task": settings.pattern.task, **settings.pattern._meaning()}
    after["default_label"] = stored_label(settings)
    for name, value in before.items():
        if after[name] != value:
            raise SettingsConflict(
                f"stream {settings.stream!r} has numbers stored with {name} {value!r}, which is "
                f"now {after[name]!r}: change it back, or delete them with `streameval forget`"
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
    settings: Settings, budget: IdBudget, parts: Parts, forget: Forget
) -> tuple[Join, list[WindowSpec]]:
    """A join that holds the stored state, and the windows that it counts."""
    head = read_head(parts)
    _check_meaning(settings, head.arguments)
    _check_forget(head, forget)
    all_settle = settings.default_label is not None
    kept = [name for name in head.counted_windows if name not in forget.windows]
    stored_windows = [parse_window(name, all_settle=all_settle) for name in kept]
    counted = list(dict.fromkeys([*settings.windows, *stored_windows]))
    forgotten_tags = [at for at, (tag, _) in enumerate(head.tags) if tag in forget.segments]
    tags = _place_tags(settings, head, forgotten_tags)

    if codebook := settings.pattern._encoder.codebook:
        codebook.restore(head.classes or ())
    join = build_join(settings, budget, counted, tags)
    boards = join.boards
    if head.counters.keys() != join.counters.keys():
        raise damaged("its counters are not those of a stream")
    join.counters, join.unsettled, boards.serial = head.counters, head.unsettled, head.serial
    join.downtime, join.resumed, join.young = head.downtime, head.resumed, head.young
    sizes = {int(window.size) for window in stored_windows if window.kind == "count"}
    periods = {window.size for window in stored_windows if window.kind in ("time", "settled")}
    for timeline in boards.timelines:
        if timeline.period in periods:
            steps = head.timelines.get(timeline.period)
            if not steps or max(steps) > max(head.now * STEPS / timeline.period, -(2**63)):
                raise damaged("a window's place in time is missing or ahead")
            timeline.first_kept, timeline.settled_end = steps
    for at, (_, values) in enumerate(head.tags):
        if at not in forgotten_tags:
            boards.values[at].update({value: code for code, value in enumerate(values, 1)})
    for model, number in head.models.items():
        if model not in forget.models:
            boards.models[check_name("model", model)] = number

    numbers = set(boards.models.values())
    for stored in head.boards:
        if stored.model in numbers and stored.tag not in forgotten_tags:
            _load_board(boards, stored, parts, sizes, periods)
    _load_comparisons(join, head, parts, forget)
    if codebook and codebook.labels != head.classes:
        raise damaged("it has lost a class")
    for name, queue in queues_of(join).items():
        if name not in head.queues:
            raise damaged(f"it has no {name}")
        queue.load(*head.queues[name], lambda number: part(parts, f"{name}/{number}"))  # noqa: B023
    if head.young > join.records.ids.tail or head.paired_since > head.unsettled:
        raise damaged("its place among its records is out of range")
    join.recount(head.now, {head.models[model] for model in forget.models}, forgotten_tags)
    return join, counted


def _place_tags(settings: Settings, head: Head, forgotten: list[int]) -> list[str | None]:
    """Stored tags keep their places, since stored predictions list their segments by place."""
    tags = [None if at in forgotten else tag for at, (tag, _) in enumerate(head.tags)]
    for tag in settings.segments:
        if tag in tags:
            continue
        if None in tags:
            tags[tags.index(None)] = tag
        else:
            tags.append(tag)
    if len(tags) > MAX_TAGS:
        raise SettingsConflict(
            f"stream {settings.stream!r} would have over {MAX_TAGS} segment tags with those "
            "stored: delete some with `streameval forget --segment`"
        )
    return tags


def _load_board(
    boards: Boards, stored: StoredBoard, parts: Parts, sizes: set[int], periods: set[float]
) -> None:
    """Windows that are not among the stored `sizes` and `periods` stay empty."""
    in_segment = 0 <= stored.tag < len(boards.tags)
    codes = range(1, len(boards.values[stored.tag]) + 1) if in_segment else [0] * (stored.tag == -1)
    if stored.code not in codes:
        raise damaged("a board has no segment")
    board, prefix = boards.board(stored.model, stored.tag, stored.code), prefix_of(stored)
    if board.total.n:
        raise damaged("a board is stored twice")
    board.expired = stored.expired
    board.total._absorb(_load_rows(board.total, part(parts, f"{prefix}/all")))
    for ring in board.rings:
        if ring.window_size in sizes:
            data = part(parts, f"{prefix}/count/{ring.window_size}")
            ring._load(decode(data, tuple[bytes, bytes]))
    for period in board.periods:
        steps = period.steps
        new = StoredPeriod(boards.serial, [], {})
        if not (saved := stored.periods.get(steps.period) if steps.period in periods else new):
            raise damaged("a board has lost a window")
        steps._first_serial = saved.first_serial
        period.expired.load(saved.expired)
        for index in saved.steps:
            data = part(parts, f"{prefix}/step/{steps.period}/{index}")
            step = steps._steps[index] = _load_rows(steps._pattern, data)
            step._saved = True


def _load_comparisons(join: Join, head: Head, parts: Parts, forget: Forget) -> None:
    """A new champion starts them afresh, from the predictions that have yet to settle."""
    pairing, pattern = join.pairing, cast(Accumulator, join.boards.pattern)
    if pairing is None:
        return
    if pairing.champion != head.arguments.champion or pairing.champion in forget.models:
        pairing.since = head.unsettled
        return
    pairing.since = head.paired_since
    for model in head.comparisons.keys() & join.boards.models.values():
        sides = [
            _load_rows(pattern, part(parts, f"{model}/{side}"))
            for side in ("champion", "challenger")
        ]
        numbers = head.comparisons[model]
        rows, weight, heaviest = numbers["_rows"], numbers["_weight"], numbers["_heaviest"]
        if not (
            numbers["_improper"] <= rows
            and max(rows, numbers["_late"]) <= sides[0].n == sides[1].n
            and (0 < heaviest <= weight if rows else not weight)
        ):
            raise damaged("a comparison is out of range")
        pairing.comparisons[model] = Comparison._like(pattern)
        pairing.comparisons[model].__setstate__((*sides, numbers))


def _load_rows(like: Kernel, data: bytes) -> Kernel:
    """An accumulator that shares the codebook of `like`."""
    task, _, max_bins, state = codec.decode(data)
    if task != cast(Accumulator, like).task:
        raise damaged("a window is of another task")
    rows = like._spawn(max_bins)
    rows._load(state)
    return rows
