"""The byte format of an accumulator.

One of the records below, as MessagePack, in an envelope. Equal state has equal bytes. The types
here check a record's shape, and the kernel that loads it checks its numbers.
"""

from typing import Annotated, Any

import msgspec

from streameval._kernels.input.classes import Label
from streameval.accumulators.envelope import Envelope
from streameval.accumulators.upgrade import from_version_1

ENVELOPE = Envelope(b"SEVA", 2, "a streameval accumulator", from_version_1)

_Sum = tuple[bytes, int]  # a little-endian signed integer, and its power of two
_Count = tuple[int, _Sum, _Sum]  # rows; total weight less rows; total squared weight less rows
_Losses = tuple[_Count, int, _Sum, _Sum]  # scored rows; improper ones; log loss; Brier
_Histogram = tuple[int, bytes, bytes, bytes, bytes]  # shift; edges; counts; weights; pieces
_Class = tuple[Label, int, list[tuple[int, _Count]], _Count, _Histogram]
# rows with weight; those with a non-zero target; those whose MAPE overflowed; the sums
_Totals = tuple[_Count, _Count, int, list[_Sum]]
_Classes = tuple[bool | Label, ...] | None
_Rows = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Bins = Annotated[int, msgspec.Meta(ge=16, le=16384)]


class _Record(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    max_bins: _Bins


class Binary(_Record, tag="binary"):
    # n; tn, fp, fn and tp; losses; histogram
    state: tuple[int, tuple[_Count, _Count, _Count, _Count], _Losses, _Histogram]
    threshold: float
    classes: _Classes
    logits: bool
    ignore: Label | None = None
    ignored: _Rows = 0


class Multiclass(_Record, tag="multiclass"):
    # n; for each class its name, mentions, confusion cells, scored rows and histogram; losses;
    # whether it has given up its histograms; the rows in the top k
    state: tuple[int, list[_Class], _Losses, bool, _Count]
    classes: _Classes
    logits: bool
    ignore: Label | None = None
    ignored: _Rows = 0
    top_k: int | None = None


class Regression(_Record, tag="regression"):
    # n; totals; the errors' bins, as octave, place and digits; the totals of rows from version 1;
    # a monitor's first serial number after those
    state: tuple[int, _Totals, list[tuple[int, int, bytes]], _Totals | None, int]


_RECORDS = {"binary": Binary, "multiclass": Multiclass, "regression": Regression}
_DECODER = msgspec.msgpack.Decoder(Binary | Multiclass | Regression)


def encode(task: str, settings: dict[str, Any], max_bins: int, state: Any) -> bytes:
    record = _RECORDS[task](max_bins, state, **settings)
    return ENVELOPE.seal(msgspec.msgpack.encode(record))


def decode(data: bytes | bytearray | memoryview) -> tuple[str, dict[str, Any], int, Any]:
    """The arguments that `encode` was given."""
    try:
        record = _DECODER.decode(ENVELOPE.open(data))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"damaged state: {error}") from None
    settings = msgspec.structs.asdict(record)
    max_bins, state = settings.pop("max_bins"), settings.pop("state")
    return record.__struct_config__.tag, settings, max_bins, state
