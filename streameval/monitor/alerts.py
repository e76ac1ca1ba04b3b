"""The state of each alert, moved on by each review.

An alert fires once a metric's whole interval has been past its limit for a while, and resolves
once the metric itself has been back for as long. Between the two lies half an interval, which
is what keeps it from flapping.

When labels come in a batch, a settled window leaps ahead. Each period that it passed is then judged
in turn, and counts as that much time. Predictions whose `ts` is in a span that had already settled
keep it from being judged until their labels are in.
"""

from collections import deque
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from streameval._kernels.windows.grids import LONG_AGO, STEPS
from streameval._kernels.windows.timeline import StepTimeline
from streameval.monitor.rules import Evidence, Rule
from streameval.monitor.settings import Settings
from streameval.monitor.snapshot import Alert, State, Window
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
    unresolved: bool = False  # it has fired, and not been ok since
    count: int = 0  # of the events that a rule of silence awaits
    counted: _Time | None = None  # when that last rose, by the clock of waiting
    judged: int = LONG_AGO  # the step at which its settled window ended, when last judged


class _Turning(NamedTuple):
    goal: State
    clock: float
    end: float
    """With ``clock``, when the goal was first called for, in the window's own time."""


class Alerts:
    def __init__(self, settings: Settings, stream: Stream) -> None:
        self._rules = settings.alerts
        self._specs = {spec.name: spec for spec in settings.window_specs()}
        self._windows, self._join = stream.windows, stream.join
        self._alerts: dict[_Key, _Alert] = {}
        # This is not stored: a restart has not seen the metric stay where it was.
        self._turning: dict[_Key, _Turning] = {}
        self._judged: dict[tuple[str, StepTimeline], int] = {}
        self._reopened: set[tuple[str, StepTimeline]] = set()
        self.changes: deque[Alert] = deque(maxlen=_MOST_CHANGES)

    def review(self, model: str) -> None:
        """Moves a model's alerts on."""
        for rule in self._rules_of(model):
            if rule.silent:
                self._hear(rule, model)
                continue
            if line := self._settling(rule):
                self._catch_up(rule, model, line)
            if not (line and self._is_reopened(rule, model)):
                for key, window in self._watched(rule, model):
                    self._judge(rule, key, window, line.settled_end if line else None)
        for line, rule in {line: x for x in self._rules if (line := self._settling(x))}.items():
            self._judged[model, line] = line.settled_end
            self._reopened.discard((model, line))
            if self._is_reopened(rule, model):
                self._reopened.add((model, line))
            line.judged = min(
                self._judged.get((x, line), line.judged) for x in self._windows.models
            )

    def read(self, model: str) -> list[Alert]:
        return [
            self._report(rule, key, window)
            for rule in self._rules_of(model)
            for key, window in (
                [(_key(rule, model), None)] if rule.silent else self._watched(rule, model)
            )
        ]

    def _rules_of(self, model: str) -> list[Rule]:
        return [rule for rule in self._rules if rule.model in (None, model)]

    def _settling(self, rule: Rule) -> StepTimeline | None:
        spec = self._specs.get(str(rule.window))
        return self._windows.steps_of(spec) if spec and spec.kind == "settled" else None

    def _is_reopened(self, rule: Rule, model: str) -> bool:
        spec = self._specs[str(rule.window)]
        return self._windows.is_reopened(self._windows.models[model], spec)

    def _catch_up(self, rule: Rule, model: str, line: StepTimeline) -> None:
        """Judges the periods that a window has leapt over since the model's last review."""
        end = max(self._judged.get((model, line), line.judged), line.first)
        if (model, line) in self._reopened and line.first + STEPS <= end < line.settled_end:
            for key, window in self._watched(rule, model, line.whole(end)):
                self._alerts.setdefault(key, _Alert(self._join.now)).judged = LONG_AGO
                self._judge(rule, key, window, end)
        while (end := line.whole(end + STEPS)) < line.settled_end:
            for key, window in self._watched(rule, model, end):
                # After a crash, the spans before an alert's last change come round again.
                done = key in self._alerts and end <= self._alerts[key].judged <= line.settled_end
                if (window.n or window.pending) and not done:
                    self._judge(rule, key, window, end)

    def _watched(
        self, rule: Rule, model: str, end: int | None = None
    ) -> Iterator[tuple[_Key, Window]]:
        windows, spec = self._windows, self._specs[str(rule.window)]
        for segment, owner, each in windows.segments(windows.models[model], rule.segment):
            window = windows.read(owner, each, spec, self._join.now, detailed=False, end=end)
            yield _key(rule, model, segment), window

    def _judge(self, rule: Rule, key: _Key, window: Window, end: int | None) -> None:
        """``end`` is the step at which a settled window ends."""
        alert = self._alerts.setdefault(key, _Alert(self._join.now))
        step = self._specs[str(rule.window)].size / STEPS
        leap = 0
        if end is not None:
            leap, alert.judged = (STEPS - 1) * (end - alert.judged >= STEPS), end
        goal, clock, now = _goal(alert, rule.judge(window)), self._join.waited, (end or 0) * step
        fresh = _Turning(goal, clock, now - leap * step)
        turning = self._turning.pop(key, fresh)
        # A metric that is good whenever it can be read does not keep an alert firing.
        if goal != turning.goal:
            turning = turning._replace(goal=goal) if alert.state == "firing" else fresh
        first_sight = goal == "ok" and not alert.unresolved
        lasted = max(clock - turning.clock, now - turning.end)
        if goal == alert.state or first_sight or lasted >= rule.patience:
            self._enter(goal, rule, key, window)
        else:
            self._turning[key] = turning

    def _hear(self, rule: Rule, model: str) -> None:
        """Only an event ends a silence."""
        key, windows, clock = _key(rule, model), self._windows, self._join.waited
        alert = self._alerts.setdefault(key, _Alert(self._join.now))
        count = self._join.counters["labels"]
        if rule.silent == "predictions":
            count = predictions_in(total_of(windows.add_set(*Owner(windows.models[model]))))
        if alert.counted is None or count != alert.count:
            alert.count, alert.counted = count, clock
            self._enter("ok", rule, key, None)
        elif _silence(alert, clock) >= rule.patience:
            self._enter("firing", rule, key, None)

    def _enter(self, state: State, rule: Rule, key: _Key, window: Window | None) -> None:
        alert = self._alerts[key]
        if state != alert.state:
            alert.state, alert.since = state, self._join.now
            alert.unresolved = alert.unresolved if state == "no_data" else state == "firing"
            self.changes.append(self._report(rule, key, window))

    def _report(self, rule: Rule, key: _Key, window: Window | None) -> Alert:
        join = self._join
        alert = self._alerts.get(key) or _Alert(join.now)
        value, interval = rule.reading(window) if window else (_silence(alert, join.waited), None)
        start, end = (window.start, window.end) if window else (None, None)
        return Alert(
            name=rule.name,
            stream=join.stream,
            model=key.model,
            segment=None if key.segment is None else {str(rule.segment): key.segment},
            state=alert.state,
            turning=self._turning[key].goal if key in self._turning else None,
            value=value,
            interval=interval,
            start=None if start is msgspec.UNSET else start,
            end=None if end is msgspec.UNSET else end,
            time=join.now,
            since=alert.since,
            rule=msgspec.to_builtins(rule),
        )

    def dump(self) -> bytes:
        return msgspec.msgpack.encode([x for x in self._alerts.items() if self._is_watched(x[0])])

    def load(self, data: bytes) -> None:
        """Takes up the stored alerts, where a rule still watches the same thing."""
        stored = decode(data, list[tuple[_Key, _Alert]])
        self._alerts = {key: alert for key, alert in stored if self._is_watched(key)}

    def _is_watched(self, key: _Key) -> bool:
        windows = self._windows
        return key.model in windows.models and any(
            (key.name, key.subject) == (rule.name, rule.subject)
            and (
                not rule.segment or key.segment in windows.values[windows.tags.index(rule.segment)]
            )
            for rule in self._rules
        )


def _key(rule: Rule, model: str, segment: str | None = None) -> _Key:
    return _Key(rule.name, rule.subject, model, segment)


def _goal(alert: _Alert, evidence: Evidence) -> State:
    """Doubt neither fires an alert nor resolves one."""
    if evidence == "doubtful" and alert.unresolved:
        return alert.state
    if evidence == "bad" or (evidence == "scarce" and alert.state == "firing"):
        return "firing"
    return "no_data" if evidence in ("scarce", "no_data") else "ok"


def _silence(alert: _Alert, clock: float) -> float:
    return 0.0 if alert.counted is None else max(clock - alert.counted, 0.0)
