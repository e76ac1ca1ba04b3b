from ..state.accumulator import Kernel
from .count import CountWindow
from .time import TimeWindow
from .timeline import StepCounts, Timeline

OTHER: str
SEGMENT_BINS: int

class Period:
    steps: TimeWindow
    pending: StepCounts
    expired: StepCounts

class Board:
    total: Kernel
    rings: list[CountWindow]
    periods: list[Period]
    pending: int
    expired: int
    changed: bool

class Boards:
    pattern: Kernel
    sizes: list[int]
    timelines: list[Timeline]
    tags: list[str | None]
    models: dict[str, int]
    values: list[dict[str, int]]
    serial: int
    def __init__(
        self,
        pattern: Kernel,
        sizes: list[int],
        timelines: list[Timeline],
        tags: list[str | None],
        max_models: int,
        max_segments: int,
    ) -> None: ...
    def add_model(self, model: str) -> int: ...
    def board(self, model: int, tag: int = -1, code: int = 0) -> Board: ...
    def of_model(self, model: int) -> list[tuple[int, int, Board]]: ...
