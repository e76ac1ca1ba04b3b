from collections.abc import Iterable
from typing import Any

from .codebook import Codebook
from .guard import Guard

class Encoder:
    codebook: Codebook
    guard: Guard
    @property
    def settings(self) -> dict[str, Any]: ...

class RegressionEncoder(Encoder): ...

class BinaryEncoder(Encoder):
    threshold: float
    def __init__(self, threshold: float, classes: Iterable[object] | None) -> None: ...

class MulticlassEncoder(Encoder):
    def __init__(self, classes: Iterable[object] | None) -> None: ...
