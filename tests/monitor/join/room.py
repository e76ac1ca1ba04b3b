"""The rules of room, for the reference: which ids go when there is no room for another.

Only an id's hash comes from the package.
"""

import functools
from dataclasses import dataclass

import msgspec

from streameval import Monitor
from tests.monitor.join.support import parts_of


@functools.cache
def luck_of(name):
    """In [0, 1). A prediction outlives thinning while its chance is over this."""
    monitor = Monitor("regression", windows=["all"])
    monitor.observe({"id": name, "y_pred": 0}, now=0)
    digest = msgspec.msgpack.decode(parts_of(monitor)["records/0"])[0][:16]
    return (int.from_bytes(digest[8:], "little") >> 11) / 2**53


def chance(level):
    return 2 ** (-level / 8)


@dataclass
class Pass:
    level: int = 0
    since: int = 0
    passed: int = -1  # the number of the last arrival that it has been over


class Room:
    def __init__(self, max_ids, streams):
        self.max_ids, self.streams = max_ids, streams
        self.count = min(max(max_ids // 256, 1), 2048)
        self.passes = {stream: {False: Pass(), True: Pass()} for stream in streams}

    def make(self):
        while sum(len(stream.ids) for stream in self.streams) >= self.max_ids:
            self.free()

    def free(self):
        census = {stream: self.census(stream) for stream in self.streams if stream.ids}
        scored, unmatched, waiting, overdue = map(sum, zip(*census.values(), strict=True))

        def with_most(kind, weight=lambda stream: 1):
            return max(census, key=lambda s: (census[s][kind] * weight(s), s.name))

        moving = self.passes[with_most(1)][False]
        recent = with_most(1).counters["predictions"] - moving.since < self.max_ids
        share = 1 / 10 / (5 if moving.level and recent else 1)
        if scored > 1 / 5 * self.max_ids or not (waiting or overdue or unmatched):
            self.drop(with_most(0), lambda id: id.predicted and not id.waiting())
        elif unmatched > share * self.max_ids or not (waiting or overdue):
            self.drop(with_most(1), lambda id: not id.predicted)
        elif overdue > 1 / 20 * self.max_ids or not waiting:
            self.thin(with_most(3), only_overdue=True)
        else:
            self.thin(with_most(2, lambda s: 1 if s.counters["labels"] else 8), only_overdue=False)

    def census(self, stream):
        """The ids that have predictions are shared out as their predictions are."""
        ids = list(stream.ids.values())
        made = [p for id in ids for p in id.predictions.values()]
        unmatched = sum(not id.predicted for id in ids)
        waiting = [p.overdue for p in made if p.state == "pending"]
        scored = (
            len(made)
            - len(waiting)
            + (not waiting) * sum(len(id.others) for id in ids if id.predicted)
        )
        each = (len(ids) - unmatched) / max(scored + len(waiting), 1)
        return scored * each, unmatched, waiting.count(False) * each, waiting.count(True) * each

    def drop(self, stream, chosen):
        for id in sorted(filter(chosen, stream.ids.values()), key=lambda id: id.first()[0])[
            : self.count
        ]:
            stream.counters["forgotten" if id.predicted else "unmatched_labels"] += 1
            stream.counters["orphan_labels"] += not (id.predicted or id.overdue)
            stream.remove(id)

    def thin(self, stream, only_overdue):
        passes, predictions = self.passes[stream], stream.counters["predictions"]
        moving, patience = passes[only_overdue], self.max_ids // 4 + 1
        steps = (predictions - moving.since) // patience
        moving.level, moving.since = max(moving.level - steps, 1), moving.since + steps * patience
        level = passes[False].level
        overdue_level = max(passes[True].level, level + 8 if level else 0)
        left = self.count
        for p in sorted(stream.waiting(), key=lambda p: p.number):
            if p.number <= moving.passed:
                continue
            if only_overdue and not p.overdue:
                break
            moving.passed, wanted = p.number, overdue_level if p.overdue else level
            if p.level >= wanted:
                continue
            if luck_of(p.id.name) < chance(wanted):
                p.level = wanted
                continue
            stream.give_up(p)
            if not p.id.predictions:
                stream.remove(p.id)
                stream.counters["evicted"] += 1
                stream.counters["evicted_unsettled"] += not p.overdue
                if not (left := left - 1):
                    return
        moving.level = (overdue_level if only_overdue else level) + 1
        moving.since, moving.passed = predictions, -1
