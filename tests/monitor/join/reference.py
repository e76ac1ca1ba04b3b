"""The rules of the label join, as plainly as they can be put.

Every prediction is kept for ever, and a window is worked out afresh from that list each time it is
read. Only the metrics come from the package: those of a new accumulator given the window's rows.
"""

import math
from dataclasses import dataclass, field

from streameval.monitor import parse_duration
from tests.rows import ACCUMULATORS

COUNTERS = (
    *("predictions", "labels", "pending", "duplicates", "corrected", "late_labels"),
    *("expired", "unmatched_labels", "forgotten", "evicted", "defaulted"),
)
SEGMENT_BINS = 384


@dataclass
class Id:
    arrival: float
    label: object = None
    label_ts: float = -math.inf
    predictions: dict = field(default_factory=dict)

    def waiting(self):
        return [p for p in self.predictions.values() if p.state == "pending"]


@dataclass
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
        self.task_settings = settings
        self.ids = {}  # oldest first
        self.made, self.scored, self.models = [], [], []
        self.named = {tag: set() for tag in segments}
        self.counters = dict.fromkeys(COUNTERS, 0)
        self.settled_end = {self.period(w): -math.inf for w in windows if self.settles(w)}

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
        oldest = min([p.ts for p in self.waiting() if not self.is_overdue(p)], default=now)
        just_restarted = now - self.world.resumed < self.settle_after
        for period, end in self.settled_end.items():
            limit = -math.inf if just_restarted else now - period - 2 * self.settle_after
            self.settled_end[period] = max(end, step_of(max(oldest, limit), period))

    def release(self, early):
        id = self.ids.pop(next(iter(self.ids)))
        waiting = id.waiting()
        if early:
            self.counters["forgotten" if id.predictions and not waiting else "evicted"] += 1
        elif not id.predictions:
            self.counters["unmatched_labels"] += 1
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
        new_label = "y_true" in event and self.label(id, event["y_true"], ts)
        if values and not earlier:
            self.counters["predictions"] += 1
            segments = self.segments_of(event.get("tags", {}))
            id.predictions[model] = Prediction(id, model, ts, world.uptime, values, segments)
            self.made.append(id.predictions[model])
        elif not new_label:
            self.counters["duplicates"] += 1
        if id.label is not None and (name is None or not self.defaults):
            self.counters["late_labels"] += any(map(self.is_overdue, id.waiting()))
            for prediction in id.waiting():
                self.score(prediction)
        return None

    def label(self, id, label, ts):
        """Whether it differs from the label that the id had."""
        differs = label != id.label
        if differs:
            self.counters["labels" if id.label is None else "corrected"] += 1
        if ts >= id.label_ts:
            id.label, id.label_ts = label, ts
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
        }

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
        return entry | self.read(rows, in_segment, SEGMENT_BINS if in_segment else 0)

    def read(self, predictions, in_segment, bins=0):
        fresh = ACCUMULATORS[self.task](**self.task_settings)._spawn(bins)
        for prediction in predictions:
            fresh.update(prediction.id.label, **prediction.values)
        metrics = {name: x if math.isfinite(x) else None for name, x in fresh.summary().items()}
        entry = {"n": len(predictions), "metrics": metrics}
        if self.task != "regression" and not in_segment:
            counts = fresh.confusion_matrix.tolist()
            entry["confusion"] = {"classes": fresh.classes, "counts": counts}
        return entry
