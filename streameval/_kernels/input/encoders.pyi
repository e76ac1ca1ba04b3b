from collections.abc import Iterable
from typing import Any

from .codebook import Codebook
from .lock import Lock

class Encoder:
    codebook: Codebook
    lock: Lock
    logits: bool
    ignore: int | float | str | None
    top_k: int
    def encode_label(self, field: str, value: object) -> float: ...
    @property
    def settings(self) -> dict[str, Any]: ...

class RegressionEncoder(Encoder): ...

class BinaryEncoder(Encoder):
    threshold: float
    def __init__(
        self,
        threshold: float,
        classes: Iterable[object] | None,
        logits: bool,
        ignore: object = None,
    ) -> None: ...

class MulticlassEncoder(Encoder):
    def __init__(
        self,
        classes: Iterable[object] | None,
        logits: bool,
        ignore: object = None,
        top_k: int | None = None,
    ) -> None: ...

def float32_twin(threshold: float) -> float: ...
