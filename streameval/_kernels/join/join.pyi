from enum import IntFlag

from ..windows.sets import StreamWindows
from .pairing import Pairing
from .records import Records

class Outcome(IntFlag):
    PREDICTED = 1
    RECORDED = 2
    DUPLICATE = 4
    CORRECTED = 8
    SUPERSEDED = 16

class IdBudget:
    max_ids: int
    def __init__(self, max_ids: int) -> None: ...

class Join:
    stream: str
    records: Records
    pairing: Pairing | None
    budget: IdBudget | None
    label_timeout: float
    settle_after: float
    default_truth: float
    counters: dict[str, int]
    now: float
    downtime: float
    resumed: float
    def __init__(self, stream: str, windows: StreamWindows, records: Records) -> None: ...
    def use_budget(self, budget: IdBudget | None) -> None: ...
    def advance(self, now: float) -> None: ...
    def slide(self) -> None: ...
    def resume(self, now: float) -> None: ...
