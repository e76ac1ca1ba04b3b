"""The service as a program holds it: its arguments, its start and its end."""

import atexit
import logging
import math
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from queue import Empty
from typing import Any, Self

import zmq

from streameval.monitor import DEFAULT_NAME, parse_duration
from streameval.values import require

from ..paths import PathText, named_folder
from ..protocol.wire import INGEST_ENDPOINT, PUBLISH_ENDPOINT
from ..store import DEFAULT_FOLDER, StateError
from ..store import history as history_file
from ..transport.keys import KeySource
from ..transport.security import Security
from ..transport.sockets import TICK, Context, Socket, bind, check_endpoint
from ..web.access import OPEN_WRITING, Access, url_of
from ..web.messages import Setup
from .addresses import Addresses
from .config import make_config
from .descriptors import raise_limit
from .durable import DurableStore
from .inputs import Ingest, Input, Subscription
from .loop import Loop
from .memory import Store
from .publisher import Publisher
from .reloading import Reloader
from .web_process import WebProcess

logger = logging.getLogger(__package__)

_STOP_SECONDS = 60.0


class ServiceError(Exception):
    """The service could not start, or failed while running. The message is one line."""


class Service:
    """``streameval serve`` inside a program.

    >>> free = "tcp://127.0.0.1:*"
    >>> with Service("binary", ingest=free, publish=free, state=None) as service:
    ...     sorted(service.endpoints)
    ['ingest', 'publish']

    Args:
        task: ``binary``, ``multiclass`` or ``regression``, for every stream.
        config: Instead of ``task`` and ``settings``, a TOML file that declares each stream.
        state: The folder that keeps the numbers across restarts; ``None`` or ``"none"`` keeps none.
        ingest: Where producers connect; ``None`` turns that input off.
        publish: Where subscribers connect.
        pull: Where plain PUSH senders connect.
        subscribe: The endpoints of publishers to read events from.
        topic: The prefix to subscribe to there.
        interval: The time between snapshots.
        key: The service's secret key file, which turns CURVE on.
        allow: The folder of the public keys of the clients that may connect.
        insecure: Permit endpoints beyond loopback without keys.
        subscribe_key: The public key of the publishers in ``subscribe``.
        http: ``HOST:PORT`` for the dashboard, ``/metrics`` and the API, which are off without it.
            A child process serves them.
        http_token: What every request must carry; needed if ``http`` is beyond loopback.
        http_write: Take events at ``POST /api/events`` from anyone, on loopback only.
        http_write_token: Take them from those who carry this.
        webhook: Where to post alerts that fire or resolve; it overrides the top of ``config``.
        history: How long past metrics are kept. They are recorded while ``http`` is on.
        settings: Passed to each stream's ``Monitor``, such as ``windows`` and ``threshold``;
            but ``max_ids`` is for all streams together, and ``max_streams`` limits their number.

    Raises:
        ValueError: A setting is bad.
        ServiceError: An endpoint is bad.
    """

    def __init__(
        self,
        task: str | None = None,
        *,
        config: PathText | None = None,
        state: PathText | None = DEFAULT_FOLDER,
        ingest: str | None = INGEST_ENDPOINT,
        publish: str = PUBLISH_ENDPOINT,
        pull: str | None = None,
        subscribe: str | Iterable[str] = (),
        topic: str | bytes | None = None,
        interval: float | str | timedelta = 1.0,
        key: KeySource | None = None,
        allow: PathText | None = None,
        insecure: bool = False,
        subscribe_key: KeySource | None = None,
        http: str | None = None,
        http_token: str | None = None,
        http_write: bool = False,
        http_write_token: str | None = None,
        webhook: str | None = None,
        history: float | str | timedelta = history_file.DEFAULT_RETENTION,
        **settings: Any,
    ) -> None:
        self._addresses = Addresses(webhook)
        self._config = make_config(config, addresses=self._addresses, task=task, **settings)
        read = None if config is None else partial(make_config, Path(config).absolute(), **settings)
        self._reloader = Reloader(read, webhook)
        self._state = None if state in (None, "none") else named_folder("state", state)
        self._interval = parse_duration(interval, "interval")
        self._access = None
        writable = http_write or http_write_token is not None
        if http_write and key is not None:
            raise ValueError(OPEN_WRITING)
        if http is not None and http != "none":
            self._access = Access(http, http_token, http_write, http_write_token)
            require("serving HTTP", "starlette", "uvicorn", "prometheus_client")
        elif writable:
            raise ValueError("--http-write and --http-write-token-file need --http, which is off")
        self._retention = parse_duration(history, "history")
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
        if ingest is None and pull is None and not self._to_connect and not writable:
            raise ValueError("the service has no input: give ingest, pull or subscribe")
        if self._topic and not self._to_connect:
            raise ValueError("topic applies to subscribe, which was not given")
        if subscribe_key is not None and not self._to_connect:
            raise ValueError("subscribe_key applies to subscribe, which was not given")
        self._security = security = Security(key, allow, insecure)
        self._has_keys = key is not None
        for endpoint in self._to_bind.values():
            security.check(endpoint)
        if self._to_connect:
            self._subscribe_keys = security.keys_to_subscribe(subscribe_key)

        self.endpoints: dict[str, str] = {}
        """The real ``ingest``, ``pull``, ``publish`` and ``http``, for each that was bound."""
        self._thread: threading.Thread | None = None
        self._serving = threading.Lock()
        self._stopping = False
        self._failure: ServiceError | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._wait(math.inf)
        self._raise_failure()

    def start(self) -> None:
        """Load the state and bind the endpoints, or raise ``ServiceError``. Serve on a thread."""
        if self._thread is not None:
            raise ServiceError("a service starts only once")
        try:
            with ExitStack() as stack:
                loop = self._open(stack)
                resources = stack.pop_all()
        except BaseException as error:
            self.endpoints.clear()
            if isinstance(error, StateError):
                raise ServiceError(str(error)) from error.__cause__
            raise
        for name, endpoint in self.endpoints.items():
            logger.info("%s on %s", name, endpoint)
        for endpoint in self._to_connect:
            logger.info("subscribed to %s", endpoint)
        serve = partial(self._serve, loop, resources)
        self._thread = threading.Thread(target=serve, name="streameval-service", daemon=True)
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
        """Count what has been received, publish it, store it and free the endpoints.

        Any thread or signal handler may call this, any number of times.
        """
        self._stopping = True
        # Bounded, since a signal handler may have interrupted the holder of a lock of `logging`.
        self._wait(_STOP_SECONDS)

    def reload(self) -> bool:
        """Read the config file again, and return whether it is now in use. A bad one changes
        nothing, and shows in the log and in the status as ``config_error``.

        Any thread or signal handler may call this. Before the start, it is done at the start.
        """
        answer, thread = self._reloader.ask(), self._thread
        deadline = time.monotonic() + _STOP_SECONDS
        while thread not in (None, threading.current_thread()) and time.monotonic() < deadline:
            with suppress(Empty):
                return answer.get(timeout=4 * TICK)
            if not self._serving.locked():
                break
        return False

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
            raise failure

    def _open(self, resources: ExitStack) -> Loop:
        """Take the state, then the endpoints. Nothing is written until all are had."""
        raise_limit()
        config, keep = self._config, resources.enter_context
        store = Store(config) if self._state is None else DurableStore(self._state, config)
        resources.push(lambda failure, *_: store.close(clean=failure is None))
        context: Context = zmq.Context()
        resources.callback(context.destroy)
        resources.callback(self._security.stop)
        self._security.start(context)
        publisher = Publisher(context, self._to_bind["publish"], store, self._interval)
        resources.callback(publisher.socket.close)
        publisher.webhooks.use(self._addresses)
        loop = Loop(store, publisher, self._security, self._reloader)
        for name, kind in (("ingest", Ingest), ("pull", Input)):
            if name in self._to_bind:
                loop.inputs.append(keep(closing(kind(context, self._to_bind[name]))))
                self._bind(name, loop.inputs[-1].socket)
        self._bind("publish", publisher.socket)
        for endpoint in self._to_connect:
            subscription = Subscription(context, endpoint, self._topic, self._subscribe_keys)
            loop.inputs.append(keep(closing(subscription)))
        if self._access is not None:
            listener, setup = keep(self._listen(self._access)), self._web_setup(self._access)
            publisher.web = keep(
                closing(WebProcess(listener, setup, loop.poller, publisher.latest))
            )
        store.open()
        if publisher.web is not None:
            try:
                publisher.web.start()
            except OSError as error:
                raise ServiceError(f"the HTTP process did not start: {error}") from None
        return loop

    def _listen(self, access: Access) -> socket.socket:
        # First, since it waits for the HTTP process of a killed service, which has the port too.
        if self._state is not None:
            history_file.check(self._state)
        try:
            listener = access.listen()
        except OSError as error:
            advice = "give another --http, or --http none"
            raise ServiceError(f"cannot bind http to {access.address}: {error}; {advice}") from None
        self.endpoints["http"] = url_of(listener)
        return listener

    def _web_setup(self, access: Access) -> Setup:
        stream = next(iter(self._config.streams), DEFAULT_NAME)
        settings = self._config.settings(stream)
        task, classes = (settings.task, settings.classes) if settings else (None, None)
        about = {"stream": stream, "task": task, "classes": classes, "keys": self._has_keys}
        about["ingest"] = self.endpoints.get("ingest")
        folder = None if self._state is None else bytes(self._state)
        return Setup(access, folder, self._retention, about)

    def _bind(self, name: str, socket: Socket) -> None:
        self._security.protect(socket)
        try:
            self.endpoints[name] = bind(socket, self._to_bind[name])
        except OSError as error:
            raise ServiceError(f"cannot bind {name} to {self._to_bind[name]}: {error}") from None

    def _serve(self, loop: Loop, resources: ExitStack) -> None:
        try:
            with resources:
                loop.run(lambda: self._stopping)
        except StateError as error:
            self._failure = ServiceError(str(error))
        except Exception as error:
            self._failure = ServiceError(f"the service failed: {error!r}")
            self._failure.__cause__ = error
            logger.exception("the service failed")
        finally:
            atexit.unregister(self.stop)
            self._serving.release()
