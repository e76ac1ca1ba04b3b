"""Publishes status and snapshots on schedule."""

import math
import time
from collections import deque
from functools import partial
from typing import Any

from msgspec.json import encode

from streameval import Monitor

from ..protocol.wire import STATUS_TOPIC, alert_topic, snapshot_topic
from ..transport.outlet import Outlet
from ..transport.sockets import Context, send_pair
from .entries import AlertState, Announced
from .memory import Store
from .web_process import WebProcess
from .webhooks import Webhooks


class Publisher(Outlet):
    """The service's outlet, with its schedule.

    A message waits until the events in it are stored, so that a crash takes back nothing shown.
    """

    def __init__(self, context: Context, endpoint: str, store: Store, interval: float) -> None:
        super().__init__(context, endpoint)
        self.web: WebProcess | None = None
        """Also gets each message."""
        self.webhooks = Webhooks(store)
        self._store = store
        self._counts: dict[str, Any] = store.intake.status()
        self._interval = interval
        self._next_round = time.monotonic()
        self._round: deque[tuple[str, str]] = deque()

    def send(self, topic: bytes, payload: bytes) -> None:
        if self.web is not None:
            self.web.publish(topic, payload)
        super().send(topic, payload)

    def seconds_to_wait(self) -> float:
        return 0.0 if self._round else max(0.0, self._next_round - time.monotonic())

    def publish_due(self, seconds: float) -> None:
        """Do what is due for about ``seconds``, but make at least one snapshot if any is."""
        began = time.monotonic()
        if began >= self._next_round:
            # Keep to the beat, and skip the beats that were missed.
            self._next_round = began + self._interval - (began - self._next_round) % self._interval
            self._begin_round()
        while self._round:
            self._publish_next_snapshot()
            if time.monotonic() - began >= seconds:
                break

    def publish_all(self) -> None:
        self._round.clear()
        self._next_round = time.monotonic()
        self.publish_due(math.inf)

    def _begin_round(self) -> None:
        if self._store.stalled:
            self._round.clear()
            self._send_status(self._counts)
            return
        now = self._store.now()
        monitors = self._store.intake.monitors
        for monitor in monitors.values():
            monitor.advance(now)
        if ended := self._store.state.ended:
            self._store.count(Announced(now, self.webhooks.calls_for(ended)))
            self._store.after_commit(partial(self._send_changes, ended))
        for stream, monitor in self._store.state.monitors.items():
            self._publish_changes(stream, monitor, now)
        # A round that overran is finished first, or its last models would never have their turn.
        if not self._round:
            self._round.extend(
                (stream, model) for stream, monitor in monitors.items() for model in monitor.models
            )
        self._store.after_commit(partial(self._send_status, self._store.intake.status()))

    def _send_status(self, counts: dict[str, Any]) -> None:
        self._counts, store = counts, self._store
        about = {
            "version": 1,
            "time": store.now(),
            "started": store.started,
            "interval": self._interval,
            "config_error": store.config_error,
            "webhooks": self.webhooks.status(),
        }
        self.send(STATUS_TOPIC, encode(about | counts | store.status()))
        models = counts["models"]
        current = {snapshot_topic(stream, model) for stream in models for model in models[stream]}
        for topic in self.latest.keys() - current - {STATUS_TOPIC}:
            self.drop(topic)

    def _send_changes(self, changes: list[dict[str, Any]]) -> None:
        """Not kept for new subscribers: old ones would get them too, as if they had come again."""
        for change in changes:
            message = alert_topic(change["stream"], change["model"]), encode(change)
            if self.web is not None:
                self.web.publish(*message)
            send_pair(self.socket, *message)

    def _publish_next_snapshot(self) -> None:
        stream, model = self._round.popleft()
        monitor, now = self._store.intake.monitors.get(stream), self._store.now()
        if monitor is None:
            return
        monitor.advance(now)
        if model in monitor.models:
            monitor.review(model)
            snapshot = monitor.read(model)
            self._publish_changes(stream, monitor, now)
            topic = snapshot_topic(stream, model)
            self._store.after_commit(partial(self.send, topic, encode(snapshot)))

    def _publish_changes(self, stream: str, monitor: Monitor, now: float) -> None:
        if changes := monitor.take_alert_changes():
            calls = self.webhooks.calls_for(changes)
            self._store.count(AlertState(now, stream, monitor.alert_state, calls))
            self._store.after_commit(partial(self._send_changes, changes))
