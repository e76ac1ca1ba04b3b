"""Predictions that wait for their labels, found again by the features that they were made for."""

import hashlib
import io
import pickle
from collections import OrderedDict
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple


class Prediction(NamedTuple):
    y_pred: Any
    y_score: dict[Any, float] | None = None


def fingerprint(x: Any) -> bytes | None:
    """16 bytes that stand for the features as they are now; None if they cannot be pickled."""
    if isinstance(x, dict):
        with suppress(TypeError):
            x = sorted(x.items(), key=itemgetter(0))
    data = io.BytesIO()
    pickler = pickle.Pickler(data)
    # Without its memo, a pickle depends on values alone, and not on which of them are one object.
    pickler.fast = True
    try:
        pickler.dump(x)
    except Exception:
        return None
    return hashlib.blake2b(data.getvalue(), digest_size=16).digest()


class Pending:
    """At most ``limit`` predictions. Past that the oldest goes, and counts as ``forgotten``.

    Rows can have equal features. Their labels are then taken to come in the same order as they
    did, unless a label comes with the very object that was predicted last.
    """

    def __init__(self, limit: int) -> None:
        self.forgotten = 0
        self._limit = limit
        self._serial = 0
        self._by_serial: OrderedDict[int, tuple[bytes, Any]] = OrderedDict()
        self._serials: dict[bytes, list[int]] = {}
        self._latest: tuple[int, bytes | None] | None = None

    def __len__(self) -> int:
        return len(self._by_serial)

    def is_latest(self, x: object, key: bytes | None) -> bool:
        """Whether this object, unchanged, was the last one put, with nothing taken since."""
        return self._latest == (id(x), key)

    def put(self, x: object, key: bytes | None, prediction: Any) -> None:
        if key is None:
            return
        self._serial += 1
        self._by_serial[self._serial] = key, prediction
        self._serials.setdefault(key, []).append(self._serial)
        self._latest = id(x), key
        if len(self) > self._limit:
            self._pop(next(iter(self._by_serial.values()))[0], 0)
            self.forgotten += 1

    def take(self, x: object, key: bytes | None) -> Any:
        """The prediction for these features, or None."""
        place = -1 if self.is_latest(x, key) else 0
        self._latest = None
        return self._pop(key, place) if key is not None and key in self._serials else None

    def _pop(self, key: bytes, place: int) -> Any:
        serials = self._serials[key]
        serial = serials.pop(place)
        if not serials:
            del self._serials[key]
        return self._by_serial.pop(serial)[1]
