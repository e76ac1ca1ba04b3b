"""The service: one thread that drains the inputs into the intake and publishes between drains."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Self

import zmq

from streameval import Monitor
from streameval.monitor import IdBudget, parse_duration
from streameval.monitor.events import DEFAULT_NAME
from streameval.monitor.settings import DEFAULT_MAX_IDS

from .inputs import Ingest, Input, Pull, Subscription
from .intake import MAX_STREAMS, Intake
from .publisher import Publisher
from .reporting import ThrottledLog
from .sockets import TICK, Context, Socket, bind, check_endpoint
from .wire import INGEST_ENDPOINT, PUBLISH_ENDPOINT

logger = logging.getLogger(__name__)

_LAST_DRAIN_SECONDS = 2.0
_STOP_SECONDS = 30.0


class ServiceError(Exception):
    """The service could not start, or failed while running. The message is one line."""


class Service:
    """``streameval serve`` inside a program.

    >>> with Service("binary", ingest="tcp://127.0.0.1:*", publish="tcp://127.0.0.1:*") as service:
    ...     sorted(service.endpoints)
    ['ingest', 'publish']

    Args:
        task: ``binary``, ``multiclass`` or ``regression``, for every stream.
        ingest: Where producers connect; ``None`` turns that input off.
        publish: Where subscribers connect.
        pull: Where plain PUSH senders connect.
        subscribe: The endpoints of publishers to read events from.
        topic: The prefix to subscribe to there.
        interval: The time between snapshots.
        max_streams: Events for further streams are rejected.
        settings: Passed to each stream's ``Monitor``, such as ``windows`` and ``threshold``.

    Raises:
        ValueError: A setting is bad.
        ServiceError: An endpoint is bad.
    """

    def __init__(
        self,
        task: str,
        *,
        ingest: str | None = INGEST_ENDPOINT,
        publish: str = PUBLISH_ENDPOINT,
        pull: str | None = None,
        subscribe: str | Iterable[str] = (),
        topic: str | bytes | None = None,
        interval: float | str | timedelta = 1.0,
        max_streams: int = MAX_STREAMS,
        **settings: Any,
    ) -> None:
        # The limit on remembered ids is for all streams together.
        settings["max_ids"] = IdBudget(settings.get("max_ids", DEFAULT_MAX_IDS))

        def make_monitor(stream: str) -> Monitor:
            return Monitor(task=task, stream=stream, **settings)

        make_monitor(DEFAULT_NAME)  # A bad setting fails now, and not at the first event.
        if max_streams < 1:
            raise ValueError(f"max_streams must be at least 1, got {max_streams!r}")
        self._intake = Intake(make_monitor, max_streams)
        self._interval = parse_duration(interval, "interval")
        self._topic = topic.encode() if isinstance(topic, str) else topic or b""
        wanted = {"ingest": ingest, "pull": pull, "publish": publish}
        try:
            self._to_bind = {
                name: check_endpoint(endpoint, to_bind=True)
                for name, endpoint in wanted.items()
                if endpoint is not None or name == "publish"
            }
            # Subscribing twice to one publisher would count each of its events twice.
            sources = [subscribe] if isinstance(subscribe, str) else dict.fromkeys(subscribe)
            self._to_connect = [check_endpoint(endpoint) for endpoint in sources]
        except ValueError as error:
            raise ServiceError(str(error)) from None
        if ingest is None and pull is None and not self._to_connect:
            raise ValueError("the service has no input: give ingest, pull or subscribe")
        if self._topic and not self._to_connect:
            raise ValueError("topic applies to subscribe, which was not given")

        self.endpoints: dict[str, str] = {}
        """The real endpoint of ``ingest``, ``pull`` and ``publish``, for each that was bound."""
        self._rejected = ThrottledLog(logger, "rejected")
        self._thread: threading.Thread | None = None
        self._serving = threading.Lock()
        self._stopping = False
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._wait(math.inf)
        self._raise_failure()

    def start(self) -> None:
        """Bind the endpoints, then serve on a thread. Raises ``ServiceError`` if one is taken."""
        if self._thread is not None:
            raise ServiceError("a service starts only once")
        context: Context = zmq.Context()
        try:
            inputs, publisher = self._open(context)
        except BaseException:
            context.destroy(linger=0)
            self.endpoints.clear()
            raise
        for name, endpoint in self.endpoints.items():
            logger.info("%s on %s", name, endpoint)
        for endpoint in self._to_connect:
            logger.info("subscribed to %s", endpoint)
        self._thread = threading.Thread(
            target=self._serve,
            args=(context, inputs, publisher),
            name="streameval-service",
            daemon=True,
        )
        self._serving.acquire()
        atexit.register(self.stop)
        self._thread.start()

    def run(self) -> None:
        """Start if need be, and return once stopped. Ctrl-C stops it cleanly, then propagates."""
        try:
            if self._thread is None:
                self.start()
            self._wait(math.inf)
        finally:
            self.stop()
        self._raise_failure()

    def stop(self) -> None:
        """Count what has been received, publish a last snapshot and free the endpoints.

        Any thread or signal handler may call this, any number of times.
        """
        self._stopping = True
        # Bounded, since a signal handler may have interrupted the holder of a lock of `logging`.
        self._wait(_STOP_SECONDS)

    def _wait(self, seconds: float) -> None:
        # Not `Thread.join`: once Ctrl-C has interrupted it, Python 3.11 takes the thread for dead.
        thread, deadline = self._thread, time.monotonic() + seconds
        if thread is None or thread is threading.current_thread():
            return
        while thread.is_alive() and time.monotonic() < deadline:
            if self._serving.acquire(timeout=4 * TICK):
                self._serving.release()
                return

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise ServiceError(f"the service failed: {failure!r}") from failure

    def _open(self, context: Context) -> tuple[list[Input], Publisher]:
        inputs: list[Input] = []
        for name, kind in (("ingest", Ingest), ("pull", Pull)):
            if name in self._to_bind:
                inputs.append(kind(context, self._to_bind[name]))
                self._bind(name, inputs[-1].socket)
        publisher = Publisher(context, self._to_bind["publish"], self._intake, self._interval)
        self._bind("publish", publisher.socket)
        inputs += [Subscription(context, endpoint, self._topic) for endpoint in self._to_connect]
        return inputs, publisher

    def _bind(self, name: str, socket: Socket) -> None:
        try:
            self.endpoints[name] = bind(socket, self._to_bind[name])
        except OSError as error:
            raise ServiceError(f"cannot bind {name} to {self._to_bind[name]}: {error}") from None

    def _serve(self, context: Context, inputs: list[Input], publisher: Publisher) -> None:
        try:
            self._loop(inputs, publisher)
        except Exception as error:
            self._failure = error
            logger.exception("the service failed")
        finally:
            context.destroy()
            atexit.unregister(self.stop)
            self._serving.release()

    def _loop(self, inputs: list[Input], publisher: Publisher) -> None:
        poller = zmq.Poller()
        for socket in (publisher.socket, *(each.socket for each in inputs)):
            poller.register(socket, zmq.POLLIN)

        def turn(wait: float) -> bool:
            """Drain each input once and publish. Return whether any had a message waiting."""
            ready = dict(poller.poll(math.ceil(1000 * wait)))
            began = time.monotonic()
            for each in inputs:
                step = each.drain if each.socket in ready else each.idle
                self._rejected.write(step(self._intake), began)
            # Under a backlog, snapshots get as much time as events, so neither starves the other.
            publisher.publish_due(time.monotonic() - began)
            if ready.pop(publisher.socket, None):
                publisher.welcome()
            return bool(ready)

        while not self._stopping:
            turn(min(TICK, publisher.seconds_to_wait()))
        # ZeroMQ moves messages up from the kernel a few at a time, so an empty queue proves little.
        deadline = time.monotonic() + _LAST_DRAIN_SECONDS
        quiet_at = time.monotonic() + TICK
        while True:
            if turn(TICK / 5):
                quiet_at = time.monotonic() + 4 * TICK
            if time.monotonic() >= min(quiet_at, deadline):
                break
        publisher.publish_all()
        self._rejected.write([], math.inf)
