"""Remembers how far each producer has got, so that a batch counts once however often it comes."""

from collections import OrderedDict

import msgspec

from .wire import MAX_UNACKNOWLEDGED, Header, Rejection, Reply

MAX_PRODUCERS = 65_536


class _Account(msgspec.Struct, gc=False):
    last: int = 0
    rejections: tuple[Rejection, ...] = ()
    """Kept, and repeated in each reply, until a header shows that the producer has seen them."""


class Ledger:
    """The accounts of the producers heard from most recently.

    Each header goes to ``expects``, then to ``record`` if its batch was counted, then to ``reply``.
    """

    def __init__(self, capacity: int = MAX_PRODUCERS) -> None:
        self._capacity = capacity
        self._accounts: OrderedDict[str, _Account] = OrderedDict()

    def expects(self, header: Header) -> bool:
        """Note what the producer has seen acknowledged, and say whether this batch is the next."""
        account = self._accounts.setdefault(header.producer, _Account())
        self._accounts.move_to_end(header.producer)
        if len(self._accounts) > self._capacity:
            self._accounts.popitem(last=False)
        # What came before `oldest` was acknowledged, by this service or one before it.
        account.last = max(account.last, header.oldest - 1)
        account.rejections = tuple(
            each for each in account.rejections if (each.sequence or 0) >= header.oldest
        )
        return header.sequence == account.last + 1 < header.oldest + MAX_UNACKNOWLEDGED

    def record(self, header: Header, rejections: list[Rejection]) -> None:
        account = self._accounts[header.producer]
        account.last = header.sequence
        account.rejections += tuple(
            msgspec.structs.replace(each, sequence=header.sequence) for each in rejections
        )

    def reply(self, header: Header) -> Reply:
        account = self._accounts[header.producer]
        resend = header.attempt if header.sequence > account.last else None
        return Reply(account.last, list(account.rejections), resend)
