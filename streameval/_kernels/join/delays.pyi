from typing import Any

import numpy as np
from numpy.typing import NDArray

EDGES: NDArray[np.float64]

class Delays:
    labels: NDArray[np.float64]
    decisions: NDArray[np.float64]
    first: float
    last_prediction: float
    last_label: float
    longest_gap: float
    answered: NDArray[np.float64]
    def use(self, labels: Any, decisions: Any, answered: Any) -> None: ...
