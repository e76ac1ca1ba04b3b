from collections.abc import Callable, Iterable

from .join import Join

class Reader:
    skew: float
    def __init__(
        self,
        join: Join,
        default_model: str,
        timeless: bool = False,
        on_retire: Callable[[str], None] | None = None,
    ) -> None: ...
    def read_events(self, events: Iterable[object]) -> list[tuple[int, str, str]]: ...
    def read_columns(
        self, columns: object, count: int, outcomes: object = None, positions: object = None
    ) -> list[tuple[int, str, str]]: ...
