"""A child process, and a private channel to it: MessagePack over a pair of sockets.

The pair has no address, so only the two processes can reach it.
"""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import suppress

import msgspec

_READ_BYTES = 1 << 18
_BLOCKED = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGPIPE}
"""A terminal or systemd signals both processes, but the child has to see its parent out. SIGPIPE is
for the writing thread, in a program that does not ignore it."""

LENGTH = struct.Struct("<Q")
"""It goes before each message."""


def framed(message: msgspec.Struct) -> bytes:
    data = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(data)) + data


class Child:
    """Runs ``python -m MODULE PARENT_PID CHANNEL DESCRIPTOR``. Of the parent's descriptors it gets
    only that one and standard error. ``multiprocessing`` would run the program's main file again.

    Sending and receiving never wait. A thread writes, as a message may outgrow the socket's buffer.
    """

    def __init__(self, module: str, descriptor: int) -> None:
        self.channel, theirs = socket.socketpair()
        self.channel.setblocking(True)  # Whatever the program's default timeout.
        self._unread = bytearray()
        self._unsent: dict[Hashable, msgspec.Struct] = {}
        self._unsent_lock = threading.Lock()
        self._finished = False
        self._wake = threading.Event()
        self._writer = threading.Thread(target=self._write, name="streameval-child", daemon=True)
        passed = theirs.fileno(), descriptor
        path = os.pathsep.join(each for each in sys.path if each and isinstance(each, str))
        # Both inherit the mask, so it holds from their first instruction.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _BLOCKED)
        try:
            self._writer.start()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *map(str, (os.getpid(), *passed))],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=passed,
                env=os.environ | {"PYTHONPATH": path},
            )
        except BaseException:
            self._hang_up()
            raise
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def send(self, key: Hashable, message: msgspec.Struct) -> None:
        """An unsent message of the same key is dropped, so a slow child costs bounded memory."""
        with self._unsent_lock:
            self._unsent.pop(key, None)
            self._unsent[key] = message
        self._wake.set()

    def receive(self) -> Iterator[bytearray]:
        """The whole messages that have come."""
        unread = self._unread
        with suppress(BlockingIOError, ConnectionError):
            unread += self.channel.recv(_READ_BYTES, socket.MSG_DONTWAIT)
        while len(unread) >= LENGTH.size:
            if len(unread) < (end := LENGTH.size + LENGTH.unpack_from(unread)[0]):
                break
            message = unread[LENGTH.size : end]
            del unread[:end]
            yield message

    def finish(self) -> None:
        """The child gets what is unsent, and then the end of its input."""
        self._finished = True
        self._wake.set()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._hang_up()

    def _hang_up(self) -> None:
        self.finish()
        with suppress(OSError):  # Ends a write that nobody will read.
            self.channel.shutdown(socket.SHUT_RDWR)
        if self._writer.is_alive():
            self._writer.join()
        self.channel.close()

    def _write(self) -> None:
        last_round = False
        with suppress(OSError):  # The child has gone.
            while not last_round:
                self._wake.wait()
                self._wake.clear()
                last_round = self._finished
                with self._unsent_lock:
                    unsent, self._unsent = self._unsent, {}
                self.channel.sendall(b"".join(map(framed, unsent.values())))
            self.channel.shutdown(socket.SHUT_WR)
