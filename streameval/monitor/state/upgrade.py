"""Brings a checkpoint from format version 1 to the current one."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.classes import canonical
from streameval._kernels.join.chunks import MOST_RECORDS
from streameval._kernels.windows.grids import LONG_AGO
from streameval.accumulators import codec
from streameval.accumulators.upgrade import (
    comparison_from_version_1,
    declared_again,
    from_version_1,
    respellings,
)
from streameval.monitor import records
from streameval.monitor.records import State
from streameval.monitor.state.format import VERSION, Parts, damaged, decode, part, version_of

_ID = np.dtype("V16,f8,f8,f8,u4,u4")
_ID.names = "digest", "arrival", "truth", "label_ts", "latest", "count"
_PREDICTION = [
    *(("ts", "f8"), ("weight", "f8"), ("value", "f8"), ("since", "f8"), ("previous", "u4")),
    *(("owner", "u4"), ("model", "u2"), ("decision", "u2"), ("flags", "u2")),
]
"""``flags`` has the state in two bits, and above them the number of class scores."""
_NEW_COUNTERS = "superseded", "retracted", "backfilled", "ignored"
_KEPT = "counted_windows", "models", "serial"


def upgraded(parts: Parts) -> Parts:
    """The same parts if they are current."""
    return _FromVersion1(parts) if version_of(parts) == 1 else parts


class _FromVersion1(Mapping[str, bytes]):
    """Makes each part as it is asked for, so that a large state is not in memory twice."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._old = decode(part(parts, "head"), dict[str, Any])
        self._makers: dict[str, Callable[[], bytes]] = {"alerts": partial(part, parts, "alerts")}
        self._table = lru_cache(1)(self._table_of)
        head = _trying(self._head)
        self._makers["head"] = lambda: head

    def __getitem__(self, key: str) -> bytes:
        return _trying(self._makers[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def _head(self) -> bytes:
        old, settings = self._old, dict(self._old["arguments"])
        names = respellings(old["classes"] or ())
        upgrade = partial(from_version_1, names=names, serial=old["serial"])
        self._envelope = codec.ENVELOPE._replace(upgrade=upgrade)
        settings["classes"] = declared_again(settings.get("classes"))
        if isinstance(label := settings["default_label"], str):
            settings["default_label"] = names.get(label, canonical(label))
        for key in self._parts:
            if key.endswith(("/champion", "/challenger")):
                self._makers[key] = partial(self._rows, key)
            elif "/count/" in key:
                self._makers[key] = partial(self._counts, key)
        timelines = dict.fromkeys(("all", "periods"), (*[LONG_AGO] * 3, 0, 0))
        for period, (first, settled_end) in old["timelines"].items():
            serial = max((periods[period][0] for *_, periods in old["boards"]), default=0)
            timelines[repr(period)] = (
                max(first, LONG_AGO),
                LONG_AGO,
                LONG_AGO,
                serial,
                max(settled_end, LONG_AGO),
            )
        classes = old["classes"] and [names.get(label, label) for label in old["classes"]]
        head = {name: old[name] for name in _KEPT} | {
            "version": VERSION,
            "counters": dict.fromkeys(_NEW_COUNTERS, 0) | old["counters"],
            "stream": settings.pop("stream"),
            "max_ids": settings.pop("max_ids"),
            "settings": settings,
            "tags": [(tag, {x: at for at, x in enumerate(xs, 1)}) for tag, xs in old["tags"]],
            "classes": classes,
            "names": [classes or []],
            "times": {name: old[name] for name in ("now", "downtime", "resumed")}
            | {
                "paused": 0,
                "review": math.inf,
                "last_prediction": -math.inf,
                "last_label": -math.inf,
                "newest": old["now"],
                "lateness": 0,
                "late_since": math.inf,
            },
            "comparisons": {
                model: comparison_from_version_1(numbers, settings["task"])
                for model, numbers in old["comparisons"].items()
            },
            "timelines": timelines,
            "chunks": self._chunks(),
            "sets": [self._set(*board) for board in old["boards"]],
            "recount": True,
        }
        return msgspec.msgpack.encode(head)

    def _set(self, model: int, tag: int, code: int, expired: int, periods: Any) -> list[Any]:
        prefix = f"{model}/{tag + 1}/{code}"
        self._makers[f"{prefix}/all/fine/0"] = partial(self._slice, expired, f"{prefix}/all")
        slices: dict[str, Any] = {"all": ([0], [], []), "periods": ([], [], [])}
        for period, (_, steps, lost) in periods.items():
            slices[repr(period)] = sorted({*steps, *lost}), [], []
            for at in slices[repr(period)][0]:
                key = f"{prefix}/step/{period}/{at}" if at in steps else None
                made = partial(self._slice, lost.get(at, 0), key)
                self._makers[f"{prefix}/{period}/fine/{at}"] = made
        return [model, tag, code, slices]

    def _slice(self, expired: int, key: str | None) -> bytes:
        return msgspec.msgpack.encode((0, expired, key and self._rows(key)))

    def _counts(self, key: str) -> bytes:
        rows, entries = decode(part(self._parts, key), tuple[bytes, bytes])
        return msgspec.msgpack.encode((rows, entries, b"", self._old["now"]))

    def _rows(self, key: str) -> bytes:
        return self._envelope.seal(bytes(self._envelope.open(part(self._parts, key))))

    def _queue(self, name: str, kind: Any, numbers: range | None = None) -> NDArray[Any]:
        """The records that a queue holds, in these of its chunks or in all."""
        head, tail, _ = self._old["queues"][name]
        numbers = numbers or _chunks_between(head, tail)
        data, start = bytearray(), numbers.start * MOST_RECORDS
        for number in numbers:
            data += part(self._parts, f"{name}/{number}")
        return np.frombuffer(data, kind)[max(head - start, 0) : tail - start]

    def _chunks(self) -> list[int]:
        """Each old chunk of ids becomes new ones, with the ids' predictions in their places."""
        pieces = []
        for number in _chunks_between(*self._old["queues"]["ids"][:2]):
            ids = self._queue("ids", _ID, range(number, number + 1))
            count = int(np.maximum(ids["count"], 1).sum())
            pieces += [(number, start) for start in range(0, count, MOST_RECORDS)]
        for at, piece in enumerate(pieces):
            self._makers[f"records/{at}"] = partial(self._chunk, *piece)
        return list(range(len(pieces)))

    @cached_property
    def _predictions(self) -> NDArray[Any]:
        """With a blank one at the end, for the ids that have none."""
        width = (self._old["queues"]["predictions"][2] - 46) // 2
        kind = np.dtype([*_PREDICTION, ("segments", "u2", (width,))])
        return np.append(self._queue("predictions", kind), np.zeros(1, kind))

    @cached_property
    def _entries(self) -> NDArray[Any]:
        return self._queue("entries", records.ENTRY)

    def _table_of(self, number: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For each new record of an old chunk: its id, the serial number of that, and the place of
        its prediction."""
        ids = self._queue("ids", _ID, range(number, number + 1))
        sizes = np.maximum(ids["count"], 1).astype(int)
        places, links = np.full(sizes.sum(), -1), ids["latest"].copy()
        first = np.uint32(self._old["queues"]["predictions"][0] % 2**32)
        for depth in range(ids["count"].max()):
            has = ids["count"] > depth
            places[sizes.cumsum()[has] - 1 - depth] = at = links[has] - first
            links[has] = self._predictions["previous"][at]
        serials = max(number * MOST_RECORDS, self._old["queues"]["ids"][0]) + np.arange(len(ids))
        return ids.repeat(sizes), serials.repeat(sizes), places

    def _chunk(self, number: int, start: int) -> bytes:
        ids, id_serials, places = (x[start : start + MOST_RECORDS] for x in self._table(number))
        old, was, tags = self._old, self._predictions[places], len(self._old["tags"])
        new = np.zeros(len(ids), records.record_type(tags))
        new["digest"], new["arrival"] = ids["digest"], ids["arrival"]
        for name in ("ts", "value", "model", "decision"):
            new[name] = was[name]
        new["segments"][:, :tags] = was["segments"][:, :tags]
        states = np.array([State.MATCHED, State.WAITING, State.SCORED])[was["flags"] & 3]
        new["state"] = np.where(places < 0, State.UNMATCHED, states)
        serials = places + old["queues"]["predictions"][0]
        new["flags"] = np.where(
            places < 0,
            records.OVERDUE * (id_serials < old["young"]),
            (records.OVERDUE | records.PAIRED) * (serials < old["unsettled"])
            + records.UNCOMPARED * (serials < old["paired_since"]),
        )
        labels = np.zeros(len(ids), records.LABEL)
        labels["truth"], labels["serial"] = ids["truth"], was["since"] * (states == State.SCORED)
        labels["ts"] = np.where(np.isnan(ids["truth"]), np.nan, ids["label_ts"])
        counts = (was["flags"] >> 2).astype(int)
        shifts = was["value"] - old["queues"]["entries"][0] - counts.cumsum()
        entries = self._entries[(shifts.repeat(counts) + np.arange(counts.sum())).astype(int)]
        if old["arguments"]["task"] == "multiclass":
            new["value"] = (counts.cumsum() - counts) << records.ENTRY_BITS | counts
        weights = np.where(places < 0, 1, was["weight"])
        buffers = new, labels, weights[: len(ids) * (weights != 1).any()], entries
        return msgspec.msgpack.encode([each.tobytes() for each in buffers])


def _chunks_between(head: int, tail: int) -> range:
    return range(head // MOST_RECORDS, -(-tail // MOST_RECORDS) if head < tail else 0)


def _trying(make: Callable[[], bytes]) -> bytes:
    try:
        return make()
    except (LookupError, TypeError, ValueError) as error:
        raise damaged(str(error).removeprefix("damaged state: ")) from None
