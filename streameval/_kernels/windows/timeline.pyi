from .grids import Grid

class Timeline:
    name: str
    fine: Grid
    coarse: Grid | None
    first_fine: int
    first_coarse: int
    first_serial: int
    def __init__(self, name: str, fine: Grid, coarse: Grid | None = None) -> None: ...
    def release_all(self) -> None: ...
    def advance(self, now: float, patience: float) -> bool: ...

class StepTimeline(Timeline):
    period: float
    settles: bool
    current: int
    settled_end: int
    def __init__(self, period: float) -> None: ...
