"""A connecting socket that says why it is turned away, and never stops trying."""

import math
import time
from contextlib import suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from .keys import ClientKeys
from .sockets import NO_WAIT, Socket, new_socket

_RETRY_SECONDS = 0.5
# A service that is being killed also hangs up in the middle of a handshake, but only once.
_TELLING_HANG_UPS = 3
_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_DISCONNECTED
)


class Connection:
    """Left alone, ZeroMQ fails a handshake in silence, and after most failures never retries.

    With ``attended``, it also follows ZeroMQ's own retries, and so renews only a connection that
    ZeroMQ has given up on. Those come several times a second, and pile up until ``tend`` is called.
    """

    def __init__(
        self, socket: Socket, endpoint: str, keys: ClientKeys, *, attended: bool = False
    ) -> None:
        self.socket = socket
        self.refusal: str | None = None
        """Why the other side turns this one away, until it stops doing so."""
        self.renewals = 0
        self._endpoint = endpoint
        self._key = keys[0] if keys else None
        self._hang_ups = 0
        self._handshake_ended = False
        self._retry_at = math.inf
        if keys is not None:
            own, server = keys
            socket.curve_publickey, socket.curve_secretkey = own.public, own.secret
            socket.curve_serverkey = server.public
        address = f"inproc://connection-{id(self)}"
        socket.monitor(address, _EVENTS | (zmq.EVENT_CONNECT_RETRIED if attended else 0))
        # No limit: a full queue of events would block ZeroMQ's thread.
        self._events = new_socket(socket.context, zmq.PAIR, address, rcvhwm=0)
        self._events.connect(address)
        socket.connect(endpoint)

    def tend(self) -> str | None:
        """Call when nothing waits to be read. Return the refusal if it is a new one."""
        before = self.refusal
        with suppress(zmq.Again):
            while True:
                message = recv_monitor_message(self._events, NO_WAIT)
                self._note(message["event"], message["value"])
        if time.monotonic() >= self._retry_at:
            self.renew()
        return None if self.refusal == before else self.refusal

    def renew(self) -> None:
        """Drop the connection, with whatever is queued on it, and make another."""
        self._retry_at = math.inf
        self.renewals += 1
        with suppress(zmq.ZMQError):  # ZeroMQ may have forgotten the endpoint by itself.
            self.socket.disconnect(self._endpoint)
        self.socket.connect(self._endpoint)

    def close(self) -> None:
        """Call before the context ends: an event with no reader would block it for ever."""
        if not self.socket.closed:
            self.socket.disable_monitor()
        self._events.close()
        self.socket.close()

    def _note(self, event: int, value: int) -> None:
        if event == zmq.EVENT_CONNECT_RETRIED:
            self._retry_at = math.inf
        elif event == zmq.EVENT_DISCONNECTED:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            # With a socket of the wrong type at the other end, this is the only event.
            if not self._handshake_ended:
                self._hang_up()
            self._handshake_ended = False
        else:
            self._handshake_ended = True
            self._note_handshake(event, value)

    def _note_handshake(self, event: int, value: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.refusal, self._hang_ups, self._retry_at = None, 0, math.inf
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH and self._key is not None:
            self.refusal = f"{self._endpoint} does not allow the key {self._key.public.decode()}"
        elif value == zmq.PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
            cause = "does not use keys" if self._key else "requires keys, and none was given"
            self.refusal = f"{self._endpoint} {cause}"
        else:
            self._hang_up()

    def _hang_up(self) -> None:
        self._hang_ups += 1
        if self._hang_ups >= _TELLING_HANG_UPS and self.refusal is None:
            guess = "is the server key its own" if self._key else "does it require keys"
            port = "ingest" if self.socket.type == zmq.DEALER else "publish"
            cause = f"hangs up during the handshake; is it the {port} port, and {guess}?"
            self.refusal = f"{self._endpoint} {cause}"
