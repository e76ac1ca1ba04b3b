"""The rules of the label join, as plainly as they can be put.

Every prediction is kept for ever, and a window is worked out afresh from that list each time it is
read. Only the metrics come from the package: those of a new accumulator given the window's rows,
with its intervals, curves and findings. Of a finding, only the code is given.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from msgspec import to_builtins

from streameval.monitor import parse_duration
from streameval.monitor.reports import report
from tests.monitor.join.pairs import Duel
from tests.monitor.join.room import Room, chance
from tests.rows import ACCUMULATORS

COUNTERS = (
    *("predictions", "labels", "pending", "duplicates", "corrected", "late_labels"),
    *("expired", "unmatched_labels", "forgotten", "evicted", "defaulted"),
    *("orphan_labels", "evicted_unsettled", "superseded", "retracted", "backfilled"),
    "ignored",
)
SEGMENT_BINS = 256


@dataclass(eq=False)
class Id:
    name: str | None
    label: object = None
    label_ts: float | None = None
    predictions: dict = field(default_factory=dict)
    predicted: bool = False  # if only by a model that has since been forgotten
    others: list = field(default_factory=list)  # the number and time of its other arrivals
    overdue: bool = False

    def first(self):
        return min([*self.others, *((p.number, p.arrival) for p in self.predictions.values())])

    def waiting(self):
        return [p for p in self.predictions.values() if p.state == "pending"]


@dataclass(eq=False)
class Prediction:
    id: Id
    model: str
    ts: float
    number: int
    arrival: float
    sent: dict
    segments: dict
    backfilled: bool
    state: str = "pending"  # then "scored" or "expired"
    level: int = 0
    overdue: bool = False

    @property
    def values(self):
        return self.sent | {"weight": self.sent["weight"] / chance(self.level)}


@dataclass
class Scoring:
    """A prediction's place in the count windows, which is empty once its label is withdrawn."""

    prediction: Prediction
    withdrawn: bool = False


def step_of(ts, period):
    return math.floor(ts * 60 / period)


def last_rows(scored, size):
    """A backfilled prediction is left out if it would displace a newer one."""
    kept, newest = [], -math.inf
    for each in scored:
        p = each.prediction
        newest = newest if p.backfilled else max(newest, p.ts)
        oldest = kept[-size].prediction.ts if len(kept) >= size else -math.inf
        kept += [each] * (not p.backfilled or p.ts >= max(newest, oldest))
    return [each.prediction for each in kept[-size:] if not each.withdrawn]


def defined(metrics):
    return {name: x if math.isfinite(x) else None for name, x in metrics.items()}


OUTLOOK = "drift", "distribution", "estimate"
OUTLOOK_FINDINGS = "drift_unknown", "estimate_withheld", "predictions_drifted"


def without_texts(entry):
    """A snapshot, or any part of one, with only the code of each finding, and no delays,
    verdict or outlook."""
    for key in ("label_delay", "interval", "verdict", "reason", "left_out", *OUTLOOK):
        entry.pop(key, None)
    if "metrics" in entry:
        entry.pop("predictions", None)
    if "findings" in entry:
        codes = (finding["code"] for finding in entry["findings"])
        entry["findings"] = [{"code": code} for code in codes if code not in OUTLOOK_FINDINGS]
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
        self.downtime = self.paused = 0
        self.room = Room(max_ids, list(self.streams.values()))
        self.numbers = count()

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
            self.paused = now - self.now + self.paused * (self.now - self.resumed < 3600)
            self.downtime += now - self.now
            self.resumed = now
        self.advance(now)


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
        self.last = {"last_prediction": None, "last_label": None}
        self.counters_at_start = dict(self.counters)
        self.lateness, self.newest = 0, -math.inf
        self.settled_end = {self.period(w): -math.inf for w in windows if self.settles(w)}

    def crown(self, champion):
        self.champion = champion
        self.duels = defaultdict(lambda: Duel(self.task, self.task_settings))

    def forget(self, model):
        self.models.remove(model)
        for predictions in (self.made, self.turns):
            predictions[:] = [p for p in predictions if p.model != model]
        self.scored = [each for each in self.scored if each.prediction.model != model]
        for id in self.ids.values():
            if p := id.predictions.pop(model, None):
                id.others.append((p.number, p.arrival))
        self.duels.pop(model, None)
        if model == self.champion:
            self.crown(model)

    def period(self, window):
        if window != "all" and not window.isdigit():
            return parse_duration(window.removesuffix(":settled"))

    def settles(self, window):
        return self.period(window) and (self.defaults or window.endswith(":settled"))

    def oldest(self):
        return min(self.ids.values(), key=Id.first)

    def waiting(self):
        return [p for id in self.ids.values() for p in id.waiting()]

    def advance(self):
        now = self.world.now
        while self.ids and self.world.uptime - self.oldest().first()[1] >= self.label_timeout:
            self.time_out(self.oldest())
        self.settle()
        just_restarted = now - self.world.resumed < self.settle_after
        holding = [p.ts for p in self.waiting() if not p.overdue]
        for period, end in self.settled_end.items():
            limit = now - period - (2 * self.settle_after + 2 * self.lateness)
            end = end if just_restarted else max(end, step_of(limit, period))
            oldest = min([ts for ts in holding if step_of(ts, period) >= end - 60], default=now)
            last = step_of(oldest, period)
            if self.lateness:
                last = min(last, step_of(max(now - 2 * self.lateness, self.newest), period) + 1)
            self.settled_end[period] = max(end, last)

    def settle(self, before=math.inf):
        def is_overdue(arrival):
            due = arrival + self.settle_after
            return self.world.uptime >= due < before

        for id in self.ids.values():
            if not id.overdue and is_overdue(id.first()[1]):
                self.counters["orphan_labels"] += not id.predicted
                id.overdue = True
            for prediction in id.predictions.values():
                prediction.overdue |= is_overdue(prediction.arrival)
        while self.turns and (self.turns[0].overdue or self.turns[0].state != "pending"):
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

    def time_out(self, id):
        self.settle(before=id.first()[1] + self.label_timeout)
        if not id.predicted:
            self.counters["unmatched_labels"] += 1
            self.counters["orphan_labels"] += not id.overdue
        if id.label is None:
            self.counters["defaulted" if self.defaults else "expired"] += len(id.waiting())
            id.label = self.default_label
        for prediction in id.waiting():
            if self.defaults:
                self.score(prediction)
            else:
                prediction.state = "expired"
        self.remove(id)

    def remove(self, id):
        del self.ids[id.name]
        for prediction in [p for p in self.turns if p.id is id]:
            self.take_turn(prediction)

    def give_up(self, prediction):
        prediction.state = "expired"
        del prediction.id.predictions[prediction.model]
        self.turns = [p for p in self.turns if p is not prediction]

    def score(self, prediction):
        prediction.state = "scored"
        self.scored.append(Scoring(prediction))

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
        if earlier and earlier.sent != values:
            return "id_conflict"
        if values and model not in self.models:
            if len(self.models) == self.max_models:
                return "too_many_models"
            self.models.append(model)

        labels, is_new = "y_true" in event or event.get("retract"), bool(values and not earlier)
        held_up = world.paused * (world.now - world.resumed < 3600)
        backfilled = is_new and world.now - ts > 3600 + held_up
        self.counters["predictions"] += is_new
        self.counters["backfilled"] += backfilled
        if is_new and ts > self.newest:
            eased = self.lateness - (ts - self.newest) / 8
            self.lateness, self.newest = max(eased, (world.now - ts) * backfilled), ts
        self.last |= {"last_label": world.now} if labels else {}
        self.last |= {"last_prediction": world.now} if is_new else {}
        segments = self.segments_of(event.get("tags", {})) if is_new else {}
        if first := id is None:
            id = Id(name)
            if name is not None:
                world.room.make()
                self.ids[name] = id
        changed = labels and self.label(id, event.get("y_true"), event.get("ts"))
        self.counters["late_labels"] += self.score_waiting(id)
        arrival = next(world.numbers), world.uptime
        if is_new:
            id.predictions[model] = Prediction(
                id, model, ts, *arrival, values, segments, backfilled
            )
            self.made.append(id.predictions[model])
            self.turns += [id.predictions[model]] if name is not None else []
            id.predicted = True
            self.score_waiting(id)
        elif first:
            id.others.append(arrival)
        else:
            self.counters["duplicates"] += not changed
        for duel in self.duels.values():
            duel.relabel(id)
        return None

    def score_waiting(self, id):
        """Whether any of them was overdue."""
        waiting = id.waiting() * (id.label is not None and (id.name is None or not self.defaults))
        for prediction in waiting:
            self.score(prediction)
        return any(prediction.overdue for prediction in waiting)

    def label(self, id, label, ts):
        """Whether it differs from the label that the id had. None takes that back."""
        differs = label != id.label
        times = [each for each in (ts, id.label_ts) if each is not None]
        if len(times) == 2 and ts < id.label_ts:
            self.counters["superseded"] += differs
        elif differs:
            kind = "labels" if id.label is None else "retracted" if label is None else "corrected"
            self.counters[kind] += 1
            id.label, id.label_ts = label, ts
        else:
            id.label_ts = max(times, default=None)
        for each in self.scored if id.label is None else ():
            if each.prediction.id is id:
                each.prediction.state, each.withdrawn = "pending", True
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
        scored = [each for each in self.scored if each.prediction.model == model]

        def windows(tag=None, value=None):
            parts = (
                [p for p in made if p.segments.get(tag) == value],
                [each for each in scored if each.prediction.segments.get(tag) == value],
            )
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
            "timezone": "UTC",
            "threshold": self.task_settings.get("threshold", 0.5)
            if self.task == "binary"
            else None,
            "settle_after": self.settle_after,
            **self.last,
            "comparison": comparison,
            "findings": self.findings(comparison, made),
            "alerts": [],
        }

    def findings(self, comparison, made):
        """No trial runs for the hour after which these would look back less far."""
        new = {name: self.counters[name] - self.counters_at_start[name] for name in COUNTERS}
        holds = {
            "late_labels": 100 * new["late_labels"] > new["labels"],
            "ids_dropped": new["evicted_unsettled"],
            "unmatched_labels": 100 * new["orphan_labels"] > new["labels"]
            and not new["evicted_unsettled"],
            "backfilled": 2 * new["backfilled"] > new["predictions"],
            **{
                f"segments_pooled {tag}": 10 * sum(p.segments.get(tag) == "__other__" for p in made)
                > len(made)
                for tag in self.named
            },
            "unknown_model": self.champion not in (None, *self.models),
            "comparison_lacks_labels": comparison and 99 * comparison["waiting"] > comparison["n"],
            "nothing_compared": comparison and not (comparison["waiting"] or comparison["n"]),
        }
        return [{"code": code.split()[0]} for code in holds if holds[code]]

    def window(self, name, made, scored, in_segment):
        if name.isdigit():
            return self.read(last_rows(scored, int(name)), in_segment)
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

    def hours(self):
        """As `periods` gives them."""
        hours = []
        for start in sorted({p.ts // 3600 * 3600 for p in self.made}):
            within = [p for p in self.made if start <= p.ts < start + 3600]
            awaited = any(p.state == "pending" and not p.overdue for p in within)
            for model in self.models:
                if own := [p for p in within if p.model == model]:
                    read = self.read([p for p in own if p.state == "scored"], True, 1024)
                    pending = sum(p.state == "pending" for p in own)
                    hours.append(
                        {"model": model, "segment": None, "start": start, "end": start + 3600}
                        | {name: read[name] for name in ("n", "metrics", "intervals")}
                        | {"pending": pending}
                        | {"settled": start + 3600 <= self.world.now and not (awaited and pending)}
                    )
        return hours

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
