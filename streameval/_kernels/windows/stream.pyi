from typing import Any

from ..state.accumulator import Kernel
from .classes import Admission
from .sets import WindowSet
from .timeline import Timeline

MOST_TAGS: int

class StreamWindows:
    pattern: Any
    timelines: list[Timeline]
    tags: list[str | None]
    values: list[dict[str, int]]
    by_model: list[list[list[WindowSet | None]]]
    models: dict[str, int]
    serial: int
    keeps_predictions: bool
    admission: Admission | None
    def __init__(self, pattern: Kernel) -> None: ...
    def reopen(self) -> None: ...
    def flush(self) -> None: ...
    def rest(self) -> None: ...
