"""The service's thread: drain the inputs, acknowledge what is stored, publish, and again."""

import logging
import math
import time
from collections.abc import Callable

import zmq

from ..reporting import ThrottledLog
from ..transport.security import Security
from ..transport.sockets import TICK
from .descriptors import LimitWatch
from .inputs import Input
from .memory import Store
from .publisher import Publisher
from .reloading import Reloader

logger = logging.getLogger(__package__)

_LAST_DRAIN_SECONDS = 2.0


class Loop:
    def __init__(self, store: Store, publisher: Publisher, security: Security, reloader: Reloader):
        self.inputs: list[Input] = []
        self.poller = zmq.Poller()
        self._store, self._publisher = store, publisher
        self._security, self._reloader = security, reloader
        self._rejected = ThrottledLog(logger, "rejected")
        self._descriptors = LimitWatch()
        self._reading = False

    def run(self, stopping: Callable[[], bool]) -> None:
        self.poller.register(self._publisher.socket, zmq.POLLIN)
        if self._store.bell is not None:
            self.poller.register(self._store.bell, zmq.POLLIN)
        while not stopping():
            busy = self._publisher.web is not None and self._publisher.web.is_busy
            self._turn(0 if busy else min(TICK, self._publisher.seconds_to_wait()))
        # ZeroMQ moves messages up from the kernel a few at a time, so an empty queue proves little.
        deadline = time.monotonic() + _LAST_DRAIN_SECONDS
        quiet_at = time.monotonic() + TICK
        while True:
            if self._turn(TICK / 5):
                quiet_at = time.monotonic() + 4 * TICK
            if time.monotonic() >= min(quiet_at, deadline):
                break
        self._store.flush()
        self._publisher.publish_all()
        self._store.flush()  # A snapshot that has moved an alert waits for that to be stored.
        self._call_webhooks(time.monotonic() + _LAST_DRAIN_SECONDS)
        self._rejected.write([], math.inf)

    def _call_webhooks(self, deadline: float) -> None:
        """A call that is cut short would be made again at the next start."""
        webhooks = self._publisher.webhooks
        webhooks.tend()
        while webhooks.is_busy and time.monotonic() < deadline:
            self._store.flush()
            time.sleep(TICK / 5)
            webhooks.tend()

    def _turn(self, wait: float) -> bool:
        """Drain each input once and publish. Return whether any may have had a message waiting."""
        store, publisher = self._store, self._publisher
        if store.accepting != self._reading:
            self._reading = store.accepting
            for each in self.inputs:
                self.poller.register(each.socket, zmq.POLLIN if self._reading else 0)
        ready = dict(self.poller.poll(math.ceil(1000 * wait)))
        self._reloader.tend(store, publisher.webhooks)
        began = time.monotonic()
        for each in self.inputs if self._reading else ():
            step = each.drain if each.socket in ready else each.idle
            self._rejected.write(step(store), began)
        # Under a backlog, snapshots get as much time as events, so neither starves the other.
        publisher.publish_due(time.monotonic() - began)
        publisher.webhooks.tend()
        store.tend()
        if publisher.socket in ready:
            publisher.welcome()
        self._security.review()
        self._descriptors.look(began)
        if publisher.web is not None:
            self._rejected.write(publisher.web.tend(store, ready, time.monotonic()), began)
        if not self._reading:
            return not store.stalled
        return any(each.socket in ready for each in self.inputs)
