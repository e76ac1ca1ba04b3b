"""The limit on open files, of which each connection takes one."""

import errno
import logging
import math
import os
import resource
from contextlib import suppress

logger = logging.getLogger(__package__)

_WANTED = (1 << 20, 10_240)
"""Linux's usual ceiling, and then that of macOS, which reports a hard limit it does not grant."""
_LOOK_SECONDS = 1.0
_QUIET_SECONDS = 60.0


def raise_limit() -> None:
    """The usual soft limit, 1,024, is fewer than the workers of a modest fleet."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= limit:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


class LimitWatch:
    """At the limit ZeroMQ leaves new connections waiting, and says nothing."""

    def __init__(self) -> None:
        self._looked_at = self._reached_at = -math.inf

    def look(self, now: float) -> None:
        """Log that the limit is reached, and not again until there has been room for a while."""
        if now < self._looked_at + _LOOK_SECONDS:
            return
        self._looked_at = now
        try:
            os.close(os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            if error.errno != errno.EMFILE:
                return
            if now > self._reached_at + _QUIET_SECONDS:
                logger.error(
                    "the limit of %d open files is reached, so new connections wait:"
                    " raise it with `ulimit -n`, or LimitNOFILE in a systemd unit",
                    resource.getrlimit(resource.RLIMIT_NOFILE)[0],
                )
            self._reached_at = now
