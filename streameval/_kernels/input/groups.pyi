import numpy as np
from numpy.typing import NDArray

_Indexes = NDArray[np.int64]

def sort_by_code(codes: _Indexes) -> tuple[_Indexes, _Indexes, _Indexes]: ...
