from enum import IntEnum

from .accumulator import Kernel

class Total(IntEnum):
    TARGET = 0
    TARGET_SQUARED = 1
    ERROR = 2
    ERROR_SQUARED = 3
    ERROR_FOURTH = 4
    ABSOLUTE = 5
    RELATIVE = 6
    TARGET_SIZE = 7
    TARGET_CUBED = 8
    TARGET_FOURTH = 9
    RELATIVE_SQUARED = 10
    ERROR_BY_TARGET = 11
    WEIGHED_SQUARED = 12

class RegressionKernel(Kernel):
    @property
    def _older_rows(self) -> int: ...
    @property
    def _zero_targets(self) -> tuple[int, int]: ...
    def _whole(self) -> RegressionKernel: ...
    def _mean(self, total: int, root: bool = False) -> float: ...
    def _explained(self, forgive_bias: bool = False) -> float: ...
    def _wape(self) -> float: ...
    def _quantile(self, share: float) -> float: ...
    def _weights(self, nonzero: bool = False) -> tuple[float, float]: ...
    def _exact(self) -> list[int]: ...
