"""The named parts of a checkpoint.

``head`` is the MessagePack of `Head`, and says which other parts there are:

- ``records/N``: a chunk of the join's records (see chunks.pxd)
- ``SET/TIMELINE/TIER/N``: a slice of time, with its counts and its accumulator's bytes
- ``SET/count/SIZE``: the rows of a count window
- ``MODEL/champion`` and ``MODEL/challenger``: the accumulators of that model's comparison
- ``alerts``: their states

where SET is ``model/tag/segment`` in numbers. Most parts do not change from one checkpoint to
the next, and are then not handed out again.
"""

from collections.abc import Mapping
from typing import Annotated, Any, SupportsBytes, TypedDict, TypeVar

import msgspec

from streameval._kernels.input.classes import Label
from streameval._kernels.input.times import LATEST
from streameval.monitor.settings import MAX_TAGS, Settings

VERSION = 2
TIERS = "fine", "coarse"

Part = SupportsBytes
Parts = Mapping[str, bytes]

_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Step = Annotated[int, msgspec.Meta(ge=-(2**63), lt=2**62)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]


class StoredTimeline(msgspec.Struct, array_like=True):
    first_fine: _Step
    first_coarse: _Step
    first_serial: _Count
    settled_end: _Step


class StoredSet(msgspec.Struct, array_like=True):
    model: _Number
    tag: int
    code: _Number
    slices: dict[str, tuple[list[_Step], list[_Step]]]
    """For each timeline, the indexes of its slices in each of the `TIERS`."""


class StoredSlice(msgspec.Struct, array_like=True):
    pending: _Count
    expired: _Count
    rows: bytes | None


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
    stream: str
    max_ids: int
    settings: Settings
    counted_windows: list[str]
    tags: list[tuple[str | None, dict[str, _Number]]]  # with the code of each one's segments
    models: dict[str, _Number]
    classes: list[Label | None] | None
    counters: dict[str, _Count]
    now: float
    downtime: float
    resumed: float
    serial: _Count
    comparisons: dict[_Number, StoredComparison]
    timelines: dict[str, StoredTimeline]
    chunks: list[_Count]
    sets: list[StoredSet]
    recount: bool = False
    """The slices lack their counts of pending predictions."""


def prefix_of(stored: StoredSet) -> str:
    return f"{stored.model}/{stored.tag + 1}/{stored.code}"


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
    distinct: list[list[Any]] = [tags, head.chunks, *([0, *x.values()] for _, x in head.tags)]
    if any(len(set(each)) < len(each) for each in distinct):
        raise damaged("a tag, segment or chunk is stored twice")
    if sorted(head.models.values()) != sorted({s.model for s in head.sets if s.tag == -1}):
        raise damaged("its models are not those of its windows")
    return head
