from collections.abc import Callable

class Fifo:
    head: int
    tail: int
    stride: int
    def save(self, everything: bool) -> dict[int, bytearray | None]: ...
    def load(
        self, head: int, tail: int, stride: int, chunk_at: Callable[[int], bytes | bytearray]
    ) -> None: ...
