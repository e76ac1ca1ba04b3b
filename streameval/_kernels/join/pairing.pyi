from collections.abc import Callable
from typing import Any

from ..windows.stream import StreamWindows

class Pairing:
    champion: str
    unordered: bool
    comparisons: dict[int, Any]
    def __init__(
        self, champion: str, windows: StreamWindows, make_comparison: Callable[[Any], Any]
    ) -> None: ...
    def comparison_of(self, model: int) -> Any: ...
