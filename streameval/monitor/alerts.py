"""The state of each alert, moved on by each review.

An alert fires once a metric's whole interval has been past its limit for a while, and resolves
once the metric itself has been back for as long. Between the two lies half an interval, which
is what keeps it from flapping.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated

import msgspec

from streameval.monitor.rules import Evidence, Rule
from streameval.monitor.snapshot import Alert, State, Window
from streameval.monitor.state.format import decode

Windows = Callable[[str, object, str | None], Mapping[str | None, Window]]
"""Gives a model's window by its name: its own under None, or that of each value of a tag."""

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
        self.changes: deque[Alert] = deque(maxlen=_MOST_CHANGES)

    def review(
        self,
        stream: str,
        model: str,
        windows: Windows,
        counts: Mapping[str, int],
        now: float,
        clock: float,
    ) -> None:
        """Moves a model's alerts on. ``counts`` has its predictions and the labels."""
        for rule, key, window in self._watched(model, windows):
            alert = self._alerts.setdefault(key, _Alert(now))
            if window is None:
                state = _hear(alert, counts[str(rule.silent)], clock, rule.patience)
            else:
                state = self._turn(key, _goal(alert, rule.judge(window)), clock, rule.patience)
            if state != alert.state:
                alert.state, alert.since = state, now
                alert.unresolved = alert.unresolved if state == "no_data" else state == "firing"
                self.changes.append(self._report(stream, rule, key, window, now, clock))

    def read(
        self, stream: str, model: str, windows: Windows, now: float, clock: float
    ) -> list[Alert]:
        return [self._report(stream, *each, now, clock) for each in self._watched(model, windows)]

    def _watched(self, model: str, windows: Windows) -> Iterator[tuple[Rule, _Key, Window | None]]:
        for rule in self._rules:
            if rule.model in (None, model):
                judged = {None: None} if rule.silent else windows(model, rule.window, rule.segment)
                for segment, window in judged.items():
                    yield rule, _Key(rule.name, rule.subject, model, segment), window

    def _report(
        self, stream: str, rule: Rule, key: _Key, window: Window | None, now: float, clock: float
    ) -> Alert:
        alert = self._alerts.get(key) or _Alert(now)
        value, interval = (_silence(alert, clock), None) if window is None else rule.reading(window)
        return Alert(
            name=rule.name,
            stream=stream,
            model=key.model,
            segment=None if key.segment is None else {str(rule.segment): key.segment},
            state=alert.state,
            turning=self._turning[key][0] if key in self._turning else None,
            value=value,
            interval=interval,
            time=now,
            since=alert.since,
            rule=msgspec.to_builtins(rule),
        )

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


def _goal(alert: _Alert, evidence: Evidence) -> State:
    """Doubt neither fires an alert nor resolves one."""
    if evidence == "doubtful" and alert.unresolved:
        return alert.state
    if evidence == "bad" or (evidence == "scarce" and alert.state == "firing"):
        return "firing"
    return "no_data" if evidence in ("scarce", "no_data") else "ok"


def _hear(alert: _Alert, count: int, clock: float, patience: float) -> State:
    """Only an event ends a silence."""
    if alert.counted is None or count != alert.count:
        alert.count, alert.counted = count, clock
        return "ok"
    return "firing" if _silence(alert, clock) >= patience else alert.state


def _silence(alert: _Alert, clock: float) -> float:
    return 0.0 if alert.counted is None else max(clock - alert.counted, 0.0)
