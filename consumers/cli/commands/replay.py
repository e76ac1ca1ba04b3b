"""``streameval replay``: sends a log to a running service."""

import math
import time
from typing import Annotated

import typer
from typer import Option

from ...client.environment import PRODUCER_ENDPOINT
from ...client.producer import DeliveryError, Producer
from ...protocol.wire import INGEST_ENDPOINT
from ...reporting import count_events, printable
from . import logs
from .options import Key, ServerKey, Task, UsageError, bad_flags, duration, task_option

BUFFER = 1 << 30
"""More than two batches ever take, as a producer with a full buffer would wait without limit."""


@logs.reads_log
def replay(
    options: logs.LogOptions,
    to: Annotated[
        str,
        Option(
            metavar="ENDPOINT", envvar=PRODUCER_ENDPOINT, help="The service's --ingest endpoint."
        ),
    ] = INGEST_ENDPOINT,
    speed: Annotated[
        float | None,
        Option(metavar="TIMES", help="Keep to the log's own times, this many times as fast."),
    ] = None,
    keep_ts: Annotated[
        bool | None,
        Option(
            "--keep-ts/--as-now",
            help="Send the log's times, or the time of sending.",
            show_default="--keep-ts, unless --speed is given",
        ),
    ] = None,
    task: Annotated[Task | None, task_option("Check labels before sending, as")] = None,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="Give up when the service is silent this long.")
    ] = "30s",
    key: Key = None,
    server_key: ServerKey = None,
) -> None:
    """Send a log of predictions and labels to a running service."""
    from ...files.replaying import Replay

    inputs, allow_bad_rows = options.inputs(task), options.allow_bad_rows
    patience = duration(timeout, "--timeout")
    if speed is not None and not 0 < speed < math.inf:
        raise UsageError(f"--speed is {speed}: expected a number above 0")
    with bad_flags(ValueError, OSError):
        producer = Producer(
            to,
            inputs.stream,
            inputs.model,
            key=key,
            server_key=server_key,
            max_buffer=BUFFER,
            close_timeout=0,
        )

    with producer, logs.opened(inputs, options.memory, ["ts"] if speed or keep_ts else []) as log:
        events = Replay(log)
        if bad_rows := logs.bad_rows(log):
            advice = ["Nothing was sent; --allow-bad-rows sends the others."] * (not allow_bad_rows)
            logs.complain(*bad_rows, *advice)
            if not allow_bad_rows:
                raise typer.Exit(logs.BAD_INPUT)
        delivery = _Delivery(producer, to, patience)
        timed = speed is None if keep_ts is None else keep_ts
        for count, columns in events.events(speed, timed, delivery.wait_until):
            producer.log_many(**columns)
            delivery.sent += count
            log.space.progress("sending", delivery.sent / events.total)
            if producer.pending > log.batch_size or delivery.sent == count:
                delivery.confirm()
        delivery.confirm()
    print(f"sent {count_events(delivery.sent)} to {printable(to)}")
    if lost := producer.rejected + producer.dropped:
        logs.complain(f"the service did not count {count_events(lost)}", *delivery.losses[:10])
        if not allow_bad_rows:
            raise typer.Exit(logs.BAD_INPUT)


class _Delivery:
    def __init__(self, producer: Producer, endpoint: str, patience: float) -> None:
        self.sent = 0
        self.losses: list[str] = []
        self._producer = producer
        self._endpoint = endpoint
        self._patience = patience
        self._start: float | None = None

    def wait_until(self, due: float) -> float:
        if self._start is None:
            self._start = time.monotonic()
        while (left := self._start + due - time.monotonic()) > 0:
            time.sleep(min(left, 60))
        return time.monotonic() - self._start

    def confirm(self) -> None:
        """Waits until all that was sent is acknowledged, for as long as the service answers."""
        while pending := self._producer.pending or 1:
            try:
                return self._producer.flush(self._patience)
            except DeliveryError as error:
                return self.losses.append(str(error))
            except TimeoutError as error:
                if self._producer.pending >= pending:
                    raise typer.TyperException(
                        f"no answer from a service at {self._endpoint}: {error}; "
                        f"{count_events(self.sent - pending)} had been delivered"
                    ) from error
