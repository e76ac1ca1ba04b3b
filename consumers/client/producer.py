"""Sends events to a service so that each is counted once, without holding up the caller."""

import os
import sys
import weakref
from pathlib import Path
from time import time
from typing import Any, NoReturn, Self

from streameval.monitor import Event, check_name
from streameval.values import is_null, is_one_value

from ..protocol.columns import count_rows
from ..protocol.encoding import (
    MAX_EVENT_BYTES,
    UnsendableError,
    as_columns,
    encode,
    encode_carefully,
    encode_columns,
    sendable_id,
)
from ..protocol.wire import INGEST_ENDPOINT
from ..transport.keys import KeySource, client_keys
from ..transport.sockets import check_endpoint
from . import sigterm
from .environment import CLIENT_KEY, PRODUCER_ENDPOINT, SERVER_KEY, setting
from .forks import ELSEWHERE, Mark, mark_process, process_lock
from .outbox import DeliveryError, Outbox
from .sender import Sender
from .spool import check_folder
from .spooled import SpooledOutbox

__all__ = ["DeliveryError", "Producer"]


class Producer:
    """Batches events in the background, and resends each batch until it is acknowledged.

    One producer may be shared by threads, and goes on working in a forked child.

    >>> with Producer(stream="fraud", model="v2") as producer:  # doctest: +SKIP
    ...     producer.log(y_true=1, y_score=0.93)
    ...     producer.log_many(y_true=[0, 1], y_score=[0.2, 0.7])
    ...     producer.flush(timeout=10)

    Args:
        endpoint: The service's ``ingest`` endpoint; by default ``$STREAMEVAL_PRODUCER_ENDPOINT``,
            or port 5555 on loopback.
        stream: The stream of events that name none.
        model: The model of events that name none.
        key: This client's secret key file, for a service that uses keys.
        server_key: That service's public key file.
        max_buffer: The bytes of unacknowledged events to hold.
        block: With the buffer full, have ``log`` wait instead of dropping the event.
        close_timeout: On closing or at exit, give up after this many seconds without an answer.
        spool: A folder that keeps unacknowledged events, for this or a later producer to send.
        max_spool: The bytes that the folder may hold, for all producers that share it.
        signals: Whether to close before a SIGTERM ends the process.
    """

    _outbox: Outbox
    """Only to be used while ``_here[0]``: until then there is none, or it is a parent's."""

    def __init__(
        self,
        endpoint: str | None = None,
        stream: str | None = None,
        model: str | None = None,
        *,
        key: KeySource | None = None,
        server_key: KeySource | None = None,
        max_buffer: int = 64 << 20,
        block: bool = False,
        close_timeout: float = 5.0,
        spool: str | os.PathLike[str] | None = None,
        max_spool: int = 1 << 30,
        signals: bool = True,
    ) -> None:
        if not max_buffer > 0:
            raise ValueError(f"max_buffer must be a positive number of bytes, got {max_buffer!r}")
        if not max_spool > 0:
            raise ValueError(f"max_spool must be a positive number of bytes, got {max_spool!r}")
        if not close_timeout >= 0:
            raise ValueError(f"close_timeout must be 0 or more seconds, got {close_timeout!r}")
        self._endpoint = check_endpoint(setting(endpoint, PRODUCER_ENDPOINT, INGEST_ENDPOINT))
        self._keys = client_keys(setting(key, CLIENT_KEY), setting(server_key, SERVER_KEY))
        self._stream = None if stream is None else check_name("stream", stream)
        self._model = None if model is None else check_name("model", model)
        self._max_buffer = max_buffer
        self._block = block
        self._close_timeout = close_timeout
        self._closed = False
        self._here: Mark = ELSEWHERE
        self._spool: Path | None = None if spool is None else check_folder(spool)
        self._max_spool = max_spool
        self._signals = signals
        _producers.add(self)
        if signals:
            sigterm.watch()  # Now, as the first event may come on a thread that cannot.
        # What earlier producers left need not wait for a new event. But uWSGI forks from C, and a
        # thread that has the GIL at that moment would hang the worker.
        if spool is not None and "uwsgi" not in sys.modules:
            self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Producer cannot be pickled or copied: make one in each process")

    @property
    def pending(self) -> int:
        """How many events await an acknowledgement."""
        return self._outbox.pending if self._here[0] else 0

    @property
    def dropped(self) -> int:
        """How many events this producer has given up on."""
        return self._outbox.dropped.total if self._here[0] else 0

    @property
    def rejected(self) -> int:
        """How many of this producer's events the service has refused."""
        return self._outbox.rejected.total if self._here[0] else 0

    @property
    def refusal(self) -> str | None:
        """Why the service turns this producer away, for as long as it does."""
        return self._outbox.refusal if self._here[0] else None

    def log(
        self,
        *,
        y_true: Any = None,
        y_pred: Any = None,
        y_score: Any = None,
        id: Any = None,
        ts: Any = None,
        weight: Any = None,
        tags: Any = None,
        stream: str | None = None,
        model: str | None = None,
    ) -> bool:
        """Queue one event, stamped now unless it has a ``ts``. Return False if it was dropped.

        The values are copied before this returns, and none of them can make it raise.
        """
        outbox = self._outbox if self._here[0] else self._start()
        event = Event(
            self._stream if stream is None or is_null(stream) else stream,
            self._model if model is None or is_null(model) else model,
            id if id is None or type(id) is str else sendable_id(id),
            time() if ts is None else ts,
            y_true,
            y_pred,
            y_score,
            weight,
            tags,
        )
        try:
            encoded = encode(event)
        except Exception:
            return self._log_awkward(outbox, event)
        if len(encoded) > MAX_EVENT_BYTES:
            return self._log_awkward(outbox, event)
        return outbox.add_event(encoded)

    def log_many(
        self,
        *,
        y_true: Any = None,
        y_pred: Any = None,
        y_score: Any = None,
        id: Any = None,
        ts: Any = None,
        weight: Any = None,
        tags: Any = None,
        stream: Any = None,
        model: Any = None,
        retract: Any = None,
    ) -> bool:
        """Queue columns of events, waiting for room. Return False if any event was dropped.

        A column is a sequence, a numpy array, or a pandas, polars or Arrow column. ``stream``,
        ``model``, ``ts``, ``weight`` and each tag may instead be one value for all rows.

        Raises:
            ValueError: The arguments are not columns whose rows pair up. Nothing is queued.
        """
        given = Event(stream, model, id, ts, y_true, y_pred, y_score, weight, tags, retract)
        columns = as_columns(given, defaults=Event(self._stream, self._model, ts=time()))
        rows = count_rows(columns)
        outbox = self._outbox if self._here[0] else self._start()
        complete = True
        for part in encode_columns(columns, rows):
            if isinstance(part, UnsendableError):
                outbox.drop("unsendable", 1, str(part))
                complete = False
            else:
                complete &= outbox.add_message(part.payload, part.rows)
        return complete

    def retract(self, *, id: Any, ts: Any = None, stream: Any = None) -> bool:
        """Take back the label of one id, or of each in a column. Their predictions wait again."""
        return self.log_many(
            id=[id] if is_one_value(id) else id, ts=ts, stream=stream, retract=True
        )

    def retire(self, model: str | None = None, *, stream: str | None = None) -> bool:
        """End a model's snapshots and alerts, until its next prediction. By default it is this
        producer's own."""
        names = (
            self._stream if stream is None else stream,
            self._model if model is None else model,
        )
        return self._log_awkward(self._start(), Event(*names, retire=True))

    def flush(self, timeout: float | None = None) -> None:
        """Wait until every event queued so far has been acknowledged, and those found in the spool.

        Raises:
            TimeoutError: Some have not been after ``timeout`` seconds. They are still sent.
            DeliveryError: Events were dropped or rejected since the last flush.
        """
        if self._here[0] or self._spool is not None:
            self._start().flush(timeout)

    def close(self, timeout: float | None = None) -> None:
        """Deliver what is queued, then end. What cannot be delivered is logged, not raised.

        Args:
            timeout: Replaces ``close_timeout``.
        """
        with process_lock():
            self._closed = True
        if self._here[0]:
            if timeout is not None:
                self._sender.patience = timeout
            self._outbox.close()

    def _log_awkward(self, outbox: Outbox, event: Event) -> bool:
        try:
            return outbox.add_event(encode_carefully(event))
        except UnsendableError as error:
            outbox.drop("unsendable", 1, str(error))
            return False

    def _start(self) -> Outbox:
        """Start this process's sender, which has an id and sequence numbers of its own."""
        with process_lock():
            if not self._here[0]:
                if self._spool is None or self._closed:
                    outbox = Outbox(self._max_buffer, self._block)
                else:
                    outbox = SpooledOutbox(
                        self._max_buffer, self._block, self._spool, self._max_spool
                    )
                if self._closed:
                    outbox.close(0)
                self._sender = Sender(
                    self._endpoint, self._keys, outbox, self._close_timeout, self._signals
                )
                # Only a flag: the collector may run on any thread, at any point, and cannot wait.
                weakref.finalize(self, setattr, outbox, "closed", True).atexit = False
                self._outbox = outbox
                self._here = mark_process()
            return self._outbox


_producers: weakref.WeakSet[Producer] = weakref.WeakSet()


def _reset_in_child() -> None:
    """A child inherits no thread and no working socket. What was queued is its parent's to send."""
    for producer in _producers:
        producer._here = ELSEWHERE


os.register_at_fork(after_in_child=_reset_in_child)
