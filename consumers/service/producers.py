"""Remembers how far each producer has got, so that a batch counts once however often it comes."""

from collections import OrderedDict
from collections.abc import Iterable

import msgspec

from ..protocol.wire import MAX_UNACKNOWLEDGED, Header, Rejection, Reply

MAX_PRODUCERS = 65_536


class Account(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Never changed, so that a checkpoint can hold it while its producer moves on."""

    producer: str
    last: int = 0
    rejections: tuple[Rejection, ...] = ()
    """Kept, and repeated in each reply, until a header shows that the producer has seen them."""


class Producers:
    """The accounts of the producers heard from most recently.

    Each header goes to ``expects``, then to ``record`` if its batch was counted, then to ``reply``.
    """

    def __init__(self, accounts: Iterable[Account] = (), capacity: int = MAX_PRODUCERS) -> None:
        self._capacity = capacity
        self._accounts = OrderedDict((account.producer, account) for account in accounts)

    def accounts(self) -> list[Account]:
        return list(self._accounts.values())

    def expects(self, header: Header) -> bool:
        """Note what the producer has seen acknowledged, and say whether this batch is the next."""
        account = self._accounts.pop(header.producer, None) or Account(header.producer)
        # What came before `oldest` was acknowledged, by this service or one before it.
        last = max(account.last, header.oldest - 1)
        unseen = tuple(each for each in account.rejections if (each.sequence or 0) >= header.oldest)
        self._accounts[header.producer] = Account(header.producer, last, unseen)
        if len(self._accounts) > self._capacity:
            self._accounts.popitem(last=False)
        return header.sequence == last + 1 < header.oldest + MAX_UNACKNOWLEDGED

    def record(self, header: Header, rejections: list[Rejection]) -> None:
        unseen = self._accounts[header.producer].rejections + tuple(
            msgspec.structs.replace(each, sequence=header.sequence) for each in rejections
        )
        self._accounts[header.producer] = Account(header.producer, header.sequence, unseen)

    def reply(self, header: Header) -> Reply:
        account = self._accounts[header.producer]
        resend = header.attempt if header.sequence > account.last else None
        return Reply(account.last, list(account.rejections), resend)
