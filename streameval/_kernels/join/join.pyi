from collections.abc import Collection

from ..windows.sets import Boards
from .pairing import Pairing
from .records import Records

class IdBudget:
    max_ids: int
    def __init__(self, max_ids: int) -> None: ...

class Join:
    boards: Boards
    records: Records
    counters: dict[str, int]
    now: float
    downtime: float
    resumed: float
    unsettled: int
    young: int
    pairing: Pairing | None
    def __init__(
        self,
        stream: str,
        boards: Boards,
        budget: IdBudget,
        label_timeout: float,
        settle_after: float,
        default_label: object,
    ) -> None: ...
    def advance(self, now: float) -> None: ...
    def resume(self, now: float) -> None: ...
    def recount(
        self, now: float, forgotten_models: Collection[int], forgotten_tags: Collection[int]
    ) -> None: ...
