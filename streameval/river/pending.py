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

    Rows can have equal features. While labels come in the order of the predictions and keep pace
    with them, as under a delay, a label takes the oldest such prediction. Otherwise some
    predictions are never labelled, and it takes the latest, as the oldest would grow ever staler.
    """

    def __init__(self, limit: int) -> None:
        self.forgotten = 0
        self._limit = limit
        self._serial = 0
        self._usual_backlog = 0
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
        just_asked, self._latest = self.is_latest(x, key), None
        if key is None or key not in self._serials:
            return None
        self._usual_backlog = self._usual_backlog or len(self)
        in_order = self._serials[key][0] == next(iter(self._by_serial))
        keeping_pace = len(self) <= 2 * self._usual_backlog + 8
        return self._pop(key, 0 if in_order and keeping_pace and not just_asked else -1)

    def _pop(self, key: bytes, place: int) -> Any:
        serials = self._serials[key]
        serial = serials.pop(place)
        if not serials:
            del self._serials[key]
        return self._by_serial.pop(serial)[1]
