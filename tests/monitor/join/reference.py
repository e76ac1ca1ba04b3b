"""The rules of the label join, as plainly as they can be put.

Every prediction is kept for ever, and a window is worked out afresh from that list each time it is
read. Only the metrics come from the package: those of a new accumulator given the window's rows,
with its intervals, curves and findings. Of a finding, only the code is given.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from msgspec import to_builtins

from streameval.monitor import parse_duration
from streameval.monitor.reports import report
from tests.monitor.join.pairs import Duel
from tests.rows import ACCUMULATORS

COUNTERS = (
    *("predictions", "labels", "pending", "duplicates", "corrected", "late_labels"),
    *("expired", "unmatched_labels", "forgotten", "evicted", "defaulted"),
    *("orphan_labels", "evicted_unsettled", "superseded"),
)
SEGMENT_BINS = 256


@dataclass(eq=False)
class Id:
    arrival: float
    label: object = None
    label_ts: float | None = None
    predictions: dict = field(default_factory=dict)
    predicted: bool = False  # if only by a model that has since been forgotten
    young: bool = True

    def waiting(self):
        return [p for p in self.predictions.values() if p.state == "pending"]


@dataclass(eq=False)
class Prediction:
    id: Id
    model: str
    ts: float
    arrival: float
    values: dict
    segments: dict
    state: str = "pending"  # then "scored" or "expired"


def step_of(ts, period):
    return math.floor(ts * 60 / period)


def defined(metrics):
    return {name: x if math.isfinite(x) else None for name, x in metrics.items()}


def without_texts(entry):
    """A snapshot, or any part of one, with only the code of each finding."""
    if "findings" in entry:
        entry["findings"] = [{"code": finding["code"]} for finding in entry["findings"]]
    for part in entry.values():
        if isinstance(part, dict):
            without_texts(part)
    return entry


class Reference:
    """Streams that share a clock and a limit on ids."""

    def __init__(self, max_ids, settings):
        self.max_ids = max_ids
        self.streams = {name: Stream(self, name, **given) for name, given in settings.items()}
        self.now = self.resumed = -math.inf
        self.downtime = 0

    @property
    def uptime(self):
        """The clock by which waits are measured."""
        return self.now - self.downtime

    def advance(self, now):
        self.now = max(self.now, now)
        for stream in self.streams.values():
            stream.advance()

    def resume(self, now):
        if now > self.now:
            self.downtime += now - self.now
            self.resumed = now
        self.advance(now)

    def make_room(self):
        holders = [stream for stream in self.streams.values() if stream.ids]
        if sum(len(stream.ids) for stream in holders) == self.max_ids:
            min(holders, key=lambda s: (s.oldest().arrival, s.name)).release(early=True)


class Stream:
    def __init__(self, world, name, *, task, windows, segments, label_timeout, **settings):
        self.world, self.name, self.task = world, name, task
        self.windows, self.label_timeout = windows, label_timeout
        self.default_label = settings.pop("default_label", None)
        self.defaults = self.default_label is not None
        self.settle_after = settings.pop("settle_after")
        if self.defaults:
            self.settle_after = label_timeout
        self.max_models = settings.pop("max_models", 100)
        self.max_segments = settings.pop("max_segments", 100)
        champion = settings.pop("champion", None)
        self.task_settings = settings
        self.crown(champion)
        self.turns = []  # the predictions that have yet to settle, oldest first
        self.ids = {}  # oldest first
        self.made, self.scored, self.models = [], [], []
        self.named = {tag: set() for tag in segments}
        self.counters = dict.fromkeys(COUNTERS, 0)
        self.counters_at_start = dict(self.counters)
        self.settled_end = {self.period(w): -math.inf for w in windows if self.settles(w)}

    def crown(self, champion):
        self.champion = champion
        self.duels = defaultdict(lambda: Duel(self.task, self.task_settings))

    def forget(self, model):
        self.models.remove(model)
        for predictions in (self.made, self.scored, self.turns):
            predictions[:] = [p for p in predictions if p.model != model]
        for id in self.ids.values():
            id.predictions.pop(model, None)
        self.duels.pop(model, None)
        if model == self.champion:
            self.crown(model)

    def period(self, window):
        if window != "all" and not window.isdigit():
            return parse_duration(window.removesuffix(":settled"))

    def settles(self, window):
        return self.period(window) and (self.defaults or window.endswith(":settled"))

    def oldest(self):
        return next(iter(self.ids.values()))

    def waiting(self):
        return [p for id in self.ids.values() for p in id.waiting()]

    def is_overdue(self, prediction):
        return self.world.uptime - prediction.arrival >= self.settle_after

    def advance(self):
        now = self.world.now
        while self.ids and self.world.uptime - self.oldest().arrival >= self.label_timeout:
            self.release(early=False)
        self.settle()
        for id in self.ids.values():
            if self.is_overdue(id):
                self.grow_old(id)
        oldest = min([p.ts for p in self.waiting() if not self.is_overdue(p)], default=now)
        just_restarted = now - self.world.resumed < self.settle_after
        for period, end in self.settled_end.items():
            limit = -math.inf if just_restarted else now - period - 2 * self.settle_after
            self.settled_end[period] = max(end, step_of(max(oldest, limit), period))

    def grow_old(self, id):
        self.counters["orphan_labels"] += id.young and not id.predicted
        id.young = False

    def settle(self, before=math.inf):
        def is_ready(p):
            overdue = self.is_overdue(p) and p.arrival + self.settle_after < before
            return overdue or p.state != "pending"

        while self.turns and is_ready(self.turns[0]):
            self.take_turn(self.turns[0])

    def take_turn(self, prediction):
        """It makes a pair with each earlier prediction for its id, if either is the champion's."""
        self.turns.remove(prediction)
        for earlier in prediction.id.predictions.values():
            if earlier is prediction:
                break
            for champion, challenger in [(earlier, prediction), (prediction, earlier)]:
                if champion.model == self.champion:
                    self.duels[challenger.model].take_turn(champion, challenger)

    def release(self, early):
        self.settle(before=self.oldest().arrival + self.label_timeout)
        id = self.ids.pop(next(iter(self.ids)))
        waiting = id.waiting()
        if early and id.predicted and id.label is not None and not self.defaults:
            self.counters["forgotten"] += 1
        elif early:
            self.counters["evicted"] += 1
            self.counters["evicted_unsettled"] += id.young
        elif not id.predicted:
            self.counters["unmatched_labels"] += 1
            self.grow_old(id)
        elif not self.defaults:
            self.counters["expired"] += len(waiting)
        if self.defaults and id.label is None:
            id.label = self.default_label
            self.counters["defaulted"] += len(waiting)
        for prediction in waiting:
            if self.defaults:
                self.score(prediction)
            else:
                prediction.state = "expired"
        for prediction in [p for p in self.turns if p.id is id]:
            self.take_turn(prediction)

    def score(self, prediction):
        prediction.state = "scored"
        self.scored.append(prediction)

    def observe(self, event):
        """Counts an event, or returns the reason not to."""
        world, model = self.world, event.get("model", "default")
        ts = event.get("ts", world.now)
        if ts > world.now + 300:
            return "bad_ts"
        ts = min(ts, world.now)
        values = {name: event[name] for name in ("y_pred", "y_score") if name in event}
        if values:
            values["weight"] = event.get("weight", 1)
        name = str(event["id"]) if "id" in event else None
        id = self.ids.get(name)
        earlier = id.predictions.get(model) if id and values else None
        if earlier and earlier.values != values:
            return "id_conflict"
        if values and model not in self.models:
            if len(self.models) == self.max_models:
                return "too_many_models"
            self.models.append(model)

        if id is None:
            id = Id(world.uptime)
            if name is not None:
                world.make_room()
                self.ids[name] = id
        sent = event.get("ts")
        new_label = "y_true" in event and self.label(id, event["y_true"], sent)
        if values and not earlier:
            self.counters["predictions"] += 1
            segments = self.segments_of(event.get("tags", {}))
            id.predictions[model] = Prediction(id, model, ts, world.uptime, values, segments)
            self.made.append(id.predictions[model])
            self.turns += [id.predictions[model]] if name is not None else []
            id.predicted = True
        elif not new_label:
            self.counters["duplicates"] += 1
        if id.label is not None and (name is None or not self.defaults):
            self.counters["late_labels"] += any(map(self.is_overdue, id.waiting()))
            for prediction in id.waiting():
                self.score(prediction)
            for duel in self.duels.values():
                duel.relabel(id)
        return None

    def label(self, id, label, ts):
        """Whether it differs from the label that the id had."""
        differs = label != id.label
        times = [each for each in (ts, id.label_ts) if each is not None]
        if len(times) == 2 and ts < id.label_ts:
            self.counters["superseded"] += differs
        elif differs:
            self.counters["labels" if id.label is None else "corrected"] += 1
            id.label, id.label_ts = label, ts
        else:
            id.label_ts = max(times, default=None)
        return differs

    def segments_of(self, tags):
        segments = {}
        for tag, named in self.named.items():
            if tags.get(tag) not in (None, ""):
                value = str(tags[tag])
                if len(named) < self.max_segments and value != "__other__":
                    named.add(value)
                segments[tag] = value if value in named else "__other__"
        return segments

    def snapshots(self):
        return [self.snapshot(model) for model in self.models]

    def snapshot(self, model):
        made = [p for p in self.made if p.model == model]
        scored = [p for p in self.scored if p.model == model]

        def windows(tag=None, value=None):
            parts = [[p for p in ps if p.segments.get(tag) == value] for ps in (made, scored)]
            return {name: self.window(name, *parts, tag is not None) for name in self.windows}

        comparison = None
        if self.champion not in (None, model):
            comparison = {"champion": self.champion, **self.duels[model].read(self.metrics_of)}
        values = {tag: {p.segments.get(tag) for p in made} - {None} for tag in self.named}
        return {
            "version": 1,
            "stream": self.name,
            "model": model,
            "task": self.task,
            "time": self.world.now,
            "windows": windows(),
            "segments": {tag: {v: windows(tag, v) for v in values[tag]} for tag in values},
            "counters": {**self.counters, "pending": len(self.waiting())},
            "comparison": comparison,
            "findings": self.findings(comparison),
            "alerts": [],
        }

    def findings(self, comparison):
        """No trial runs for the hour after which these would look back less far."""
        new = {name: self.counters[name] - self.counters_at_start[name] for name in COUNTERS}
        holds = {
            "late_labels": 100 * new["late_labels"] > new["labels"],
            "unmatched_labels": 100 * new["orphan_labels"] > new["labels"],
            "ids_dropped": new["evicted_unsettled"],
            "unknown_model": self.champion not in (None, *self.models),
            "comparison_lacks_labels": comparison and 99 * comparison["waiting"] > comparison["n"],
            "nothing_compared": comparison and not (comparison["waiting"] or comparison["n"]),
        }
        return [{"code": code} for code in holds if holds[code]]

    def window(self, name, made, scored, in_segment):
        if name.isdigit():
            return self.read(scored[-int(name) :], in_segment)
        entry = {}
        if period := self.period(name):
            now, settles = self.world.now, self.settles(name)
            stop = self.settled_end[period] if settles else step_of(now, period) + 1
            entry["start"] = (stop - 60) * period / 60
            entry["end"] = stop * period / 60 if settles else now
            made = [p for p in made if stop - 60 <= step_of(p.ts, period) < stop]
        for state in ("pending", "expired"):
            entry[state] = sum(p.state == state for p in made)
        rows = [p for p in made if p.state == "scored"]
        entry |= self.read(rows, in_segment, SEGMENT_BINS if in_segment else 0)
        if 99 * entry["pending"] > entry["n"] and not self.defaults:
            entry["findings"].append({"code": "waiting_for_labels"})
        return entry

    def accumulate(self, rows, bins=0):
        fresh = ACCUMULATORS[self.task](**self.task_settings)._spawn(bins)
        for label, values in rows:
            fresh.update(label, **values)
        return fresh

    def metrics_of(self, rows):
        return defined(self.accumulate(rows).summary())

    def read(self, predictions, in_segment, bins=0):
        fresh = self.accumulate([(p.id.label, p.values) for p in predictions], bins)
        entry = without_texts(to_builtins(report(fresh, detailed=not in_segment)))
        entry |= {"n": len(predictions), "metrics": defined(fresh.summary())}
        if self.task != "regression" and not in_segment:
            counts = fresh.confusion_matrix.tolist()
            entry["confusion"] = {"classes": fresh.classes, "counts": counts}
        return entry
