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

import math
from collections.abc import Mapping
from typing import Annotated, Any, SupportsBytes, TypedDict, TypeVar

import msgspec

from streameval._kernels.input.classes import Label
from streameval._kernels.input.times import LATEST
from streameval._kernels.windows.timeline import UNWATCHED
from streameval.monitor.room import Thinning
from streameval.monitor.settings import MAX_TAGS, Settings
from streameval.monitor.settling import Settling

VERSION = 2
TIERS = "fine", "coarse"

Part = SupportsBytes
Parts = Mapping[str, bytes]

_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Step = Annotated[int, msgspec.Meta(ge=-(2**62), lt=2**62)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]


class StoredTimeline(msgspec.Struct, array_like=True):
    first: _Step
    coarse_from: _Step
    coarse_to: _Step
    first_serial: _Count
    settled_end: _Step = 0
    judged: Annotated[int, msgspec.Meta(ge=-(2**62))] = UNWATCHED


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


class StoredCounts(msgspec.Struct, array_like=True):
    """A count window."""

    rows: bytes
    entries: bytes
    times: bytes = b""
    newest: float = -math.inf


class StoredNames(msgspec.Struct, array_like=True):
    """As in windows/classes.pyx."""

    names: list[Label | None]
    since: dict[_Number, _Count] = {}
    labelled: list[_Number] = []


class StoredDelays(msgspec.Struct, array_like=True):
    labels: bytes
    decisions: bytes
    answered: bytes
    first: float
    last_prediction: float
    last_label: float
    longest_gap: float


class StoredComparison(TypedDict):
    counts: tuple[_Count, _Count, _Count, _Count, _Count]
    last_label: Label | None
    differences: list[tuple[tuple[int, int], list[float], bytes]]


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
    times: dict[str, float]
    serial: _Count
    comparisons: dict[_Number, StoredComparison]
    timelines: dict[str, StoredTimeline]
    chunks: list[_Count]
    sets: list[StoredSet]
    names: StoredNames | None = None
    zones: list[tuple[float, str]] = []
    delays: StoredDelays | None = None
    settling: Settling = msgspec.field(default_factory=Settling)
    thinning: Thinning = msgspec.field(default_factory=Thinning)
    thinned_to: tuple[tuple[_Count, _Number] | None, tuple[_Count, _Number] | None] = None, None
    tidied_at: float = -math.inf
    retired: dict[str, float] = {}
    thresholds: dict[str, list[tuple[float, float, float]]] | None = None
    """As in join/thresholds.pyx. Without them, the one in ``settings`` has decided every row."""
    recount: bool = False
    """It has no periods, and its slices lack their counts of pending predictions."""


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
    times = [*head.times.values(), head.tidied_at, *msgspec.structs.astuple(head.settling)]
    times += head.retired.values()
    if head.delays:
        times += msgspec.structs.astuple(head.delays)[3:]
    levels = head.thinning.waiting.level, head.thinning.overdue.level
    if not (
        all(math.isinf(each) or abs(each) <= 2 * LATEST for each in times)
        and head.times.get("now", math.inf) < math.inf
        and math.isfinite(head.times.get("downtime", math.inf))
        and head.times.get("review", -math.inf) > -math.inf
        and 0 <= head.times.get("lateness", -1) < math.inf
        and head.settling.wait > 0
        and 0 <= min(levels) <= max(levels) < 1000
        and len(head.tags) <= MAX_TAGS
    ):
        raise damaged("its times or tags are out of range")
    tags = [tag for tag, _ in head.tags if tag is not None]
    distinct: list[list[Any]] = [tags, head.chunks, *([0, *x.values()] for _, x in head.tags)]
    if any(len(set(each)) < len(each) for each in distinct):
        raise damaged("a tag, segment or chunk is stored twice")
    if sorted(head.models.values()) != sorted({s.model for s in head.sets if s.tag == -1}):
        raise damaged("its models are not those of its windows")
    return head
