import numpy as np
from numpy.typing import NDArray

BLOCK_ROWS: int
BLOCKS_KEPT: int

class Differences:
    rows: int
    loose_rows: int
    heaviest: float
    loose_weight: float
    loose_total: float
    loose_spread: float
    def levels(self) -> NDArray[np.float64]: ...
    def heavy_rows(self) -> list[tuple[float, float]]: ...
    def dump(self) -> tuple[list[int], list[float], bytes]: ...
    def load(self, state: tuple[list[int], list[float], bytes]) -> None: ...
