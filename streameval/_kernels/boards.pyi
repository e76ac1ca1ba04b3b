from .ring import Ring
from .sinks import Kernel
from .steps import Steps
from .timeline import StepCounts, Timeline

OTHER: str
SEGMENT_BINS: int

class Period:
    steps: Steps
    pending: StepCounts
    expired: StepCounts

class Board:
    total: Kernel
    rings: list[Ring]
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
