"""The demo's learners and data. Importing river takes a second, so only the demo imports this."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from river import datasets, linear_model, naive_bayes, optim, preprocessing, tree

WARM_UP = {"binary": 20_000, "multiclass": 500, "regression": 500}
"""Rows that the learners have seen before their first prediction goes out."""

TAG = "site"
SITES = ("north", "south", "west")
BROKEN_SITE = "west"

MISHAP = 0.01
"""The share of labels that never come, that come twice, and that are wrong at first: each."""

Event = dict[str, Any]


class Scenario(NamedTuple):
    stream: str
    story: str
    metric: str
    """The metric that the demo sums up with."""
    limit: str
    """Where an alert on that metric fires."""
    data: Callable[[], Any]
    learners: dict[str, Callable[[], Any]]
    """The first is the champion."""


class Moment(NamedTuple):
    """One row's prediction from each model, and the labels of earlier rows that arrive now."""

    predictions: list[Event]
    labels: list[Event]


SCENARIOS = {
    "binary": Scenario(
        "shuttle",
        "Two models spot anomalies in Space Shuttle sensor data. Labels come late.",
        "auc",
        "below = 0.8",
        datasets.Shuttle,
        {
            # It learns slowly, so that its scores hold steady until the fault.
            "logistic": lambda: linear_model.LogisticRegression(optim.SGD(0.0003)),
            "tree": tree.HoeffdingTreeClassifier,
        },
    ),
    "multiclass": Scenario(
        "photos",
        "Two models sort patches of photos into seven classes. Labels come late.",
        "accuracy",
        "below = 0.5",
        datasets.ImageSegments,
        {"softmax": linear_model.SoftmaxRegression, "bayes": naive_bayes.GaussianNB},
    ),
    "regression": Scenario(
        "approval",
        "Two models predict an approval rating from five polls. Labels come late.",
        "mae",
        "above = 1.3",
        datasets.TrumpApproval,
        {
            "linear": lambda: linear_model.LinearRegression(intercept_lr=0.1),
            "tree": tree.HoeffdingTreeRegressor,
        },
    ),
}


def moments(task: str, healthy: int, delay: int) -> Iterator[Moment]:
    """Endless rows, whose labels come up to ``delay`` rows later and are then learnt from.

    After ``healthy`` rows, and for as many, the models are shown the same features for every row
    of one site. Then it begins again.
    """
    scenario = SCENARIOS[task]
    rng = random.Random(0)
    rows = list(scenario.data())
    rng.shuffle(rows)
    scaler: Any = preprocessing.StandardScaler()
    learners = {name: make() for name, make in scenario.learners.items()}

    def learn(features: Any, label: Any) -> None:
        scaler.learn_one(features)
        scaled = scaler.transform_one(features)
        for learner in learners.values():
            learner.learn_one(scaled, label)

    def predict(learner: Any, scaled: Any) -> Event:
        if task == "regression":
            return {"y_pred": learner.predict_one(scaled)}
        scores = learner.predict_proba_one(scaled)
        return {"y_score": scores[True] if task == "binary" else scores}

    source, stuck = cycle(rows), max(rows, key=lambda row: row[1])[0]
    for row in islice(source, WARM_UP[task]):
        learn(*row)

    def run() -> Iterator[Moment]:
        due: defaultdict[int, list[tuple[int, Any, Any]]] = defaultdict(list)
        for index, (features, label) in enumerate(source):
            site = rng.choice(SITES)
            broken = index // healthy % 2 and site == BROKEN_SITE
            scaled = scaler.transform_one(stuck if broken else features)
            common = {"id": index, "tags": {TAG: site}}
            predictions = [
                common | {"model": name} | predict(learner, scaled)
                for name, learner in learners.items()
            ]
            mishaps = {0: [], 1: [label, label], 2: [rng.choice(rows)[1], label]}
            told = mishaps.get(int(rng.random() / MISHAP), [label])
            waits = sorted(rng.randint(delay // 2, delay) for _ in told)
            for wait, value in zip(waits, told, strict=True):
                due[index + wait].append((index, features, value))
            arrived = due.pop(index, [])
            for _, known, value in arrived:
                learn(known, value)
            yield Moment(predictions, [{"id": id, "y_true": value} for id, _, value in arrived])

    # The loading and warming up above happen now, not while the first row is awaited.
    return run()
