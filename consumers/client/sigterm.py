"""Closes producers before SIGTERM's default action ends the process, which skips ``atexit``.

A handler of the program's own is never replaced or wrapped, as such a program exits in the usual
way. uvicorn is the exception: once its requests have drained, it puts the default action back and
calls ``signal.raise_signal``. No handler outlasts that, and only then is the last event logged, so
that function is wrapped.
"""

import ctypes
import functools
import os
import signal
import threading
from contextlib import suppress
from signal import SIGTERM
from typing import TYPE_CHECKING

from .forks import process_lock

if TYPE_CHECKING:
    from .sender import Sender

_senders: dict["Sender", int] = {}
"""With the pid of each, as a fork inherits its parent's."""
_forking = threading.local()
# `signal.getsignal` does not see a handler that was set from C, as uWSGI's is.
_action = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


def register(sender: "Sender") -> None:
    _senders[sender] = os.getpid()
    watch()


def unregister(sender: "Sender") -> None:
    _senders.pop(sender, None)


def watch() -> None:
    """Take SIGTERM if nothing else has."""
    with process_lock():
        _hook()
    if _is_fatal():
        with suppress(ValueError):  # Only the main thread may.
            signal.signal(SIGTERM, _handle)


def _is_fatal() -> bool:
    """The default action does nothing to the first process of a container."""
    return _action(SIGTERM) is None and os.getpid() != 1


def _handle(*_: object) -> None:
    # A later handler may call the one that it replaced, and does not expect that to be the end.
    if signal.getsignal(SIGTERM) is _handle:
        signal.signal(SIGTERM, signal.SIG_DFL)  # So a second signal does not wait.
        try:
            _close_all()
        finally:
            os.kill(os.getpid(), SIGTERM)


def _close_all() -> None:
    senders = [each for each, pid in _senders.copy().items() if pid == os.getpid()]
    for each in senders:
        each.begin_closing()
    for each in senders:
        each.finish_closing()


@functools.cache
def _hook() -> None:
    original = signal.raise_signal

    @functools.wraps(original)
    def raise_signal(signalnum: int, /) -> None:
        try:
            if signalnum == SIGTERM and _is_fatal():
                _close_all()
        finally:
            original(signalnum)

    signal.raise_signal = raise_signal
    os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_reset_in_child)


def _block() -> None:
    """Python forgets a signal that its handler catches in the first moments of a child."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [SIGTERM])


def _unblock() -> None:
    if (mask := vars(_forking).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _reset_in_child() -> None:
    """A child that never logs ends as it would have, even in the middle of a long call into C."""
    if signal.getsignal(SIGTERM) is _handle:
        signal.signal(SIGTERM, signal.SIG_DFL)
    _unblock()
