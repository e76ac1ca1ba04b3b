"""The state of each alert, moved on by each snapshot.

An alert fires once a metric's whole interval has been past its limit for a while, and resolves
once the metric itself has been back for as long. Between the two lies half an interval, which
is what keeps it from flapping.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Annotated, Any, Literal

import msgspec

from streameval.monitor.rules import Evidence, Rule
from streameval.monitor.state.format import decode

State = Literal["ok", "firing", "no_data"]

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


class Alerts:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._alerts: dict[_Key, _Alert] = {}
        # What an alert is turning to, and since when. It is not stored: a restart has not seen
        # the metric stay there.
        self._turning: dict[_Key, tuple[State, float]] = {}
        self.changes: deque[dict[str, Any]] = deque(maxlen=_MOST_CHANGES)

    def review(
        self, snapshot: Mapping[str, Any], counts: Mapping[str, int], clock: float
    ) -> list[dict[str, Any]]:
        """A model's alerts as they now stand. ``counts`` has its predictions and the labels."""
        model, now, reports = snapshot["model"], snapshot["time"], []
        for rule in self._rules:
            if rule.model not in (None, model):
                continue
            for segment, windows in _places(rule, snapshot):
                key = _Key(rule.name, rule.subject, model, segment)
                alert = self._alerts.setdefault(key, _Alert(now))
                value: float | None
                if rule.silent:
                    state, value = _hear(alert, counts[rule.silent], clock, rule.patience)
                    interval = None
                else:
                    window = windows[rule.window]
                    value, interval = rule.reading(window)
                    state = self._turn(key, _goal(alert, rule.judge(window)), clock, rule.patience)
                if changed := state != alert.state:
                    alert.state, alert.since = state, now
                    alert.unresolved = alert.unresolved if state == "no_data" else state == "firing"
                report = {
                    "name": rule.name,
                    "stream": snapshot["stream"],
                    "model": model,
                    "segment": None if segment is None else {rule.segment: segment},
                    "state": state,
                    "turning": self._turning[key][0] if key in self._turning else None,
                    "value": value,
                    "interval": interval and list(interval),
                    "time": now,
                    "since": alert.since,
                    "rule": msgspec.to_builtins(rule),
                }
                reports.append(report)
                if changed:
                    self.changes.append(deepcopy(report))
        return reports

    def _turn(self, key: _Key, goal: State, clock: float, patience: float) -> State:
        """The next state: ``goal``, once that has been called for throughout ``patience``."""
        alert = self._alerts[key]
        earlier, since = self._turning.pop(key, (goal, clock))
        # A metric that is good whenever it can be read does not keep an alert firing.
        if goal != earlier and alert.state != "firing":
            since = clock
        first_sight = goal == "ok" and not alert.unresolved
        if goal == alert.state or first_sight or clock - since >= patience:
            return goal
        self._turning[key] = (goal, since)
        return alert.state

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(list(self._alerts.items()))

    def load(self, data: bytes, models: Collection[str]) -> None:
        """Takes up the stored alerts of these models, where a rule still watches the same thing."""
        watched = {(rule.name, rule.subject) for rule in self._rules}
        self._alerts = {
            key: alert
            for key, alert in decode(data, list[tuple[_Key, _Alert]])
            if (key.name, key.subject) in watched and key.model in models
        }


def _places(rule: Rule, snapshot: Mapping[str, Any]) -> Iterator[tuple[str | None, Any]]:
    if rule.segment is None:
        yield None, snapshot["windows"]
    else:
        yield from snapshot["segments"][rule.segment].items()


def _goal(alert: _Alert, evidence: Evidence) -> State:
    """Doubt neither fires an alert nor resolves one."""
    if evidence == "doubtful" and alert.unresolved:
        return alert.state
    if evidence == "bad" or (evidence == "scarce" and alert.state == "firing"):
        return "firing"
    return "no_data" if evidence in ("scarce", "no_data") else "ok"


def _hear(alert: _Alert, count: int, clock: float, patience: float) -> tuple[State, float]:
    """A silence's state and length. Only an event ends one."""
    if alert.counted is None or count != alert.count:
        alert.count, alert.counted = count, clock
        return "ok", 0.0
    silence = max(clock - alert.counted, 0.0)
    return "firing" if silence >= patience else alert.state, silence
