from collections.abc import Iterable
from typing import Any

from .codebook import Codebook

class Encoder:
    codebook: Codebook
    @property
    def settings(self) -> dict[str, Any]: ...

class RegressionEncoder(Encoder): ...

class BinaryEncoder(Encoder):
    threshold: float
    def __init__(self, threshold: float, classes: Iterable[object] | None) -> None: ...

class MulticlassEncoder(Encoder):
    def __init__(self, classes: Iterable[object] | None) -> None: ...
