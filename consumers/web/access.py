"""Where the HTTP side listens, and whom it answers."""

import errno
import hmac
import os
import re
import socket
import time
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from ..transport.loopback import is_loopback

DEFAULT_ADDRESS = "127.0.0.1:5580"
SHORTEST_TOKEN = 16
OPEN_WRITING = (
    "--http-write lets every user of this machine send events, so it is only for loopback, on a"
    " service without keys or a token: give --http-write-token-file instead"
)

_IN_USE_SECONDS = 1.0
"""How long to wait for a port, which the HTTP process of a killed service holds for a moment."""

_HOST = r"(?:\[(?P<six>[0-9A-Fa-f:.]+)\]|(?P<name>[A-Za-z0-9][\w.-]*|\*))"
_ADDRESS = re.compile(rf"(?:http://)?{_HOST}:(?P<port>\*|\d{{1,5}})/?", re.ASCII)
_HOST_HEADER = re.compile(rf"{_HOST}(?::\d{{1,5}})?", re.ASCII)


@dataclass(repr=False)
class Access:
    """Raises ``ValueError`` for a bad address or token, or for no token beyond loopback."""

    address: str
    token: str | None = None
    write: bool = False
    write_token: str | None = None

    def __post_init__(self) -> None:
        address, token, write_token = self.address, self.token, self.write_token
        match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
        if match is None or int(port := match["port"].replace("*", "0")) > 65535:
            raise ValueError(f"http: expected HOST:PORT or none, got {address!r}")
        host = match["six"] or match["name"].lower()
        self._host = {"*": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host)
        self._port = int(port)
        self._local = is_loopback(host)
        if self.write and not (self._local and token is None and write_token is None):
            raise ValueError(OPEN_WRITING)
        if token is None and not self._local:
            raise ValueError(
                f"http on {address} is beyond loopback, where anyone could read the metrics:"
                " give a token, with --http-token-file"
            )
        _check_token("http token", token)
        _check_token("http write token", write_token)
        if token is not None and token == write_token:
            raise ValueError("the token for writing must differ from that for reading")

    @property
    def writing(self) -> str:
        """Who may post events."""
        return "open" if self.write else "off" if self.write_token is None else "token"

    def listen(self) -> socket.socket:
        """Raises ``OSError``, with the bare cause as its text."""
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        deadline = time.monotonic() + _IN_USE_SECONDS
        while True:
            try:
                return socket.create_server((self._host, self._port), family=family)
            except OSError as error:
                if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                    known = isinstance(error, socket.gaierror) or not error.errno
                    cause = error.strerror if known else os.strerror(error.errno or 0)
                    raise OSError(cause) from None
            time.sleep(0.02)

    def takes_host(self, header: str) -> bool:
        """On loopback, any other name is that of a site which has pointed its own at this machine,
        so as to read it through a visitor's browser."""
        match = _HOST_HEADER.fullmatch(header.lower())
        return not self._local or bool(match and is_loopback(match["six"] or match["name"]))

    def takes_credentials(self, header: str, *, to_write: bool = False) -> bool:
        """The token comes as a bearer token, or from a browser as the password of any user."""
        if (token := self.write_token if to_write else self.token) is None:
            return self.write or not to_write
        scheme, _, text = header.partition(" ")
        offered = b""
        if scheme.lower() == "bearer":
            offered = text.strip().encode()
        elif scheme.lower() == "basic":
            with suppress(ValueError):
                offered = b64decode(text).partition(b":")[2]
        # Digests have one length whatever the token's, so that comparing shows not even that.
        return hmac.compare_digest(sha256(offered).digest(), sha256(token.encode()).digest())


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _check_token(name: str, token: object) -> None:
    pattern = f"[!-~]{{{SHORTEST_TOKEN},}}"
    if token is not None and not (isinstance(token, str) and re.fullmatch(pattern, token)):
        raise ValueError(
            f"the {name} must be {SHORTEST_TOKEN} or more ASCII characters, with no space"
        )
