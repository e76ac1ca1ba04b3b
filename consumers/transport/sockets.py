"""Makes ZeroMQ sockets, with the checks and options that ZeroMQ leaves to its caller."""

import errno
import re
import socket as native
from contextlib import suppress
from pathlib import Path

import zmq

Context = zmq.Context[zmq.Socket[bytes]]
Socket = zmq.Socket[bytes]

# Plain integers: arithmetic on pyzmq's enumerations costs more than receiving a message.
NO_WAIT = int(zmq.DONTWAIT)
MORE_NO_WAIT = int(zmq.DONTWAIT | zmq.SNDMORE)
HAS_MORE = int(zmq.RCVMORE)

TICK = 0.05
"""The most seconds that a thread waits on its sockets before it looks at its flags."""
LINGER_MS = 1000
"""How long the last replies and snapshots may take to leave a service that is stopping."""

_TCP = re.compile(
    r"tcp://(?P<host>\*|\[[0-9A-Fa-f:.]+(%\w+)?\]|[A-Za-z0-9][\w.-]*):(?P<port>\*|\d{1,5})",
    re.ASCII,
)


def check_endpoint(endpoint: object, *, to_bind: bool = False) -> str:
    """Return the endpoint, or raise ``ValueError``. ZeroMQ would read port 70000 as 4464."""
    if not isinstance(endpoint, str):
        raise ValueError(f"an endpoint must be text, got {endpoint!r}")
    if endpoint.startswith("ipc://") and endpoint.isprintable():
        if 0 < len(endpoint.removeprefix("ipc://").encode()) <= zmq.IPC_PATH_MAX_LEN:
            return endpoint
        cause = f"an ipc path holds 1 to {zmq.IPC_PATH_MAX_LEN} bytes"
    elif (match := _TCP.fullmatch(endpoint)) is None:
        cause = "expected tcp://HOST:PORT or ipc://PATH"
    elif (port := int(match["port"].replace("*", "0"))) > 65535:
        cause = "the highest port is 65535"
    elif not to_bind and (port == 0 or match["host"] == "*"):
        cause = "connecting takes a definite host and port"
    else:
        return endpoint
    raise ValueError(f"bad endpoint {endpoint!r}: {cause}")


def new_socket(context: Context, kind: int, endpoint: str, **options: int) -> Socket:
    """Make a socket fit for ``endpoint``. Unless told to linger, closing it never waits."""
    socket = context.socket(kind)
    defaults = {
        "linger": 0,
        "ipv6": endpoint.startswith("tcp://["),
        # Finds a peer whose host has gone without closing the connection, in about a minute.
        "tcp_keepalive": 1,
        "tcp_keepalive_idle": 30,
        "tcp_keepalive_intvl": 10,
        "tcp_keepalive_cnt": 3,
    }
    for name, value in (defaults | options).items():
        setattr(socket, name, value)
    return socket


def bind(socket: Socket, endpoint: str) -> str:
    """Bind a checked endpoint and return the real one, or raise ``OSError``."""
    if endpoint.startswith("ipc://"):
        _check_unused(Path(endpoint.removeprefix("ipc://")))
    try:
        # To bind, ZeroMQ takes addresses and interfaces but looks up no names.
        socket.bind(endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
    except zmq.ZMQError as error:
        code = error.errno or 0
        cause = "no such address on this machine" if code == errno.ENODEV else zmq.strerror(code)
        raise OSError(cause) from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _check_unused(path: Path) -> None:
    """ZeroMQ deletes whatever is at the path, be it a file or another service's socket."""
    if not path.exists():
        return
    if not path.is_socket():
        raise OSError("something other than a socket is at that path")
    with native.socket(native.AF_UNIX) as probe, suppress(ConnectionRefusedError):
        probe.settimeout(1.0)
        probe.connect(str(path))
        raise OSError("Address already in use")


def receive_frames(socket: Socket) -> list[bytes]:
    """Return a waiting message or raise ``zmq.Again``, at a third of ``recv_multipart``'s cost."""
    frames = [socket.recv(NO_WAIT)]
    while socket.get(HAS_MORE):
        frames.append(socket.recv(NO_WAIT))
    return frames


def send_pair(socket: Socket, first: bytes, second: bytes | zmq.Frame) -> None:
    """Send a message of two frames or raise ``zmq.Again``.

    Bytes are copied: to share them pyzmq starts a thread, which Python may refuse at exit.
    """
    socket.send(first, MORE_NO_WAIT)
    socket.send(second, NO_WAIT)
