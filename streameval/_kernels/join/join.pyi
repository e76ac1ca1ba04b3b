from collections.abc import Callable
from enum import IntFlag
from typing import Any

from ..windows.stream import StreamWindows
from .delays import Delays
from .pairing import Pairing
from .records import Records

class Outcome(IntFlag):
    PREDICTED = 1
    RECORDED = 2
    DUPLICATE = 4
    CORRECTED = 8
    SUPERSEDED = 16
    IGNORED = 32

class Budget:
    max_ids: int
    used: int
    joins: list[Join]

class Join:
    stream: str
    windows: Any
    records: Records
    pairing: Pairing | None
    delays: Delays
    budget: Budget | None
    label_timeout: float
    settle_after: float
    default_truth: float
    counters: dict[str, int]
    times: dict[str, float]
    on_review: Callable[[float], float] | None
    thinning: Any
    def __init__(self, stream: str, windows: StreamWindows, records: Records) -> None: ...
    @property
    def now(self) -> float: ...
    @property
    def waited(self) -> float: ...
    def use_budget(self, budget: Budget | None) -> None: ...
    def advance(self, now: float) -> None: ...
    def slide(self) -> None: ...
    def resume(self, now: float) -> None: ...
    def expect_review(self) -> None: ...
