from .sinks import Kernel, Sink

class Fade(Sink):
    half_life: float
    _pattern: Kernel
    _held: Kernel
    _young: Kernel
    def __init__(self, pattern: Kernel, half_life: float) -> None: ...
    def _view(self) -> Kernel: ...
