"""Seeded streams with something in every view: two models, segments, late labels and an alert."""

import numpy as np

from streameval import Monitor
from streameval.monitor.events import Event

START = 1.8e9
STREAMS = {"binary": "fraud", "multiclass": "tickets", "regression": "delivery"}
CLASSES = ["billing", "bug", "login", "refund", "shipping"]
COUNTRIES = ["BR", "DE", "FR", "IN", "JP", "US"]
RULES = {
    "binary": {"name": "auc-low", "metric": "auc", "below": 0.88},
    "multiclass": {"name": "accuracy-low", "metric": "accuracy", "below": 0.7},
    "regression": {"name": "mae-high", "metric": "mae", "above": 5},
}


def settings(task):
    return {
        "task": task,
        "windows": ["2000", "15m", "all"],
        "segments": ["country"],
        "champion": "v1",
        "settle_after": "1m",
        "alerts": [RULES[task] | {"window": "2000"}],
        **({"classes": CLASSES} if task == "multiclass" else {}),
    }


def batches(task, rng, first, count, disturbed=False):
    """The columns of two models' predictions, and of the labels for nearly all of them."""
    ids, place = np.arange(first, first + count), rng.integers(len(COUNTRIES), size=count)
    tags = {"country": [COUNTRIES[at] for at in place]}
    truth = {
        "binary": (rng.random(count) < 0.2).astype(int),
        "multiclass": rng.choice(len(CLASSES), count, p=[0.35, 0.25, 0.2, 0.12, 0.08]),
        "regression": rng.gamma(9, 4, count),
    }[task]
    for model, skill in (("v1", 1.0), ("v2", 0.5 if disturbed else 1.15)):
        skill = skill * (0.8 + 0.08 * place)
        if task == "binary":
            evidence = 2 * skill * (truth - 0.5) + rng.normal(size=count)
            answer = {"y_score": 1 / (1 + np.exp(1.4 - 2.2 * evidence))}
        elif task == "multiclass":
            signal = np.eye(len(CLASSES))[truth] * 2 * skill[:, None]
            odds = np.exp(2 * (signal + rng.normal(size=signal.shape)))
            answer = {"y_score": odds / odds.sum(axis=1, keepdims=True)}
        else:
            answer = {"y_pred": truth + rng.normal(3 * disturbed * (model == "v2"), 5 / skill)}
        yield {"model": model, "id": ids, "tags": tags, **answer}
    known = ids % 200 != 0
    labels = [CLASSES[at] for at in truth[known]] if task == "multiclass" else truth[known]
    yield {"id": ids[known], "y_true": labels}


def simulate(task, steps=6, seconds=60, rows=1000, disturbed=lambda step: step >= 4, start=START):
    """Returns a monitor, and the snapshots that it made after each step."""
    rng, monitor = np.random.default_rng(0), Monitor(stream=STREAMS[task], **settings(task))
    rounds = []
    for step in range(steps):
        now = start + step * seconds
        for columns in batches(task, rng, step * rows, rows, disturbed(step)):
            assert not monitor.observe_columns(Event(**columns), len(columns["id"]), now)
        rounds.append(monitor.snapshots(now))
    return monitor, rounds
