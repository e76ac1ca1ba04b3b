"""The state of each alert, moved on by each snapshot.

An alert fires once a metric's whole interval has been past its limit for a while, and resolves
once the metric itself has been back for as long. Between the two lies half an interval, which
is what keeps it from flapping.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec

from streameval.monitor.rules import Evidence, Rule

State = Literal["ok", "firing", "no_data"]

_MOST_CHANGES = 100_000


class _Alert(msgspec.Struct, array_like=True):
    """One rule's state for one model, or for one of its segments."""

    rule: Rule
    model: str
    segment: str | None
    state: State = "no_data"
    changed: float | None = None
    count: int = 0  # of the events that a rule of silence awaits
    counted: float | None = None  # when that last rose, by the clock of waiting


class Alerts:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._alerts: dict[tuple[Rule, str, str | None], _Alert] = {}
        # What an alert is turning to, and since when. It is not stored: a restart has not seen
        # the metric stay there.
        self._turning: dict[tuple[Rule, str, str | None], tuple[State, float]] = {}
        self.changes: deque[dict[str, Any]] = deque(maxlen=_MOST_CHANGES)

    def review(
        self, snapshot: Mapping[str, Any], counts: Mapping[str, int], clock: float
    ) -> list[dict[str, Any]]:
        """A model's alerts as they now stand. ``counts`` has its predictions and the labels."""
        model, reports = snapshot["model"], []
        for rule in self._rules:
            if rule.model not in (None, model):
                continue
            for segment, windows in _places(rule, snapshot):
                key = (rule, model, segment)
                alert = self._alerts.setdefault(key, _Alert(*key))
                value: float | None
                if rule.silent:
                    value, interval = _silence(alert, counts[rule.silent], clock), None
                    state: State = "firing" if value >= rule.patience else "ok"
                else:
                    window = windows[rule.window]
                    value, interval = rule.reading(window)
                    state = self._next_state(alert, rule.judge(window), clock)
                changed, alert.state = state != alert.state, state
                alert.changed = snapshot["time"] if changed else alert.changed
                report = {
                    "name": rule.name,
                    "stream": snapshot["stream"],
                    "model": model,
                    "segment": None if segment is None else {rule.segment: segment},
                    "state": state,
                    "value": value,
                    "interval": interval,
                    "time": snapshot["time"],
                    "since": alert.changed,
                    "rule": msgspec.to_builtins(rule),
                }
                reports.append(report)
                if changed:
                    self.changes.append(dict(report))
        return reports

    def _next_state(self, alert: _Alert, evidence: Evidence, clock: float) -> State:
        key, state = (alert.rule, alert.model, alert.segment), alert.state
        goal: State = "no_data" if evidence == "no_data" else "ok"
        if evidence == "bad" or (evidence == "doubtful" and state == "firing"):
            goal = "firing"
        if state == "no_data" and goal != "no_data":
            state = "ok"
        earlier, since = self._turning.pop(key, (goal, clock))
        if goal != earlier and state != "firing":
            since = clock
        if goal == state or clock - since >= alert.rule.patience:
            return goal
        self._turning[key] = (goal, since)
        return state

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(list(self._alerts.values()))

    def load(self, data: bytes, models: Collection[str]) -> None:
        """Takes up the stored alerts of these models, but for those whose rule has changed."""
        try:
            stored = msgspec.msgpack.decode(data, type=list[_Alert])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ValueError(f"damaged state: {error}") from None
        self._alerts = {
            (alert.rule, alert.model, alert.segment): alert
            for alert in stored
            if alert.rule in self._rules and alert.model in models
        }


def _places(rule: Rule, snapshot: Mapping[str, Any]) -> Iterator[tuple[str | None, Any]]:
    if rule.segment is None:
        yield None, snapshot["windows"]
    else:
        yield from snapshot["segments"][rule.segment].items()


def _silence(alert: _Alert, count: int, clock: float) -> float:
    if alert.counted is None or count != alert.count:
        alert.count, alert.counted = count, clock
    return clock - alert.counted
