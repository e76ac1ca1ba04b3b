"""A monitor's state as named parts, and back.

``head`` is the MessagePack of `_Head`, and says which other parts there are:

- ``ids/N``, ``predictions/N``, ``entries/N``: chunk N of the join's records (see records.pxd)
- ``BOARD/all`` and ``BOARD/step/PERIOD/N``: an accumulator's bytes
- ``BOARD/count/SIZE``: the rows of a count window

where BOARD is ``model/tag/segment`` in numbers. Most parts do not change from one checkpoint to
the next, and are then not handed out again.
"""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar, cast

import msgspec

from streameval._kernels.boards import Board, Boards
from streameval._kernels.errors import shown
from streameval._kernels.fields import check_name
from streameval._kernels.fifo import Fifo
from streameval._kernels.join import IdBudget, Join
from streameval._kernels.labels import Label, canonical
from streameval._kernels.sinks import Kernel
from streameval._kernels.steps import STEPS
from streameval.accumulators import Accumulator, codec
from streameval.monitor.layout import build_join
from streameval.monitor.settings import MAX_TAGS, Settings, WindowSpec, make_pattern, parse_window

VERSION = 1

Part = bytes | bytearray | Accumulator
Parts = Mapping[str, bytes]


class SettingsConflict(ValueError):
    """Stored numbers were counted under a setting that is now different."""


class Forget(NamedTuple):
    """What to leave out of a checkpoint as it is loaded."""

    models: Collection[str] = ()
    windows: Collection[str] = ()
    segments: Collection[str] = ()


NOTHING = Forget()

_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Step = Annotated[int, msgspec.Meta(ge=-(2**63), lt=2**62)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]


class _Arguments(msgspec.Struct, forbid_unknown_fields=True):
    task: str
    stream: str
    windows: list[str]
    segments: list[str]
    label_timeout: float
    settle_after: float
    default_label: bool | Label | None
    max_ids: int
    max_models: int
    max_segments: int
    threshold: float | None = None
    classes: list[bool | Label] | None = None


class _Period(msgspec.Struct, array_like=True):
    first_serial: _Count
    steps: list[_Step]
    expired: dict[_Step, _Count]


class _Board(msgspec.Struct, array_like=True):
    model: _Number
    tag: int
    code: _Number
    expired: _Count
    periods: dict[float, _Period]


class _Version(msgspec.Struct):
    version: int


class _Head(_Version, forbid_unknown_fields=True):
    arguments: _Arguments
    counted_windows: list[str]
    tags: list[tuple[str | None, list[str]]]  # each tag's segments, in the order of their codes
    models: dict[str, _Number]
    classes: list[Label | None] | None
    counters: dict[str, _Count]
    now: float
    downtime: float
    resumed: float
    serial: _Count
    unsettled: _Count
    timelines: dict[float, tuple[_Step, _Step]]  # the first step kept, and the settled end
    queues: dict[str, tuple[int, int, int]]  # head, tail and record size
    boards: list[_Board]


def _queues(join: Join) -> dict[str, Fifo]:
    records = join.records
    return {"ids": records.ids, "predictions": records.predictions, "entries": records.entries}


def save(
    settings: Settings,
    budget: IdBudget,
    counted: Collection[WindowSpec],
    join: Join,
    everything: bool,
) -> dict[str, Part | None]:
    boards, codebook = join.boards, settings.pattern._encoder.codebook
    parts: dict[str, Part | None] = {}
    for name, queue in _queues(join).items():
        parts |= {f"{name}/{number}": chunk for number, chunk in queue.save(everything).items()}
    stored_boards = [
        _save_board(board, _Board(model, tag, code, board.expired, {}), parts, everything)
        for model in boards.models.values()
        for tag, code, board in boards.of_model(model)
    ]
    head = _Head(
        version=VERSION,
        arguments=_Arguments(
            task=settings.pattern.task,
            stream=settings.stream,
            windows=[window.name for window in settings.windows],
            segments=list(settings.segments),
            label_timeout=settings.label_timeout,
            settle_after=settings.settle_after,
            default_label=_default_label(settings),
            max_ids=budget.max_ids,
            max_models=settings.max_models,
            max_segments=settings.max_segments,
            **settings.pattern._encoder.settings,
        ),
        counted_windows=[window.name for window in counted],
        tags=[(tag, list(values)) for tag, values in zip(boards.tags, boards.values, strict=True)],
        models=boards.models,
        classes=codebook.labels if codebook else None,
        counters=join.counters,
        now=join.now,
        downtime=join.downtime,
        resumed=join.resumed,
        serial=boards.serial,
        unsettled=join.unsettled,
        timelines={line.period: (line.first_kept, line.settled_end) for line in boards.timelines},
        queues={name: (q.head, q.tail, q.stride) for name, q in _queues(join).items()},
        boards=stored_boards,
    )
    parts["head"] = msgspec.msgpack.encode(head)
    return parts


def _save_board(
    board: Board, stored: _Board, parts: dict[str, Part | None], everything: bool
) -> _Board:
    prefix = _prefix(stored)
    changed, board.changed = everything or board.changed, False
    total = None
    if changed:
        total = cast(Accumulator, board.total)._spawn()
        total._absorb(board.total)
    parts[f"{prefix}/all"] = total
    for ring in board.rings:
        rows = msgspec.msgpack.encode(ring._dump()) if changed else None
        parts[f"{prefix}/count/{ring.window_size}"] = rows
    for period in board.periods:
        steps = period.steps
        stored.periods[steps.period] = _Period(
            steps._first_serial, list(steps._steps), period.expired.dump()
        )
        start = f"{prefix}/step/{steps.period}/"
        for index, step in cast(dict[int, Accumulator], steps._steps).items():
            parts[f"{start}{index}"] = step if everything or not step._saved else None
            step._saved = True
    return stored


def _prefix(board: _Board) -> str:
    return f"{board.model}/{board.tag + 1}/{board.code}"


def _default_label(settings: Settings) -> Label | None:
    label = settings.default_label
    if label is None:
        return None
    return float(label) if settings.pattern.task == "regression" else canonical(label)


def _damaged(what: object) -> ValueError:
    return ValueError(f"damaged state: {what}")


def _part(parts: Parts, key: str) -> bytes:
    try:
        return parts[key]
    except KeyError:
        raise _damaged(f"its part {key} is missing") from None


def _decode(data: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(error) from None


def _read_head(parts: Parts) -> _Head:
    data = _part(parts, "head")
    if (version := _decode(data, _Version).version) != VERSION:
        raise ValueError(
            f"this state is in format version {version}, and this streameval reads version "
            f"{VERSION}: upgrade streameval"
        )
    head = _decode(data, _Head)
    times_fit = all(t == -float("inf") or abs(t) <= 1e11 for t in (head.now, head.resumed))
    if not (times_fit and 0 <= head.downtime <= 2e11 and len(head.tags) <= MAX_TAGS):
        raise _damaged("its times or tags are out of range")
    tags = [tag for tag, _ in head.tags if tag is not None]
    if any(len(set(names)) < len(names) for names in (tags, *(names for _, names in head.tags))):
        raise _damaged("a tag or segment is stored twice")
    if sorted(head.models.values()) != sorted(b.model for b in head.boards if b.tag == -1):
        raise _damaged("its models are not those of its boards")
    return head


def stored_arguments(parts: Parts, forget: Forget) -> dict[str, Any]:
    arguments = _read_head(parts).arguments
    arguments.windows = [name for name in arguments.windows if name not in forget.windows]
    arguments.windows = arguments.windows or ["all"]
    arguments.segments = [tag for tag in arguments.segments if tag not in forget.segments]
    return msgspec.structs.asdict(arguments)


def _check_meaning(settings: Settings, stored: _Arguments) -> None:
    pattern = make_pattern(stored.task, stored.threshold, stored.classes)
    before = {"task": stored.task, **pattern._meaning(), "default_label": stored.default_label}
    after = {"task": settings.pattern.task, **settings.pattern._meaning()}
    after["default_label"] = _default_label(settings)
    for name, value in before.items():
        if after[name] != value:
            raise SettingsConflict(
                f"stream {settings.stream!r} has numbers stored with {name} {value!r}, which is "
                f"now {after[name]!r}: change it back, or delete them with `streameval forget`"
            )


def _check_forget(head: _Head, forget: Forget) -> None:
    windows = [name for name in head.counted_windows if name != "all"]
    tags = [tag for tag, _ in head.tags if tag]
    for kind, names, known in zip(
        ("model", "window", "segment tag"), forget, (head.models, windows, tags), strict=True
    ):
        for name in names:
            if name not in known:
                raise LookupError(f"there is no {kind} {shown(name)} to forget among {list(known)}")


def load(
    settings: Settings, budget: IdBudget, parts: Parts, forget: Forget
) -> tuple[Join, list[WindowSpec]]:
    """A join that holds the stored state, and the windows that it counts."""
    head = _read_head(parts)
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
        raise _damaged("its counters are not those of a stream")
    join.counters, join.unsettled, boards.serial = head.counters, head.unsettled, head.serial
    join.downtime, join.resumed = head.downtime, head.resumed
    sizes = {int(window.size) for window in stored_windows if window.kind == "count"}
    periods = {window.size for window in stored_windows if window.kind in ("time", "settled")}
    for timeline in boards.timelines:
        if timeline.period in periods:
            steps = head.timelines.get(timeline.period)
            if not steps or max(steps) > max(head.now * STEPS / timeline.period, -(2**63)):
                raise _damaged("a window's place in time is missing or ahead")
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
    if codebook and codebook.labels != head.classes:
        raise _damaged("it has lost a class")
    for name, queue in _queues(join).items():
        if name not in head.queues:
            raise _damaged(f"it has no {name}")
        queue.load(*head.queues[name], lambda number: _part(parts, f"{name}/{number}"))  # noqa: B023
    join.recount(head.now, {head.models[model] for model in forget.models}, forgotten_tags)
    return join, counted


def _place_tags(settings: Settings, head: _Head, forgotten: list[int]) -> list[str | None]:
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
    boards: Boards, stored: _Board, parts: Parts, sizes: set[int], periods: set[float]
) -> None:
    """Windows that are not among the stored `sizes` and `periods` stay empty."""
    in_segment = 0 <= stored.tag < len(boards.tags)
    codes = range(1, len(boards.values[stored.tag]) + 1) if in_segment else [0] * (stored.tag == -1)
    if stored.code not in codes:
        raise _damaged("a board has no segment")
    board, prefix = boards.board(stored.model, stored.tag, stored.code), _prefix(stored)
    if board.total.n:
        raise _damaged("a board is stored twice")
    board.expired = stored.expired
    board.total._absorb(_load_rows(board.total, _part(parts, f"{prefix}/all")))
    for ring in board.rings:
        if ring.window_size in sizes:
            data = _part(parts, f"{prefix}/count/{ring.window_size}")
            ring._load(_decode(data, tuple[bytes, bytes]))
    for period in board.periods:
        steps = period.steps
        new = _Period(boards.serial, [], {})
        if not (saved := stored.periods.get(steps.period) if steps.period in periods else new):
            raise _damaged("a board has lost a window")
        steps._first_serial = saved.first_serial
        period.expired.load(saved.expired)
        for index in saved.steps:
            data = _part(parts, f"{prefix}/step/{steps.period}/{index}")
            step = steps._steps[index] = _load_rows(steps._pattern, data)
            step._saved = True


def _load_rows(like: Kernel, data: bytes) -> Kernel:
    """An accumulator that shares the codebook of `like`."""
    task, _, max_bins, state = codec.decode(data)
    if task != cast(Accumulator, like).task:
        raise _damaged("a window is of another task")
    rows = like._spawn(max_bins)
    rows._load(state)
    return rows
