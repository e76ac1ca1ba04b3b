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

class RegressionKernel(Kernel):
    def _mean(self, total: int, root: bool = False) -> float: ...
    def _weight(self, squared: bool = False) -> float: ...
    def _explained(self, forgive_bias: bool = False) -> float: ...
    def _exact(self, *totals: int) -> list[int]: ...
