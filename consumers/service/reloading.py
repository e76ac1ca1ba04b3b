"""Reads the config again on the service's thread, when any thread or signal handler asks."""

import logging
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from ..reporting import printable
from .addresses import Addresses
from .config import Config
from .entries import Reload
from .memory import Store
from .webhooks import Webhooks

logger = logging.getLogger(__package__)


class Reloader:
    """``read`` is None for a service that has no config file."""

    def __init__(self, read: Callable[..., Config] | None, webhook: str | None) -> None:
        self._webhook = webhook
        self._read = read
        self._asked: SimpleQueue[SimpleQueue[bool]] = SimpleQueue()

    def ask(self) -> SimpleQueue[bool]:
        """The queue gets whether the file was taken, once no crash can undo that."""
        answer: SimpleQueue[bool] = SimpleQueue()
        self._asked.put(answer)
        return answer

    def tend(self, store: Store, webhooks: Webhooks) -> None:
        if answers := [self._asked.get() for _ in range(self._asked.qsize())]:
            is_taken = self._reload(store, webhooks)
            for answer in answers:
                store.after_commit(partial(answer.put, is_taken))

    def _reload(self, store: Store, webhooks: Webhooks) -> bool:
        if self._read is None:
            logger.warning("there is nothing to reload, as the service has no config file")
            return False
        addresses = Addresses(self._webhook)
        try:
            config = self._read(addresses=addresses)
            store.state.check(config)
        except ValueError as error:
            store.config_error = printable(str(error))
            logger.error("the config was not reloaded: %s", store.config_error)
            return False
        store.count(Reload(store.now(), config))
        webhooks.use(addresses)
        store.config_error = None
        store.after_commit(partial(logger.info, "reloaded the config"))
        return True
