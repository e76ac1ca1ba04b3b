"""Publishes status and snapshots on schedule."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.json import encode

from streameval import Monitor

from ..protocol.wire import STATUS_TOPIC, alert_topic, is_gone, snapshot_topic
from ..transport.outlet import Outlet
from ..transport.sockets import Context, send_pair
from .entries import AlertState
from .memory import Store
from .webhooks import Webhooks


class Publisher(Outlet):
    """The service's outlet, with its schedule.

    A message waits until the events in it are stored, so that a crash takes back nothing shown.
    """

    def __init__(self, context: Context, endpoint: str, store: Store, interval: float) -> None:
        super().__init__(context, endpoint)
        self.copy_to: Callable[[bytes, bytes], None] | None = None
        """Also gets the topic and payload of each message."""
        self.on_drop: Callable[[bytes], None] | None = None
        """Gets the topic of each model that has no more snapshots."""
        self.webhooks = Webhooks(store)
        self._store = store
        self._shown: set[tuple[str, str]] = set()
        self._counts: dict[str, Any] = store.intake.status()
        self._interval = interval
        self._next_round = time.monotonic()
        self._round: deque[tuple[str, str]] = deque()

    def send(self, topic: bytes, payload: bytes) -> None:
        if self.copy_to is not None:
            self.copy_to(topic, payload)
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
        self._begin_round()
        while self._round:
            self._publish_next_snapshot()

    def _begin_round(self) -> None:
        if self._store.stalled:
            self._round.clear()
            self._send_status(self._counts)
            return
        now = self._store.now()
        monitors = self._store.intake.monitors
        for monitor in monitors.values():
            monitor.advance(now)
        for stream, monitor in self._store.monitors.items():
            self._publish_changes(stream, monitor, now)
        # A round that overran is finished first, or its last models would never have their turn.
        if not self._round:
            self._round.extend(
                (stream, model) for stream, monitor in monitors.items() for model in monitor.models
            )
        self._store.after_commit(partial(self._send_status, self._store.intake.status()))

    def _send_status(self, counts: dict[str, Any]) -> None:
        self._counts, now = counts, self._store.now()
        started = self._store.started
        about: dict[str, Any] = {
            "version": 1,
            "time": now,
            "started": started,
            "interval": self._interval,
        }
        about["config_error"] = self._store.config_error
        about["webhooks"] = self.webhooks.status()
        self.send(STATUS_TOPIC, encode(about | counts | self._store.status()))
        for stream, model in [each for each in self._shown if is_gone(counts, *each)]:
            self._shown.remove((stream, model))
            self.drop(topic := snapshot_topic(stream, model))
            if self.on_drop is not None:
                self.on_drop(topic)

    def _send_snapshot(self, stream: str, model: str, payload: bytes) -> None:
        self._shown.add((stream, model))
        self.send(snapshot_topic(stream, model), payload)

    def _send_change(self, topic: bytes, payload: bytes) -> None:
        """Not kept for new subscribers: old ones would get it too, as if it had fired again."""
        if self.copy_to is not None:
            self.copy_to(topic, payload)
        send_pair(self.socket, topic, payload)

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
            self._store.after_commit(partial(self._send_snapshot, stream, model, encode(snapshot)))

    def _publish_changes(self, stream: str, monitor: Monitor, now: float) -> None:
        if changes := monitor.take_alert_changes():
            calls = self.webhooks.calls_for(changes)
            self._store.count(AlertState(now, stream, monitor.alert_state, calls))
        for change in changes:
            topic = alert_topic(stream, change["model"])
            self._store.after_commit(partial(self._send_change, topic, encode(change)))
