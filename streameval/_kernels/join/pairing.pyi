from collections.abc import Callable
from typing import Any

from ..windows.sets import Boards
from .records import Records

class Pairing:
    champion: str
    comparisons: dict[int, Any]
    since: int
    def __init__(
        self, champion: str, boards: Boards, records: Records, make_comparison: Callable[[Any], Any]
    ) -> None: ...
