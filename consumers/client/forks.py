"""Tells a process from its forks, also where one is made from C and runs none of Python's hooks."""

import mmap
import os
import sys
import threading
from contextlib import AbstractContextManager, suppress
from typing import Protocol

_MADV_WIPEONFORK = 18

_locks: dict[int, AbstractContextManager[bool]] = {}


class Mark(Protocol):
    """``mark[0]`` is true only in the process that made it."""

    def __getitem__(self, index: int, /) -> int: ...


ELSEWHERE: Mark = b"\0"


class _PidMark:
    def __init__(self) -> None:
        self._pid = os.getpid()

    def __getitem__(self, index: int, /) -> int:
        return os.getpid() == self._pid


def mark_process() -> Mark:
    """Asking for the pid can cost as much as all of ``log``, so Linux wipes a page on a fork."""
    if sys.platform == "linux":
        with suppress(OSError):
            page = mmap.mmap(-1, 1, flags=mmap.MAP_PRIVATE)
            page.madvise(_MADV_WIPEONFORK)
            page[0] = 1
            return page
    return _PidMark()


def process_lock() -> AbstractContextManager[bool]:
    """A lock of this process's own: an inherited one may be held by a thread that is not here."""
    return _locks.setdefault(os.getpid(), threading.RLock())
