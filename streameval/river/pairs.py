"""Brings the rows that two learners have both scored to their comparison."""

from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from streameval._kernels.input.classes import canonical
from streameval._kernels.input.errors import Refused
from streameval.accumulators import Comparison
from streameval.river.pending import Pending

_RARELY = 200
"""As in a monitor, one missing label in so many holds nothing up."""

_Pair = tuple[Any, Any, Any, Any]
"""The arguments of `Comparison.update`."""


class Side:
    """One learner's part in a comparison.

    A row waits here, among ``limit`` at most, until the other learner has scored it too. The
    learner that comes second then holds the pair until its turn, which is that of its prediction.
    A label is overdue once ``limit`` more predictions have been made.
    """

    other: "Side"

    def __init__(self, comparison: Comparison, pending: Pending, *, is_champion: bool) -> None:
        self._comparison = comparison
        self._pending = pending
        self._is_champion = is_champion
        self._alone: OrderedDict[int, tuple[Hashable, Any, Any]] = OrderedDict()
        self._numbers: dict[Hashable, list[int]] = {}
        self._count = 0
        self._turn = self._first = pending.serial + 1
        self._held: dict[int, list[_Pair]] = {}
        self._early: OrderedDict[int, int] = OrderedDict()
        """The rows of each call that was passed over, and is not yet overdue."""

    def add_call(
        self, serial: int, key: Hashable, rows: Any, predictions: Any, classifies: bool
    ) -> None:
        """The rows that its learner has just learnt, whose features have this key."""
        for at, (y_true, weight, _) in enumerate(rows):
            y_pred, y_score = predictions[at]
            # A comparison would take a class that is a float for a score.
            answer = y_score or (canonical(y_pred) if classifies else y_pred)
            row = key, at, canonical(y_true)
            self._add(serial, row, y_true, answer, 1.0 if weight is None else weight)
        self._take_turns(serial)

    def _add(self, serial: int, row: Hashable, y_true: Any, answer: Any, weight: Any) -> None:
        """``row`` is the same for both learners. An ``answer`` of None was not scored."""
        if row not in self.other._numbers:
            self._count += 1
            self._alone[self._count] = row, answer, weight
            self._numbers.setdefault(row, []).append(self._count)
            if len(self._alone) > self._pending.limit:
                self._pop(next(iter(self._alone.values()))[0])
            return
        theirs, their_weight = self.other._pop(row)
        if answer is None or theirs is None:
            return
        pair = (answer, theirs, weight) if self._is_champion else (theirs, answer, their_weight)
        if serial >= self._turn:
            self._held.setdefault(serial, []).append((y_true, *pair))
            return
        self._compare((y_true, *pair))
        if serial >= self._first and serial not in self._early:
            self._comparison._late += 1
            self._comparison._waiting -= self._comparison._waiting > 0

    def _take_turns(self, labelled: int) -> None:
        comparison, pending, early = self._comparison, self._pending, self._early
        comparison._early -= early.pop(labelled, 0)
        while self._held:
            if missing := pending.rows_of(self._turn):
                few = (comparison._early + missing) * _RARELY <= comparison.n + len(self._held)
                if not (few or self._is_overdue(self._turn)):
                    break
                early[self._turn] = missing
                comparison._early += missing
            for pair in self._held.pop(self._turn, ()):
                self._compare(pair)
            self._turn += 1
        while early and self._is_overdue(next(iter(early))):
            _, missing = early.popitem(last=False)
            comparison._early -= missing
            comparison._waiting += missing

    def _is_overdue(self, serial: int) -> bool:
        return self._pending.serial - serial > self._pending.limit

    def _compare(self, pair: _Pair) -> None:
        # A multiclass learner may name a class that a binary one lacks.
        with suppress(Refused):
            self._comparison.update(*pair)

    def _pop(self, row: Hashable) -> tuple[Any, Any]:
        numbers = self._numbers[row]
        _, answer, weight = self._alone.pop(numbers.pop(0))
        if not numbers:
            del self._numbers[row]
        return answer, weight
