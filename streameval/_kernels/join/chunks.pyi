from collections.abc import Sequence
from typing import SupportsBytes

MOST_RECORDS: int

class Chunk:
    number: int
    count: int
    stride: int
    def __init__(
        self, number: int, stride: int, buffers: Sequence[bytes | memoryview] = ...
    ) -> None: ...
    def used(self) -> list[memoryview]: ...
    def save(self, everything: bool) -> SupportsBytes | None: ...
