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

    def combined(self, new: "Prediction") -> "Prediction":
        """Two answers for one row. A decision that the model made stands over one from scores."""
        decided = self if new.y_score and not self.y_score and self.y_pred is not None else new
        return Prediction(decided.y_pred, new.y_score or self.y_score)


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
    """The predictions of each call, for a row or a mini-batch, up to ``limit`` rows in all.

    Past that the oldest call's go, and count as ``forgotten``. The latest call's always stay.

    Rows can have equal features. While labels come in the order of the predictions and keep pace
    with them, as under a delay, a label takes the oldest such prediction. Otherwise some
    predictions are never labelled, and it takes the latest, as the oldest would grow ever staler.
    """

    def __init__(self, limit: int) -> None:
        self.rows = 0
        self.forgotten = 0
        self._limit = limit
        self._serial = 0
        self._usual_backlog = 0
        self._calls: OrderedDict[int, tuple[bytes, list[Prediction]]] = OrderedDict()
        self._serials: dict[bytes, list[int]] = {}
        # The object itself, as a new one may be given the `id` of one that has been freed.
        self._latest: tuple[object, bytes] | None = None

    @property
    def limit(self) -> int:
        return self._limit

    @property
    def serial(self) -> int:
        """Calls are numbered in order, and this is the latest."""
        return self._serial

    def rows_of(self, serial: int) -> int:
        """How many of that call's predictions wait."""
        return len(self._calls[serial][1]) if serial in self._calls else 0

    def put(self, x: object, key: bytes | None, predictions: list[Prediction]) -> None:
        """A second answer about the object just asked about joins the first."""
        if key is None or not predictions:
            return
        if self._is_latest(x, key):
            predictions = list(map(Prediction.combined, self._pop(key, -1), predictions))
        self._serial += 1
        self._calls[self._serial] = key, predictions
        self._serials.setdefault(key, []).append(self._serial)
        self._latest = x, key
        self.rows += len(predictions)
        while self.rows > self._limit and len(self._calls) > 1:
            oldest, _ = next(iter(self._calls.values()))
            self.forgotten += len(self._pop(oldest, 0))

    def take(self, x: object, key: bytes | None) -> tuple[int, list[Prediction]]:
        """The serial number and predictions of the call for these features; if none is waiting,
        a new number and no predictions."""
        just_asked, self._latest = self._is_latest(x, key), None
        if key is None or key not in self._serials:
            self._serial += 1
            return self._serial, []
        self._usual_backlog = self._usual_backlog or len(self._calls)
        in_order = self._serials[key][0] == next(iter(self._calls))
        keeping_pace = len(self._calls) <= 2 * self._usual_backlog + 8
        place = 0 if in_order and keeping_pace and not just_asked else -1
        return self._serials[key][place], self._pop(key, place)

    def _is_latest(self, x: object, key: bytes | None) -> bool:
        """Whether this object, unchanged, was the last one put, with nothing taken since."""
        return self._latest is not None and self._latest[0] is x and self._latest[1] == key

    def _pop(self, key: bytes, place: int) -> list[Prediction]:
        serials = self._serials[key]
        _, predictions = self._calls.pop(serials.pop(place))
        if not serials:
            del self._serials[key]
        self.rows -= len(predictions)
        return predictions

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds no features."""
        return vars(self) | {"_latest": None}
