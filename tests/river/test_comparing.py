"""Two learners on the same rows get the verdict that their paired predictions would."""

import pickle

import numpy as np
import pytest
from river import base, datasets, evaluate, linear_model, optim, preprocessing, tree

from streameval import Comparison
from streameval.river import Monitored, metrics


class Reads(base.Classifier):
    """Its score is one of the features."""

    def __init__(self, feature):
        self.feature = feature

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return {False: 1 - x[self.feature], True: x[self.feature]}


def rows(count=600):
    rng = np.random.default_rng(0)
    good, poor = rng.random((2, count)).tolist()
    return [
        ({"good": g, "poor": p}, bool(rng.random() < g)) for g, p in zip(good, poor, strict=True)
    ]


def pair(**options):
    champion, challenger = (Monitored(Reads(name), **options) for name in ("poor", "good"))
    return champion, challenger, challenger.compare_with(champion)


def paired(data):
    comparison = Comparison("binary")
    for x, y in data:
        comparison.update(y, x["poor"], x["good"])
    return comparison


def reading(comparison):
    return comparison.n, comparison.verdict, comparison.reason, comparison.interval


@pytest.mark.parametrize("in_step", [True, False])
def test_slow_positives_are_compared_in_the_order_of_their_predictions(in_step):
    data, (*learners, comparison) = rows(), pair()
    steps = [(at, "predict_one", (x,)) for at, (x, _) in enumerate(data)]
    steps += [(at + 1.5 + 100 * y, "learn_one", (x, y)) for at, (x, y) in enumerate(data)]
    for group in [learners] if in_step else [[each] for each in learners]:
        for _, method, arguments in sorted(steps, key=lambda step: step[0]):
            for learner in group:
                getattr(learner, method)(*arguments)
    expected = paired(data)
    assert (comparison.n, comparison.verdict) == (600, "better")
    assert comparison.difference == pytest.approx(expected.difference)
    assert comparison.interval == pytest.approx(expected.interval, rel=0.05)


def test_only_shared_rows_count_and_a_pickle_carries_on():
    data, (champion, challenger, comparison) = rows(), pair()
    for at, (x, y) in enumerate(data):
        champion.learn_one(x, y)
        if at == 300:
            champion, challenger, comparison = pickle.loads(
                pickle.dumps((champion, challenger, comparison))
            )
        if at % 3 == 0:
            challenger.learn_one(x, y)
    assert reading(comparison) == reading(paired(data[::3]))


def test_a_prediction_that_is_never_labelled_holds_nothing_up():
    data, (*learners, comparison) = rows(), pair()
    for learner in learners:
        learner.predict_one({"good": 0.5, "poor": 0.5})
        for x, y in data:
            learner.learn_one(x, y)
    assert (comparison.n, comparison.verdict) == (600, "better")
    assert comparison.interval[1] == pytest.approx(paired(data).interval[1] + 1 / 600)


def test_many_missing_labels_are_waited_for_only_so_long():
    data, (*learners, comparison) = rows(), pair(max_pending=20)
    for at, (x, y) in enumerate(data):
        for learner in learners:
            learner.predict_one(x)
            if at % 2:
                learner.learn_one(x, y)
    assert 285 <= comparison.n <= 300
    assert comparison.verdict == "better"


def test_a_tree_is_compared_with_a_binary_learner_under_river_s_delay():
    slow = preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.SGD(1e-4))
    champion, challenger = Monitored(tree.HoeffdingTreeClassifier()), Monitored(slow)
    comparison = challenger.compare_with(champion)
    for each in champion, challenger:
        evaluate.progressive_val_score(datasets.Phishing(), each, metrics.LogLoss(), delay=10)
    assert comparison.n == champion.counters["scored"] < 1250
    assert (comparison.verdict, comparison.loss) == ("worse", "brier")


def test_what_cannot_be_compared_is_refused():
    learner = Monitored(Reads("good"))
    for other in learner, learner.model, Monitored(linear_model.LinearRegression()):
        with pytest.raises(ValueError, match=r"another Monitored|with a regressor"):
            learner.compare_with(other)


def test_the_champion_s_weights_count_if_it_takes_them():
    data, (champion, challenger, comparison) = rows(50), pair(weighted=True)
    for x, y in data:
        challenger.learn_one(x, y)
        champion.learn_one(x, y, w=2)
    assert comparison.challenger.confusion_matrix.sum() == 100
