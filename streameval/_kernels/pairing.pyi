from collections.abc import Callable
from typing import Any

from .boards import Boards
from .records import Records

class Pairing:
    champion: str
    duels: dict[int, Any]
    since: int
    def __init__(
        self, champion: str, boards: Boards, records: Records, make_duel: Callable[[Any], Any]
    ) -> None: ...
