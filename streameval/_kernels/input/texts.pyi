from typing import Any

import numpy as np
from numpy.typing import NDArray

def coded(
    starts: NDArray[Any], data: memoryview, nulls: NDArray[np.bool_] | None
) -> tuple[NDArray[np.int64], list[str]]: ...
def listed(starts: NDArray[Any], data: memoryview) -> list[Any]: ...
