"""river's bundled data, and small learners for it."""

from functools import cache

from river import datasets, linear_model, optim, preprocessing


@cache
def _rows(name):
    return list(getattr(datasets, name)().take(300))


def phishing(count=200):
    return [(dict(x), y) for x, y in _rows("Phishing")[:count]]


def segments(count=100):
    return [(dict(x), y) for x, y in _rows("ImageSegments")[:count]]


def approval(count=200):
    return [(dict(x), y) for x, y in _rows("TrumpApproval")[:count]]


def logistic(rate=0.05):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(rate))


def linear(rate=0.01):
    model = linear_model.LinearRegression(optim.SGD(rate), intercept_lr=0.1)
    return preprocessing.StandardScaler() | model
