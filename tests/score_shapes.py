"""Score distributions that real models produce and that fixed bins resolve badly."""

import numpy as np


def _sigmoid(logits):
    return np.exp(-np.logaddexp(0, -logits))


SHAPES = {
    # name: (share of positives, scores from a signal that is N(0, 1), plus 1.5 for a positive)
    "balanced": (0.5, lambda signal: _sigmoid(1.5 * signal - 1.125)),
    "logit": (0.5, lambda signal: 4 * signal - 3),
    "click rate 1e-4": (0.02, lambda signal: 1e-4 * np.exp(0.5 * signal)),
    "saturated": (0.5, lambda signal: _sigmoid(20 * signal - 15).astype(np.float32)),
    "near 1": (0.9, lambda signal: 1 - 1e-6 * np.exp(-signal)),
    "0.7 ± 1e-5": (0.5, lambda signal: 0.7 + 1e-5 * np.tanh(signal / 2)),
    "integer": (0.3, lambda signal: np.round(600 + 80 * signal)),
    "naive Bayes": (0.4, lambda signal: _sigmoid(60 * signal - 45)),
    "rare class": (0.001, lambda signal: _sigmoid(1.5 * signal - 8)),
}


def shaped_scores(shape, count, seed=0):
    """Labels and scores, as arrays."""
    prevalence, scores_from = SHAPES[shape]
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < prevalence).astype(np.int64)
    return labels, scores_from(rng.normal(size=count) + 1.5 * labels).astype(np.float64)


def spike_among_spread(count, seed=0):
    """The histogram's weak case: 98% of scores within 1e-4 of one value, the rest anywhere."""
    labels, scores = shaped_scores("balanced", count, seed)
    rng = np.random.default_rng(seed + 1)
    return labels, np.where(rng.random(count) < 0.98, 0.3 + 2e-4 * (scores - 0.5), scores)
