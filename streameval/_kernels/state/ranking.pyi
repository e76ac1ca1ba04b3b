import numpy as np
from numpy.typing import NDArray

PROBABILITY_SLIP: float

class Ranking:
    auc: float
    auc_error: float
    average_precision: float
    average_precision_error: float
    ks: float
    negatives: float
    positives: float
    lowest: float
    highest: float
    negative_variance: float
    positive_variance: float

def rank(bins: NDArray[np.float64]) -> Ranking: ...
def as_probabilities(bins: NDArray[np.float64]) -> NDArray[np.float64]: ...
def loss_variations(bins: NDArray[np.float64]) -> list[float]: ...
