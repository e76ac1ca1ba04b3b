"""The named parts of a checkpoint.

``head`` is the MessagePack of `Head`, and says which other parts there are:

- ``ids/N``, ``predictions/N``, ``entries/N``: chunk N of the join's records (see records.pxd)
- ``BOARD/all`` and ``BOARD/step/PERIOD/N``: an accumulator's bytes
- ``BOARD/count/SIZE``: the rows of a count window
- ``MODEL/champion`` and ``MODEL/challenger``: the accumulators of that model's comparison
- ``alerts``: their states

where BOARD is ``model/tag/segment`` in numbers. Most parts do not change from one checkpoint to
the next, and are then not handed out again.
"""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict, TypeVar

import msgspec

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.input.times import LATEST
from streameval._kernels.join.fifo import Fifo
from streameval._kernels.join.join import Join
from streameval.accumulators import Accumulator
from streameval.monitor.settings import MAX_TAGS, Settings

VERSION = 2

Part = bytes | bytearray | Accumulator
Parts = Mapping[str, bytes]


_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Step = Annotated[int, msgspec.Meta(ge=-(2**63), lt=2**62)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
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
    champion: str | None
    alerts: list[dict[str, Any]]
    threshold: float | None = None
    classes: list[bool | Label] | None = None
    logits: bool = False


class StoredPeriod(msgspec.Struct, array_like=True):
    first_serial: _Count
    steps: list[_Step]
    expired: dict[_Step, _Count]


class StoredBoard(msgspec.Struct, array_like=True):
    model: _Number
    tag: int
    code: _Number
    expired: _Count
    periods: dict[float, StoredPeriod]


class StoredSequence(TypedDict):
    total: Annotated[float, msgspec.Meta(ge=-1e120, le=1e120)]
    variation: Annotated[float, msgspec.Meta(ge=0, le=1e240)]


class StoredComparison(TypedDict):
    _by_brier: StoredSequence
    _by_outcome: StoredSequence
    _rows: _Count
    _improper: _Count
    _late: _Count
    _waiting: _Count
    _weight: Annotated[float, msgspec.Meta(ge=0, le=1e120)]
    _heaviest: Annotated[float, msgspec.Meta(ge=0, le=1e100)]


class _Version(msgspec.Struct):
    version: int


class Head(_Version, forbid_unknown_fields=True):
    arguments: Arguments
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
    young: _Count
    paired_since: _Count
    comparisons: dict[_Number, StoredComparison]
    timelines: dict[float, tuple[_Step, _Step]]  # the first step kept, and the settled end
    queues: dict[str, tuple[int, int, int]]  # head, tail and record size
    boards: list[StoredBoard]


def queues_of(join: Join) -> dict[str, Fifo]:
    records = join.records
    return {"ids": records.ids, "predictions": records.predictions, "entries": records.entries}


def prefix_of(board: StoredBoard) -> str:
    return f"{board.model}/{board.tag + 1}/{board.code}"


def stored_label(settings: Settings) -> Label | None:
    label = settings.default_label
    if label is None:
        return None
    return float(label) if settings.pattern.task == "regression" else canonical(label)


def damaged(what: object) -> ValueError:
    return ValueError(f"damaged state: {what}")


def part(parts: Parts, key: str) -> bytes:
    try:
        return parts[key]
    except KeyError:
        raise damaged(f"its part {key} is missing") from None


def decode(data: bytes, kind: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(error) from None


def version_of(parts: Parts) -> int:
    return decode(part(parts, "head"), _Version).version


def read_head(parts: Parts) -> Head:
    if (version := version_of(parts)) != VERSION:
        raise ValueError(
            f"this state is in format version {version}, and this streameval reads version "
            f"{VERSION}: upgrade streameval"
        )
    head = decode(part(parts, "head"), Head)
    times_fit = all(t == -float("inf") or abs(t) <= LATEST for t in (head.now, head.resumed))
    if not (times_fit and 0 <= head.downtime <= 2e11 and len(head.tags) <= MAX_TAGS):
        raise damaged("its times or tags are out of range")
    tags = [tag for tag, _ in head.tags if tag is not None]
    if any(len(set(names)) < len(names) for names in (tags, *(names for _, names in head.tags))):
        raise damaged("a tag or segment is stored twice")
    if sorted(head.models.values()) != sorted(b.model for b in head.boards if b.tag == -1):
        raise damaged("its models are not those of its boards")
    return head
