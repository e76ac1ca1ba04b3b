from collections.abc import Callable

STEPS: int
LONG_AGO: int

class Grid:
    def index(self, ts: float) -> int: ...
    def moment(self, index: int) -> float: ...

class StepGrid(Grid):
    def __init__(self, period: float, parts: int = ...) -> None: ...

class CalendarGrid(Grid):
    bounds: Callable[[float], tuple[float, float]]
    earliest: float
    def forget(self) -> None: ...
    def __init__(self, bounds: Callable[[float], tuple[float, float]]) -> None: ...
