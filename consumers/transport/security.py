"""Who may connect: programs on this machine, or with CURVE the holders of the allowed keys."""

import logging
import math
import os
import threading
import time
from typing import TYPE_CHECKING

import zmq

from ..paths import PathText, named_folder
from ..reporting import printable
from .keys import PUBLIC_SUFFIX, ClientKeys, KeySource, read_public, read_secret
from .loopback import is_loopback
from .sockets import Context, Socket, bind

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

logger = logging.getLogger(__name__)

REVIEW_SECONDS = 1.0
"""How long a connection may outlive the removal of its key."""

_QUIET_SECONDS = 10.0
_REBIND_SECONDS = 10.0


class Security:
    """Protects the sockets of one service. Without keys, it only keeps them on this machine.

    Args:
        key: The service's secret key file.
        allow: The folder of clients' public key files, which may change at any time.
        insecure: Permit what is neither protected by keys nor on this machine.

    Raises:
        ValueError: Only one of ``key`` and ``allow`` is given, or a file is not as it should be.
    """

    def __init__(
        self, key: KeySource | None = None, allow: PathText | None = None, insecure: bool = False
    ) -> None:
        if (key is None) != (allow is None):
            raise ValueError(
                "key and allow go together: the service's secret key, and the folder of its"
                " clients' public keys"
            )
        if not isinstance(insecure, bool):
            raise ValueError(f"insecure must be true or false, got {insecure!r}")
        self._key = None if key is None else read_secret("key", key)
        self._folder = None if allow is None else _AllowedKeys(allow)
        self._insecure = insecure
        self._authenticator: ThreadAuthenticator | None = None
        self._protected: list[_ProtectedSocket] = []
        self._reviewed_at = -math.inf

    def check(self, endpoint: str) -> None:
        """Raise ``ValueError`` if binding this would let other machines in unchecked."""
        host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
        if self._key is not None or endpoint.startswith("ipc://") or is_loopback(host):
            return
        if not self._insecure:
            raise ValueError(
                f"{endpoint} is beyond loopback, where anyone could send events and read metrics:"
                " give --key and --allow, or --insecure if you trust the network"
            )
        logger.warning("%s is open to anyone who can reach it", endpoint)

    def keys_to_subscribe(self, subscribe_key: KeySource | None) -> ClientKeys:
        """The keys of a socket that reads someone else's publisher."""
        if self._key is not None and subscribe_key is not None:
            return self._key, read_public("subscribe_key", subscribe_key)
        if subscribe_key is not None:
            raise ValueError("subscribe_key needs key and allow: the service shows its own key")
        if self._key is not None and not self._insecure:
            raise ValueError(
                "subscribe would be the one input without keys: give --subscribe-key, the"
                " publisher's public key, or --insecure if you trust the way to it"
            )
        return None

    def start(self, context: Context) -> None:
        """Begin to vet the connections to this context's protected sockets, on a thread."""
        if self._key is not None:
            # It loads asyncio, which clients and services without keys should not wait for.
            from zmq.auth.thread import ThreadAuthenticator

            self._authenticator = ThreadAuthenticator(context)
            self._authenticator.start()

    def stop(self) -> None:
        """Call before the context ends. From here on, protected sockets let nobody in."""
        if self._authenticator is not None:
            self._authenticator.stop()
        self._authenticator = None
        self._protected.clear()

    def protect(self, socket: Socket) -> None:
        """Call after ``start``, and before the socket's one bind."""
        if self._key is None or self._folder is None:
            return
        assert self._authenticator is not None
        domain = f"streameval-{len(self._protected)}"
        self._protected.append(_ProtectedSocket(socket, self._folder))
        self._authenticator.configure_curve_callback(domain, self._protected[-1])
        socket.curve_secretkey = self._key.secret
        socket.curve_server = True
        socket.zap_domain = domain.encode()
        # Otherwise ZeroMQ takes any key whenever no authenticator is running.
        socket.zap_enforce_domain = True

    def review(self) -> None:
        """Cut off clients whose keys have been removed. The sockets' thread calls this often."""
        if self._folder is not None and time.monotonic() >= self._reviewed_at + REVIEW_SECONDS:
            for each in self._protected:
                each.review()
            self._reviewed_at = time.monotonic()


class _AllowedKeys:
    """The allowed keys as they are now. Only files that have changed are read again."""

    def __init__(self, path: PathText) -> None:
        self.path = named_folder("allow", path)
        self._lock = threading.Lock()
        self._known: dict[tuple[object, ...], bytes] = {}
        self._faults: set[str] = set()
        if faults := self._scan():
            raise ValueError(min(faults))
        if not self._known:
            logger.warning("%s has no %s file yet, so no client can connect", path, PUBLIC_SUFFIX)

    def allowed(self) -> set[bytes]:
        with self._lock:
            faults = self._scan()
            for fault in faults - self._faults:
                logger.warning("%s", printable(fault))
            self._faults = faults
            return set(self._known.values())

    def _scan(self) -> set[str]:
        """Whatever cannot be read allows nobody. Return the causes."""
        known, self._known, faults = self._known, {}, set()
        try:
            names = [name for name in os.listdir(self.path) if name.endswith(PUBLIC_SUFFIX)]
        except OSError as error:
            return {f"allow: cannot read the folder {self.path}: {error.strerror}"}
        for name in names:
            path = os.path.join(self.path, name)
            try:
                about = os.stat(path)
                version = name, about.st_ino, about.st_size, about.st_ctime_ns
                self._known[version] = known.get(version) or read_public("allow", path).public
            except OSError as error:
                faults.add(f"allow: cannot read {path}: {error.strerror}")
            except ValueError as error:
                faults.add(str(error))
        return faults


class _ProtectedSocket:
    """One socket, and the keys that it has let in since it was bound."""

    def __init__(self, socket: Socket, folder: _AllowedKeys) -> None:
        self._socket = socket
        self._folder = folder
        self._admitted: set[bytes] = set()
        self._quiet_until = -math.inf

    def callback(self, domain: str, key: bytes) -> bool:
        """Answer the authenticator, on its thread, which an exception would end."""
        try:
            if key in self._folder.allowed():
                self._admitted.add(key)
                return True
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS
                logger.warning("refused the key %s: not in %s", key.decode(), self._folder.path)
        except Exception:
            logger.exception("refused a key that could not be checked")
        return False

    def review(self) -> None:
        """ZeroMQ cannot drop one peer, so drop all: those still allowed come back by themselves."""
        if not self._admitted or self._admitted.copy() <= self._folder.allowed():
            return
        self._admitted.clear()
        endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        logger.info("a key was removed, so the clients of %s must connect again", endpoint)
        self._socket.unbind(endpoint)
        # The address is freed on another thread.
        deadline = time.monotonic() + _REBIND_SECONDS
        while True:
            try:
                bind(self._socket, endpoint)
                return
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.002)
