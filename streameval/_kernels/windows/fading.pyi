from ..state.accumulator import Kernel, RowCounter

class FadingWindow(RowCounter):
    half_life: float
    _pattern: Kernel
    _held: Kernel
    _young: Kernel
    def __init__(self, pattern: Kernel, half_life: float) -> None: ...
    def _view(self) -> Kernel: ...
