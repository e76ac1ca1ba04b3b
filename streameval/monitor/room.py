"""Which ids go when there is no room for another.

Scored ids go first, and then labels without a prediction. Waiting predictions go last, and by
their hash, not their age. One that outlives such thinning with chance p is scored with 1/p times
its weight, so what is left is a fair sample, whichever class has the slower labels.
"""

from typing import NamedTuple

import msgspec

from streameval._kernels.input.errors import shown
from streameval._kernels.join import room
from streameval._kernels.join.join import Budget, Join

SCORED_SHARE = 1 / 5
"""Of the room stays with the newest scored ids, for their duplicates and corrections."""
UNMATCHED_SHARE = 1 / 10
OVERDUE_SHARE = 1 / 20

LEVELS_TO_HALVE = 8
_HARDEST = 40 * LEVELS_TO_HALVE


class Census(NamedTuple):
    """A stream's ids."""

    scored: float
    unmatched: float
    waiting: float
    overdue: float


class Pass(msgspec.Struct, array_like=True):
    """Goes through a stream's waiting predictions from the oldest, thinning them to a level. If it
    catches up with the newest, it starts again a level harder, and if it falls behind it eases."""

    level: int = 0
    since: int = 0
    """The stream's count of predictions when the level last changed."""

    def ease(self, predictions: int, patience: int) -> None:
        steps = max(predictions - self.since, 0) // patience
        self.level, self.since = max(self.level - steps, 1), self.since + steps * patience


class Thinning(msgspec.Struct, array_like=True):
    waiting: Pass = msgspec.field(default_factory=Pass)
    overdue: Pass = msgspec.field(default_factory=Pass)


class IdBudget(Budget):
    """A limit on remembered ids that several monitors can share, as their ``max_ids``."""

    def __init__(self, max_ids: int) -> None:
        if type(max_ids) is not int or not 1 <= max_ids <= 10**9:
            raise ValueError(
                f"max_ids is {shown(max_ids)}: expected a count from 1 to 1,000,000,000"
            )
        self.max_ids = max_ids

    def make_room(self, now: float) -> None:
        """A few at a time, so that no call is long, and not every new id costs one."""
        # Ids that have timed out go first, whether or not their stream has been read lately.
        for join in self.joins:
            if join.now < now:
                join.advance(now)
        while self.used >= self.max_ids:
            share = sum(len(join.records) for join in self.joins) / self.used
            self._free(max(int(min(self.max_ids // 256, 2048) * share), 1))

    def _free(self, count: int) -> None:
        """Each kind goes from the stream that has most of it."""
        streams = {join: Census(*join.records.census()) for join in self.joins}
        total = Census(*map(sum, zip(*streams.values(), strict=True)))

        def with_most(kind: str) -> Join:
            return max(streams, key=lambda join: (getattr(streams[join], kind), join.stream))

        # The labels of thinned ids would fill their whole share, and match nothing.
        thinned = self.is_thinning(with_most("unmatched"))
        only_labels = not total.waiting + total.overdue
        if total.scored > SCORED_SHARE * self.max_ids or (only_labels and not total.unmatched):
            room.drop_oldest(with_most("scored"), False, count)
        elif (
            total.unmatched > UNMATCHED_SHARE / (5 if thinned else 1) * self.max_ids or only_labels
        ):
            room.drop_oldest(with_most("unmatched"), True, count)
        elif total.overdue > OVERDUE_SHARE * self.max_ids or not total.waiting:
            self._thin(with_most("overdue"), True, count)
        else:
            # A stream that has had no label at all may never get one.
            weights = {
                j: x.waiting * (1 if j.counters["labels"] else 8) for j, x in streams.items()
            }
            self._thin(max(weights, key=lambda join: (weights[join], join.stream)), False, count)

    def is_thinning(self, join: Join) -> bool:
        waiting: Pass = join.thinning.waiting
        recent = join.counters["predictions"] - waiting.since < self.max_ids
        return bool(waiting.level) and recent

    def _thin(self, join: Join, only_overdue: bool, count: int) -> None:
        thinning, predictions = join.thinning, join.counters["predictions"]
        moving = thinning.overdue if only_overdue else thinning.waiting
        moving.ease(predictions, patience=self.max_ids // 4 + 1)
        level = thinning.waiting.level
        overdue_level = max(thinning.overdue.level, level + LEVELS_TO_HALVE if level else 0)
        if not room.thin(join, only_overdue, level, overdue_level, count):
            moving.level = min((overdue_level if only_overdue else level) + 1, _HARDEST)
            moving.since = predictions
            join.records.thin_from(only_overdue, None)

    def needed(self) -> float:
        """About the limit at which no prediction would be thinned before it was overdue."""
        waiting = (
            Census(*join.records.census()).waiting
            * 2 ** (join.thinning.waiting.level / LEVELS_TO_HALVE * self.is_thinning(join))
            for join in self.joins
        )
        return float(sum(waiting) / (1 - SCORED_SHARE - UNMATCHED_SHARE - OVERDUE_SHARE))
