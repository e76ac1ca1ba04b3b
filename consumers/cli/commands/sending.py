"""What ``replay``, ``labels`` and ``retire`` share: sending to a service, and hearing back."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ...client.environment import PRODUCER_ENDPOINT
from ...client.producer import DeliveryError, Producer
from ...reporting import counted, printable
from . import logs
from .options import bad_flags, duration

if TYPE_CHECKING:
    from ...files.log import Inputs

To = Annotated[
    str,
    Option(metavar="ENDPOINT", envvar=PRODUCER_ENDPOINT, help="The service's --ingest endpoint."),
]
Timeout = Annotated[
    str, Option(metavar="DURATION", help="Give up when the service is silent this long.")
]

BUFFER = 1 << 30
"""More than two batches ever take, as a producer with a full buffer would wait without limit."""


class Delivery:
    def __init__(
        self,
        to: str,
        stream: str,
        model: str,
        timeout: str,
        key: str | None,
        server_key: str | None,
    ) -> None:
        self.sent = 0
        self.losses: list[str] = []
        self._endpoint = to
        self._patience = duration(timeout, "--timeout")
        self._start: float | None = None
        with bad_flags(ValueError, OSError):
            self.producer = Producer(
                to,
                stream,
                model,
                key=key,
                server_key=server_key,
                max_buffer=BUFFER,
                close_timeout=0,
            )

    def send_log(
        self,
        inputs: "Inputs",
        options: logs.LogOptions,
        needed: list[str],
        speed: float | None = None,
        *,
        timed: bool = True,
    ) -> None:
        """Sends nothing if a row is bad, unless the options allow that."""
        from ...files.replaying import Replay

        producer, allow_bad_rows = self.producer, options.allow_bad_rows
        with producer, logs.opened(inputs, options.memory, needed) as log:
            events = Replay(log)
            if bad_rows := logs.bad_rows(log):
                advice = ["Nothing was sent; --allow-bad-rows sends the others."]
                logs.complain(*bad_rows, *advice * (not allow_bad_rows))
                if not allow_bad_rows:
                    raise typer.Exit(logs.BAD_INPUT)
            for count, columns in events.events(speed, timed, self._wait_until):
                producer.log_many(**columns)
                self.sent += count
                log.space.progress("sending", self.sent / events.total)
                if producer.pending > log.batch_size or self.sent == count:
                    self.confirm()
            self.confirm()
        empty = f"; rows without a label: {log.empty_labels:,}" * bool(log.empty_labels)
        print(f"sent {counted(self.sent)} to {printable(self._endpoint)}{empty}")
        if lost := producer.rejected + producer.dropped:
            logs.complain(f"the service did not count {counted(lost)}", *self.losses[:10])
            if not allow_bad_rows:
                raise typer.Exit(logs.BAD_INPUT)

    def _wait_until(self, due: float) -> float:
        if self._start is None:
            self._start = time.monotonic()
        while (left := self._start + due - time.monotonic()) > 0:
            time.sleep(min(left, 60))
        return time.monotonic() - self._start

    def confirm(self) -> None:
        """Waits until all that was sent is acknowledged, for as long as the service answers."""
        while pending := self.producer.pending or 1:
            try:
                return self.producer.flush(self._patience)
            except DeliveryError as error:
                return self.losses.append(str(error))
            except TimeoutError as error:
                if self.producer.pending >= pending:
                    raise typer.TyperException(
                        f"no answer from a service at {self._endpoint}: {error}; "
                        f"{counted(self.sent - pending)} had been delivered"
                    ) from error
