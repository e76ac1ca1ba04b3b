from .grids import Grid

UNWATCHED: int

class Holds:
    count: int

class Timeline:
    name: str
    fine: Grid
    coarse: Grid | None
    first: int
    coarse_from: int
    coarse_to: int
    first_serial: int
    settles: bool
    holds: dict[int, Holds]
    def __init__(self, name: str, fine: Grid, coarse: Grid | None = None) -> None: ...
    def release_all(self) -> None: ...
    def advance(self, now: float, patience: float, complete: float) -> bool: ...

class StepTimeline(Timeline):
    period: float
    current: int
    settled_end: int
    judged: int
    def __init__(self, period: float) -> None: ...
    def awaited(self) -> int: ...
    def whole(self, end: int) -> int: ...
