"""The demo's learners and data. Importing river takes a second, so only the demo imports this."""

import random
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from river import datasets, linear_model, preprocessing

WARM_UP = 500
"""Rows that the learner has seen before its first prediction goes out."""

MIXED_UP = 0.5
"""The share of rows that the fault gives another row's features."""


class Scenario(NamedTuple):
    stream: str
    model: str
    story: str
    metric: str
    """The metric that the demo sums up with."""
    data: Callable[[], Any]
    learner: Callable[[], Any]


SCENARIOS = {
    "binary": Scenario(
        "shuttle",
        "logistic",
        "Logistic regression is learning to spot anomalies in Space Shuttle sensor data.",
        "f1",
        datasets.Shuttle,
        linear_model.LogisticRegression,
    ),
    "multiclass": Scenario(
        "segments",
        "softmax",
        "Softmax regression is learning to sort patches of photos into seven classes.",
        "accuracy",
        datasets.ImageSegments,
        linear_model.SoftmaxRegression,
    ),
    "regression": Scenario(
        "approval",
        "linear",
        "Linear regression is learning to predict an approval rating from five polls.",
        "r2",
        datasets.TrumpApproval,
        lambda: linear_model.LinearRegression(intercept_lr=0.1),
    ),
}


def predictions(task: str, healthy: int) -> Iterator[dict[str, Any]]:
    """Endless events from a learner that predicts each row and then learns from it.

    After ``healthy`` events its input is disturbed in a way that no learner can adapt to.
    """
    scenario = SCENARIOS[task]
    rng = random.Random(0)
    rows = list(scenario.data())
    rng.shuffle(rows)
    learner = preprocessing.StandardScaler() | scenario.learner()
    source = cycle(rows)
    for features, label in islice(source, WARM_UP):
        learner.learn_one(features, label)

    def events() -> Iterator[dict[str, Any]]:
        for index, (features, label) in enumerate(source):
            if index >= healthy and rng.random() < MIXED_UP:
                features = rng.choice(rows)[0]
            if task == "regression":
                yield {"y_true": label, "y_pred": learner.predict_one(features)}
            else:
                scores = learner.predict_proba_one(features)
                yield {"y_true": label, "y_score": scores[True] if task == "binary" else scores}
            learner.learn_one(features, label)

    # The loading and warming up above happen now, not while the first event is awaited.
    return events()
