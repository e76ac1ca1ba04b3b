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


def _spike(scores, rng):
    return np.where(rng.random(len(scores)) < 0.98, 0.3 + 2e-4 * (scores - 0.5), scores)


def _crowds(count, strays=0.0):
    def crowds(scores, rng):
        centres = rng.uniform(0.25, 0.5, count)[rng.integers(count, size=len(scores))]
        away = rng.choice([-1, 1], len(scores)) * 0.5 ** rng.uniform(9, 40, len(scores))
        crowded = centres + np.where(rng.random(len(scores)) < strays, away, 1e-12 * scores)
        return np.where(rng.random(len(scores)) < 0.02, scores, crowded)

    return crowds


def _places(scores):
    return np.linspace(0, 1, len(scores))


CROWDS = {
    # name: (scores from balanced ones, what the rows are sorted by)
    "a spike": (_spike, None),
    "a spike, rising": (_spike, lambda labels, scores: scores),
    "a spike, spread first": (_spike, lambda labels, scores: abs(scores - 0.3) <= 1e-4),
    "a spike, negatives first": (_spike, lambda labels, scores: labels),
    "95% shrunk to a prior": (
        lambda s, rng: 0.2 + (s - 0.2) * np.where(rng.random(len(s)) < 0.95, 1e-3, 1),
        None,
    ),
    "spikes within spikes": (
        lambda s, rng: 0.3 + (s - 0.5) / 2 * 0.1 ** rng.integers(12, size=len(s)),
        None,
    ),
}
"""Most scores crowd into a narrow range, and the others are spread wide."""
HARD_CROWDS = {
    "a late spike": (lambda s, rng: np.where(_places(s) > 0.5, 0.3 + 1e-7 * s, s), None),
    "a narrowing spike": (lambda s, rng: 0.3 + (s - 0.5) / 2 * 2 ** (-30 * _places(s)), None),
    "30 crowds": (_crowds(30), None),
    "100 crowds with strays": (_crowds(100, strays=0.05), None),
}
"""The crowd comes after its bins have filled, or there are too many for the bins to go round."""


def crowded_scores(shape, count, seed=0):
    crowd, order_by = (CROWDS | HARD_CROWDS)[shape]
    labels, scores = shaped_scores("balanced", count, seed)
    scores = crowd(scores, np.random.default_rng(seed + 1))
    order = slice(None) if order_by is None else order_by(labels, scores).argsort(kind="stable")
    return labels[order], scores[order]
