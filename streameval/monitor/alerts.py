"""The state of each alert, moved on by each review.

An alert fires once a metric's whole interval has been past its limit for a while, and resolves
once the metric itself has been back for as long. Between the two lies half an interval, which
is what keeps it from flapping.

When labels come in a batch, a settled window leaps ahead. Each period that it passed is then judged
in turn, and counts as that much time. Predictions whose `ts` is in a span that had already settled
keep it from being judged until their labels are in.
"""

from collections import deque
from functools import partial
from typing import Annotated, NamedTuple

import msgspec

from streameval._kernels.windows.grids import LONG_AGO, STEPS
from streameval._kernels.windows.timeline import StepTimeline
from streameval.monitor.gaps import Gaps
from streameval.monitor.reading import spread_of, with_outlook
from streameval.monitor.reasons import Seen, explain, explain_silence
from streameval.monitor.rules import Evidence, Rule
from streameval.monitor.settings import Settings
from streameval.monitor.snapshot import Alert, State
from streameval.monitor.state.format import decode
from streameval.monitor.stream import Stream
from streameval.monitor.windows import Owner, predictions_in, total_of

_MOST_CHANGES = 100_000
_Time = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


class _Key(msgspec.Struct, array_like=True, frozen=True):
    """A rule's limits and patience are no part of it, so tuning them wakes nobody again."""

    name: str
    subject: str
    model: str
    segment: str | None


class _Alert(msgspec.Struct, array_like=True):
    """One rule's state for one model, or for one of its segments."""

    since: _Time
    state: State = "no_data"
    fired: bool = False  # and has not been ok since
    count: int = 0  # of the events that a rule of silence awaits
    counted: _Time | None = None  # when that last rose, by the clock of waiting
    judged: int = LONG_AGO  # the step at which its settled window ended, when last judged
    new: bool = False  # it has never left its first state
    days: list[float] = []  # the starts of those that it saw with many of their labels missing


class _Turning(NamedTuple):
    goal: State
    clock: float
    end: float
    """With ``clock``, when the goal was first called for, in the window's own time."""


class Alerts:
    def __init__(self, settings: Settings, stream: Stream) -> None:
        self._rules: tuple[Rule, ...] = ()
        self._stream, self._windows, self._join = stream, stream.windows, stream.join
        self._gaps = Gaps(stream)
        self._alerts: dict[_Key, _Alert] = {}
        # This is not stored: a restart has not seen the metric stay where it was.
        self._turning: dict[_Key, _Turning] = {}
        self._judged: dict[tuple[str, StepTimeline], int] = {}
        self._reopened: set[tuple[str, StepTimeline]] = set()
        self.changes: deque[Alert] = deque(maxlen=_MOST_CHANGES)
        # Those of the changes that no review made. Nothing would make them again after a restart.
        self._ended: deque[Alert] = deque(maxlen=_MOST_CHANGES)
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """An alert carries on where a rule still watches the same thing, for a model that is not
        retired. Any other ends, with a last change to ``ok`` if it was firing."""
        before = {rule.name: rule for rule in self._rules}
        self._rules, retired = settings.alerts, self._windows.retired
        self._specs = {spec.name: spec for spec in settings.window_specs()}
        for key in [key for key in self._alerts if not self._is_watched(key)]:
            self._turning.pop(key, None)
            if self._alerts.pop(key).state == "firing":
                why = (
                    "The model was retired" if key.model in retired else "No rule watches this now"
                )
                ended = {"state": "ok", "value": None, "reason": f"{why}, so the alert has ended."}
                last = msgspec.structs.replace(
                    self._report(before[key.name], key, None), was="firing", **ended
                )
                self._ended.append(last)
                self.changes.append(last)
        self._judged = {of: end for of, end in self._judged.items() if of[0] not in retired}
        self._reopened = {of for of in self._reopened if of[0] not in retired}

    def take_changes(self) -> list[Alert]:
        changes = list(self.changes)
        self.changes.clear()
        self._ended.clear()
        return changes

    def review(self, model: str) -> None:
        """Moves a model's alerts on."""
        for rule in self._rules_of(model):
            if rule.silent:
                self._hear(rule, model)
                continue
            if line := self._settling(rule):
                self._catch_up(rule, model, line)
            if not (line and self._is_reopened(rule, model)):
                for key, seen in self._watched(rule, model):
                    self._judge(rule, key, seen, line.settled_end if line else None)
        for line, rule in {line: x for x in self._rules if (line := self._settling(x))}.items():
            self._judged[model, line] = line.settled_end
            self._reopened.discard((model, line))
            if self._is_reopened(rule, model):
                self._reopened.add((model, line))
            line.judged = min(
                self._judged.get((x, line), line.judged) for x in self._windows.active
            )

    def read(self, model: str) -> list[Alert]:
        return [
            self._report(rule, key, seen)
            for rule in self._rules_of(model)
            for key, seen in (
                [(_key(rule, model), None)] if rule.silent else self._watched(rule, model)
            )
        ]

    def _rules_of(self, model: str) -> list[Rule]:
        return [rule for rule in self._rules if rule.model in (None, model)]

    def _settling(self, rule: Rule) -> StepTimeline | None:
        spec = self._specs.get(str(rule.window))
        return (
            self._windows.steps_of(spec)
            if spec and spec.kind == "settled" and rule.needs_labels
            else None
        )

    def _is_reopened(self, rule: Rule, model: str) -> bool:
        spec = self._specs[str(rule.window)]
        return self._windows.is_reopened(self._windows.models[model], spec)

    def _catch_up(self, rule: Rule, model: str, line: StepTimeline) -> None:
        """Judges the periods that a window has leapt over since the model's last review."""
        end = max(self._judged.get((model, line), line.judged), line.first)
        if (model, line) in self._reopened and line.first + STEPS <= end < line.settled_end:
            for key, seen in self._watched(rule, model, line.whole(end)):
                self._alert(key).judged = LONG_AGO
                self._judge(rule, key, seen, end)
        while (end := line.whole(end + STEPS)) < line.settled_end:
            for key, seen in self._watched(rule, model, end):
                # After a crash, the spans before an alert's last change come round again.
                done = key in self._alerts and end <= self._alerts[key].judged <= line.settled_end
                if (seen.window.n or seen.window.pending) and not done:
                    self._judge(rule, key, seen, end)

    def _watched(self, rule: Rule, model: str, end: int | None = None) -> list[tuple[_Key, Seen]]:
        windows, spec, now = self._windows, self._specs[str(rule.window)], self._join.now
        found = []
        for segment, owner, each in windows.segments(windows.models[model], rule.segment):
            window = windows.read(owner, each, spec, now, detailed=False, end=end)
            if not rule.needs_labels:
                window = with_outlook(self._stream, owner, each, spec, window, end)
            found.append((segment, each, window))
        count, watched = max(sum(rule.rows_in(x) >= rule.min_rows for *_, x in found), 1), []
        for segment, each, window in found:
            is_settled = spec.kind == "settled" and rule.needs_labels
            gap = self._gaps.of(each, window) if is_settled else None
            reading = rule.read(window, count, partial(spread_of, self._stream, each, spec, end))
            if gap == "biased":
                reading = reading._replace(evidence="no_data")
            watched.append(
                (_key(rule, model, segment), Seen(spec, each, window, reading, count, gap))
            )
        return watched

    def _judge_again(self, rule: Rule, key: _Key, seen: Seen) -> None:
        """A day whose missing labels have come at last can still fire."""
        alert = self._alert(key)
        if seen.gap and (day := self._gaps.day_of(seen.window)) not in alert.days:
            alert.days.append(day)
        for day, window in self._gaps.filled(key, seen.windows, alert.days):
            alert.days.remove(day)
            if window and (reading := rule.read(window, seen.segments)).evidence == "bad":
                whole = seen._replace(window=window, reading=reading, gap=None)
                self._enter("firing", rule, key, whole)

    def _alert(self, key: _Key) -> _Alert:
        if key not in self._alerts:
            self._alerts[key] = _Alert(self._join.now, new=True)
        return self._alerts[key]

    def _judge(self, rule: Rule, key: _Key, seen: Seen, end: int | None) -> None:
        """``end`` is the step at which a settled window ends."""
        self._judge_again(rule, key, seen)
        alert = self._alert(key)
        step = self._specs[str(rule.window)].size / STEPS
        leap = 0
        if end is not None:
            leap, alert.judged = (STEPS - 1) * (end - alert.judged >= STEPS), end
        goal, clock, now = _goal(alert, seen.reading.evidence), self._join.waited, (end or 0) * step
        fresh = _Turning(goal, clock, now - leap * step)
        turning = self._turning.pop(key, fresh)
        between_batches = end is not None and turning.goal == "firing" != alert.state
        if seen.reading.evidence == "no_data" and (turning.goal == "ok" or between_batches):
            # What holds whenever the metric can be read has lasted.
            self._turning[key] = turning
            return
        if goal != turning.goal:
            turning = fresh
        first_sight = goal == "ok" and alert.state != "firing"
        lasted = max(clock - turning.clock, now - turning.end)
        if goal == alert.state or first_sight or lasted >= rule.patience:
            self._enter(goal, rule, key, seen)
        else:
            self._turning[key] = turning

    def _hear(self, rule: Rule, model: str) -> None:
        """Only an event ends a silence."""
        key, windows, clock = _key(rule, model), self._windows, self._join.waited
        alert = self._alert(key)
        count = self._join.counters["labels"]
        if rule.silent == "predictions":
            count = predictions_in(total_of(windows.add_set(*Owner(windows.models[model]))))
        if alert.counted is None or count != alert.count:
            alert.count, alert.counted = count, clock
            self._enter("ok", rule, key, None)
        elif _silence(alert, clock) >= rule.patience:
            self._enter("firing", rule, key, None)

    def _enter(self, state: State, rule: Rule, key: _Key, seen: Seen | None) -> None:
        alert = self._alerts[key]
        if state != alert.state:
            was, alert.state, alert.since = alert.state, state, self._join.now
            is_news, alert.new = state != "ok" or not alert.new, False
            alert.fired = state == "firing"
            if is_news:
                self.changes.append(msgspec.structs.replace(self._report(rule, key, seen), was=was))

    def _report(self, rule: Rule, key: _Key, seen: Seen | None) -> Alert:
        join = self._join
        alert = self._alerts.get(key) or _Alert(join.now)
        if seen:
            (evidence, value, interval, _), window = seen.reading, seen.window
            start, end = (None if x is msgspec.UNSET else x for x in (window.start, window.end))
            reason = explain(rule, seen, alert.state, join.now - alert.since)
        else:
            evidence, interval, start, end = "good", None, None, None
            value = _silence(alert, join.waited)
            reason = explain_silence(rule, value)
        return Alert(
            name=rule.name,
            stream=join.stream,
            model=key.model,
            segment=None if key.segment is None else {str(rule.segment): key.segment},
            state=alert.state,
            stale=alert.state == "firing" and evidence == "no_data",
            reason=reason,
            turning=self._turning[key].goal if key in self._turning else None,
            value=value,
            interval=interval,
            start=start,
            end=end,
            time=join.now,
            since=alert.since,
            rule=msgspec.to_builtins(rule),
        )

    def dump(self) -> bytes:
        watched = [x for x in self._alerts.items() if self._is_watched(x[0])]
        return msgspec.msgpack.encode([*watched, *self._ended])

    def load(self, data: bytes) -> None:
        """Takes up the stored alerts, where a rule still watches the same thing."""
        stored = decode(data, list[tuple[_Key, _Alert] | Alert])
        self._alerts = dict(x for x in stored if isinstance(x, tuple) and self._is_watched(x[0]))
        self.take_changes()
        self._ended.extend(x for x in stored if isinstance(x, Alert))
        self.changes.extend(self._ended)
        for alert in self._alerts.values():
            alert.state = "firing" if alert.fired else alert.state

    def _is_watched(self, key: _Key) -> bool:
        windows = self._windows
        is_active = key.model in windows.models and key.model not in windows.retired
        return is_active and any(
            (key.name, key.subject) == (rule.name, rule.subject)
            and (
                not rule.segment or key.segment in windows.values[windows.tags.index(rule.segment)]
            )
            for rule in self._rules_of(key.model)
        )


def _key(rule: Rule, model: str, segment: str | None = None) -> _Key:
    return _Key(rule.name, rule.subject, model, segment)


def _goal(alert: _Alert, evidence: Evidence) -> State:
    """Only a good value resolves an alert: neither doubt nor a lack of data does."""
    if evidence == "bad" or (alert.state == "firing" and evidence != "good"):
        return "firing"
    return "no_data" if evidence in ("scarce", "no_data") else "ok"


def _silence(alert: _Alert, clock: float) -> float:
    return 0.0 if alert.counted is None else max(clock - alert.counted, 0.0)
