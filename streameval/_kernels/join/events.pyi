from collections.abc import Iterable

from .join import Join

FARTHEST_AHEAD: int

class Reader:
    def __init__(self, join: Join, default_model: str) -> None: ...
    def read_events(self, events: Iterable[object]) -> list[tuple[int, str, str]]: ...
    def read_columns(self, columns: object, count: int) -> list[tuple[int, str, str]]: ...
