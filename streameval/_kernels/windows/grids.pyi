from collections.abc import Callable

STEPS: int
NEVER: int

class Grid:
    def index(self, ts: float) -> int: ...
    def moment(self, index: int) -> float: ...

class StepGrid(Grid):
    def __init__(self, period: float, parts: int = ...) -> None: ...

class CalendarGrid(Grid):
    bounds: Callable[[float], tuple[float, float]]
    def __init__(self, bounds: Callable[[float], tuple[float, float]]) -> None: ...
