"""A monitored learner scores what it predicted, and behaves as the bare one does."""

import copy
import json
import math
import pickle
import random
import threading
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
from river import (
    active,
    base,
    checks,
    cluster,
    compat,
    compose,
    dummy,
    ensemble,
    evaluate,
    facto,
    feature_extraction,
    forest,
    linear_model,
    model_selection,
    multiclass,
    naive_bayes,
    neighbors,
    optim,
    preprocessing,
    rules,
    stats,
    tree,
)
from river import metrics as theirs

from streameval import Monitor
from streameval.consumers import Producer, Service
from streameval.river import Monitored, metrics
from streameval.river.pending import Prediction
from streameval.river.wrapper import last_step
from tests.consumers.support import FREE, PATIENCE, all_window
from tests.river.data import approval, linear, logistic, phishing, segments


def scores(model, window="all"):
    return model.snapshot()["windows"][window]["metrics"]


def learn(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


class Counting(base.Regressor):
    """Predicts how many rows it has learnt, and counts its predictions."""

    def __init__(self):
        self.rows = self.predictions = 0

    def predict_one(self, x):
        self.predictions += 1
        return self.rows

    def learn_one(self, x, y):
        self.rows += 1


@pytest.mark.parametrize("delay", [None, 1, 9])
@pytest.mark.parametrize(
    ("rows", "make", "metric", "name"),
    [
        (phishing, logistic, theirs.Accuracy, "accuracy"),
        (phishing, logistic, theirs.LogLoss, "log_loss"),
        (phishing, lambda: active.EntropySampler(logistic(), 0, seed=1), theirs.F1, "f1"),
        (segments, tree.HoeffdingTreeClassifier, theirs.MacroF1, "f1_macro"),
        (approval, linear, theirs.MAE, "mae"),
    ],
)
def test_it_agrees_with_progressive_validation(rows, make, metric, name, delay):
    expected = evaluate.progressive_val_score(rows(), make(), metric(), delay=delay).get()
    model = Monitored(make())
    assert evaluate.progressive_val_score(rows(), model, metric(), delay=delay).get() == expected
    assert scores(model)[name] == pytest.approx(expected)
    assert model.counters["unasked"] == model.counters["pending"] == 0


def sampler():
    return active.EntropySampler(linear_model.LogisticRegression(optim.SGD(0.3)), 9, seed=1)


@pytest.mark.parametrize("metric", [theirs.Accuracy, theirs.LogLoss])
@pytest.mark.parametrize(
    "make",
    [
        lambda wrap: wrap(sampler()),
        lambda wrap: wrap(preprocessing.StandardScaler() | sampler()),
        lambda wrap: preprocessing.StandardScaler() | wrap(sampler()),
    ],
    ids=["alone", "around a pipeline", "as a last step"],
)
def test_an_active_learner_gets_only_the_labels_that_it_asks_for(make, metric):
    def run(model):
        *_, report = evaluate.iter_progressive_val_score(phishing(), model, metric(), step=200)
        return report["Samples used"], report[metric.__name__].get()

    model = pickle.loads(pickle.dumps(make(Monitored)))
    used, value = run(model)
    assert (used, value) == run(make(lambda bare: bare))
    wrapper = model[-1] if type(model) is compose.Pipeline else model
    assert wrapper.counters["scored"] == used < 200
    assert wrapper.counters["unasked"] == 0 or wrapper is not model


class Subclass(Monitored):
    pass


@pytest.mark.parametrize("declared", [Monitored, Subclass])
def test_copies_keep_their_class_and_their_model_s_kind(declared):
    model = declared(logistic())
    for twin in (model.clone(), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model)
        assert isinstance(twin, declared)
        assert isinstance(twin, base.Classifier)
        assert repr(twin).startswith(f"{declared.__name__} (")
    assert not isinstance(model.clone({"model": linear()}), base.Classifier)


def test_its_metrics_load_beside_a_pipeline_that_river_cannot_read():
    model = learn(Monitored(logistic()), phishing(20))
    vars(model.model).clear()
    assert scores(pickle.loads(pickle.dumps(model))) == scores(model)


def test_river_s_other_hosts_take_it_for_a_classifier():
    X, y = np.array([list(x.values()) for x, _ in phishing()]), [y for _, y in phishing()]
    fitted = [
        compat.convert_river_to_sklearn(model).fit(X, y).predict_proba(X)
        for model in (
            linear_model.LogisticRegression(),
            Monitored(linear_model.LogisticRegression()),
        )
    ]
    assert fitted[0].tolist() == fitted[1].tolist()


def test_learning_alone_scores_as_predicting_first_does():
    asked, alone = Monitored(logistic()), learn(Monitored(logistic()), phishing())
    evaluate.progressive_val_score(phishing(), asked, metrics.Accuracy())
    assert scores(alone) == scores(asked)
    assert scores(alone)["auc"] > 0.8
    assert alone.counters["unasked"] == alone.counters["scored"] == 200


def test_it_does_not_predict_again():
    model = Monitored(Counting())
    evaluate.progressive_val_score(approval(20), model, metrics.MAE(), delay=3)
    assert model.predictions == 20


def test_a_decision_and_scores_for_one_row_are_one_prediction():
    model = Monitored(tree.HoeffdingTreeClassifier(), task="binary")
    for x, y in phishing():
        model.predict_one(x)
        model.predict_proba_one(x)
        model.learn_one(x, y)
    assert model.counters["pending"] == model.counters["unasked"] == 0
    assert scores(model)["auc"] > 0.8


def test_a_prediction_is_found_by_what_the_features_were():
    model, x = Monitored(Counting()), {"a": [1], "b": np.float64("nan")}
    model.predict_one(x)
    x["a"].append(2)
    model.learn_one(x, 0)
    assert (model.counters["unasked"], model.counters["pending"]) == (1, 1)
    model.learn_one({"b": np.float64("nan"), "a": [1]}, 0)
    assert (model.counters["unasked"], scores(model)["mae"]) == (1, 0)


def test_features_that_differ_a_little_are_different_rows():
    texts = ["a" * size + end for size in range(20) for end in ("", "\0", "b", "š", "😀")]
    values = [*texts, 0, 0.0, 1, 5e-324, None, -1, 2**64 - 1, 2**64, (0,)]
    rows = [{"x": value} for value in values] + [{value: "x"} for value in texts]
    rows += [{}, {"a": 1, "b": 2}, {"a": 2, "b": 1}]
    model = Monitored(Counting())
    for at, x in enumerate(rows):
        model.model.rows = at
        model.predict_one(x)
    for at in random.Random(0).sample(range(len(rows)), len(rows)):
        model.learn_one(dict(reversed(rows[at].items())), at)
    assert (model.counters["unasked"], scores(model)["mae"]) == (0, 0)


def test_a_prediction_that_format_1_stored_is_found():
    model, key = Monitored(Counting()), bytes.fromhex("f4a77acf786dda4fb7e783412a85a55d")
    calls = OrderedDict({1: (key, [Prediction(7, None)])})
    model._pending.__setstate__(
        {"rows": 1, "forgotten": 0, "_limit": 9, "_serial": 1, "_usual_backlog": 0}
        | {"_calls": calls, "_serials": {key: [1]}, "_latest": None}
    )
    model = pickle.loads(pickle.dumps(model))
    model.predict_one({"a": 1.5, "b": "text"})
    learn(model, [({"a": 1.5, "b": "text"}, 7), ({"a": 1.5, "b": "text"}, 0)])
    assert (model.counters["unasked"], model.counters["pending"], scores(model)["mae"]) == (0, 0, 0)


def test_an_old_prediction_for_equal_features_does_not_displace_the_one_just_made():
    model, x = Monitored(Counting()), {"a": 1}
    model.predict_one(dict(x))
    model.learn_one({}, 0)
    for _ in range(5):
        model.learn_one(x, model.predict_one(x))
    assert scores(model)["mae"] == 0


def test_equal_features_made_afresh_for_each_call_are_separate_rows():
    """Python gives a new dict the address of one just freed."""
    model = Monitored(Counting())
    for _ in range(3):
        model.predict_one(json.loads('{"a": 1}'))
    for label in (0, 0, 0, 0, 1, 2):
        model.predict_one(json.loads('{"a": 1}'))
        model.learn_one(json.loads('{"a": 1}'), label)
    assert (model.counters["pending"], model.counters["unasked"], scores(model)["mae"]) == (3, 0, 0)


def test_the_caller_may_change_the_scores_that_it_is_given():
    model = Monitored(logistic())
    model.predict_proba_one(x := {"a": 1}).update({True: 1.0, False: 0.0})
    model.learn_one(x, True)
    assert scores(model)["log_loss"] == pytest.approx(math.log(2))


def test_waiting_predictions_are_bounded():
    model = Monitored(Counting(), max_pending=10)
    for number in range(200):
        model.predict_one({"a": number % 50, "b": "text" * 1000})
        model.predict_one({"unpicklable": lambda: None})
    assert (model.counters["pending"], model.counters["forgotten"]) == (10, 190)
    assert len(pickle.dumps(model._pending)) < 2000


def noisy(x):
    return {name: value + random.random() + np.random.random() for name, value in x.items()}


def small_index():
    return neighbors.SWINN(graph_k=3, maxlen=25, warm_up=10, seed=1)


LEARNERS = {
    "a user's own": Counting,
    "a user's own inside river's": lambda: ensemble.EWARegressor([Counting(), linear()]),
    "random weights": lambda: facto.FMClassifier(seed=1),
    "random features": lambda: feature_extraction.RBFSampler(n_components=2, seed=1) | logistic(),
    "random search": lambda: neighbors.KNNClassifier(engine=small_index()),
    "random search in an ensemble": lambda: ensemble.SRPClassifier(
        neighbors.KNNClassifier(engine=small_index()), n_models=2, seed=1
    ),
    "random asking": lambda: active.EntropySampler(logistic(), seed=1),
    "global generators": lambda: compose.FuncTransformer(noisy) | linear(),
    "forest": lambda: forest.ARFClassifier(n_models=2, seed=1),
    "extra trees": lambda: forest.OXTRegressor(n_models=2, seed=1),
    "mondrian": lambda: forest.AMFClassifier(n_estimators=2, seed=1),
    "rules": lambda: rules.AMRules(n_min=10),
    "bayes": naive_bayes.GaussianNB,
    "one against one": lambda: multiclass.OneVsOneClassifier(logistic()),
    "selection": lambda: model_selection.GreedyRegressor([linear(), linear(0.1)]),
    "scalers": lambda: preprocessing.MinMaxScaler() | preprocessing.RobustScaler() | logistic(),
}


def behaviour(model):
    random.seed(1)
    np.random.seed(1)
    rows = [(x | {f"new {at // 5}": 1.0}, y) for at, (x, y) in enumerate(phishing(50))]
    learn(model, rows[:35])
    scored = isinstance(last_step(model), base.Classifier) and not hasattr(model, "classifiers")
    answers = [(model.predict_proba_one if scored else model.predict_one)(x) for x, _ in rows[35:]]
    return answers, random.random(), np.random.random()


@pytest.mark.parametrize("learner", LEARNERS)
def test_its_own_prediction_leaves_no_trace(learner):
    model = Monitored(LEARNERS[learner]())
    assert behaviour(model) == behaviour(LEARNERS[learner]())
    assert model.counters["scored"] >= 30


def test_a_user_s_model_sees_no_prediction_that_it_was_not_asked_for():
    model = learn(Monitored(ensemble.EWARegressor([Counting(), linear()])), approval(9))
    assert model[0].predictions == 9  # the ensemble's own, as it learns
    assert learn(Monitored(Counting()), approval(9)).predictions == 0


def test_river_s_plain_learners_are_not_copied_for_each_row(monkeypatch):
    model = learn(Monitored(logistic()), phishing(2))
    monkeypatch.setattr(copy, "deepcopy", None)
    assert learn(model, phishing(5)).counters["scored"] == 7


def test_a_pipeline_that_learns_as_it_predicts_learns_no_more():
    with compose.learn_during_predict():
        assert behaviour(Monitored(logistic())) == behaviour(logistic())


def test_a_model_that_cannot_predict_yet_is_skipped():
    class Unfitted(Counting):
        def predict_one(self, x):
            return 1 / self.rows

    for model in (Unfitted(), naive_bayes.GaussianNB(), dummy.NoChangeClassifier()):
        counters = learn(Monitored(model), phishing(5)).counters
        assert (counters["skipped"], counters["scored"]) == (1, 4)


def test_a_model_that_cannot_be_copied_still_learns():
    bare = Counting()
    bare.lock = threading.Lock()
    with pytest.warns(RuntimeWarning, match="skipped a row"):
        model = learn(Monitored(bare), approval(3))
    assert (bare.rows, model.counters["skipped"]) == (3, 3)


def test_a_row_that_cannot_be_scored_is_still_learnt():
    with pytest.warns(RuntimeWarning, match="y_true is nan") as warned:
        model = learn(Monitored(Counting()), [({}, math.nan)] * 2 + [({}, 2)])
    assert (len(warned), model.rows, model.counters["refused"]) == (1, 3, 2)
    assert scores(model)["mae"] == 0


@pytest.mark.parametrize(
    ("make", "rows", "label"), [(logistic, phishing, 2), (linear, approval, math.nan)]
)
def test_a_refusal_warns_in_the_call_that_brought_it(make, rows, label):
    model = learn(Monitored(make()), rows(20))
    with pytest.warns(RuntimeWarning, match="y_true is") as warned:
        model.learn_one(rows(1)[0][0], label)
    assert warned[0].filename == __file__


def test_weights_reach_only_a_model_that_takes_them():
    for make in (linear, lambda: dummy.StatisticRegressor(stats.Mean())):
        results = []
        for model in (make(), Monitored(make())):
            rows = [(x, y, {"w": 0.5 + y % 1}) for x, y in approval(30)]
            results.append(evaluate.progressive_val_score(rows, model, metrics.MAE()).get())
        assert results[0] == results[1] == pytest.approx(scores(model)["mae"])


@pytest.mark.parametrize("asked", [False, True])
def test_mini_batches_are_scored(asked):
    X, y = pd.DataFrame([x for x, _ in phishing()]), pd.Series([y for _, y in phishing()])
    bare, model, right = logistic(), Monitored(logistic()), 0
    for start in range(0, 200, 50):
        batch, labels = X[start : start + 50], y[start : start + 50]
        right += (bare.predict_many(batch) == labels).sum()
        if asked:
            model.predict_proba_many(batch)
            model.predict_many(batch)
        bare.learn_many(batch, labels)
        model.learn_many(batch, labels)
    assert scores(model)["accuracy"] == right / 200
    assert model.counters["unasked"] == (0 if asked else 200)


@pytest.mark.parametrize(("max_pending", "kept"), [(200, 200), (35, 30), (1, 10)])
def test_mini_batches_wait_for_late_labels_within_max_pending(max_pending, kept):
    X, y = pd.DataFrame([x for x, _ in phishing()]), pd.Series([y for _, y in phishing()])
    model, starts = Monitored(logistic(), max_pending=max_pending), range(0, 200, 10)
    for start in starts:
        model.predict_proba_many(X[start : start + 10])
    assert (model.counters["pending"], model.counters["forgotten"]) == (kept, 200 - kept)
    for start in starts[-kept // 10 :]:
        model.learn_many(X[start : start + 10], y[start : start + 10])
    assert model.counters["pending"] == model.counters["unasked"] == 0
    assert scores(model)["log_loss"] == pytest.approx(math.log(2))


def test_it_is_what_it_wraps_inside_pipelines_and_hosts():
    classifier, regressor = Monitored(logistic()), Monitored(linear())
    for kind, model in ((base.Classifier, classifier), (base.Regressor, regressor)):
        assert [each for each in (classifier, regressor) if isinstance(each, kind)] == [model]
    last = Monitored(linear_model.LogisticRegression())
    pipeline = preprocessing.StandardScaler() | last
    bare = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    assert behaviour(pipeline) == behaviour(bare) == behaviour(pipeline.clone())
    assert last.weights == bare[-1].weights
    assert last.counters["scored"] == 35
    selector = learn(model_selection.GreedyRegressor([regressor, linear(0.1)]), approval(20))
    assert scores(regressor)["mae"] == pytest.approx(selector.metrics[0].get())
    classifier.mutate({"LogisticRegression": {"l2": 0.5}})
    assert classifier[-1].l2 == 0.5


def test_copies_carry_on_alone_and_a_clone_starts_afresh():
    rows = phishing(60)
    model = learn(Monitored(logistic(), ["20", "all"], name="v2"), rows[:30])
    model.predict_one(rows[30][0])
    expected = scores(learn(model.clone(), rows), "20")
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert scores(learn(twin, rows[30:]), "20") == expected
        assert (twin.snapshot()["model"], twin.counters["unasked"]) == ("v2", 59)
    assert model.snapshot()["windows"]["all"]["n"] == 30
    assert scores(learn(copy.copy(model), rows[30:]), "20") == scores(model, "20") == expected


def test_time_windows_follow_its_clock():
    now = [1000.0]
    model = Monitored(Counting(), ["1m", "all"], clock=lambda: now[0])
    assert scores(model)["mae"] is None
    model.learn_one({}, 4)
    now[0] += 90
    model.learn_one({}, 2)
    assert (scores(model, "1m")["mae"], scores(model)["mae"]) == (1, 2.5)


class Clock:
    now = 1e6

    def __call__(self):
        return self.now


def test_each_row_counts_at_its_own_time_however_seldom_it_is_read():
    model = Monitored(Counting(), ["1s", "5", "all"], clock=Clock())
    expected = Monitor("regression", windows=["1s", "5", "all"])
    for at, step in enumerate([0.3] * 7 + [-9000, 9000, 9000] + [0.11] * 12 + [-9000] * 2):
        if at == 23:
            model = pickle.loads(pickle.dumps(model))
        model.clock.now += step
        model.learn_one({}, 0)
        expected.observe({"y_true": 0, "y_pred": at}, model.clock.now)
    assert model.snapshot()["windows"] == expected.snapshot("default", 0)["windows"]


@pytest.mark.parametrize(
    ("task", "rows", "make"),
    [
        ("binary", phishing, logistic),
        ("multiclass", segments, naive_bayes.GaussianNB),
        ("regression", approval, linear),
    ],
)
def test_a_service_gets_the_same_numbers_from_its_producer(task, rows, make):
    with (
        Service(task, ingest=FREE, publish=FREE, interval=0.02, state=None) as service,
        Producer(service.endpoints["ingest"], model="live") as producer,
    ):
        model = copy.deepcopy(Monitored(make(), producer=producer).clone())
        learn(model, rows(40))
        producer.flush(PATIENCE)
        assert all_window(service, "default", "live")["metrics"] == scores(model)
        with pytest.warns(RuntimeWarning, match="without its producer"):
            assert scores(pickle.loads(pickle.dumps(model))) == scores(model)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (cluster.KMeans(), {}, "classifier or regressor"),
        (linear(), {"task": "binary"}, "task"),
        (linear(), {"max_pending": 0}, "max_pending"),
        (linear(), {"windows": "1h"}, "windows"),
        (linear(), {"producer": "tcp://127.0.0.1:5555"}, "Producer"),
    ],
)
def test_a_bad_argument_is_named(model, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Monitored(model, **options)


@pytest.mark.parametrize("make", [linear_model.LogisticRegression, linear, sampler])
@pytest.mark.slow
def test_it_passes_river_s_checks_of_an_estimator(make):
    model = Monitored(make())
    for check in checks.yield_checks(model):
        if check.__name__ not in model._unit_test_skips():
            check(model.clone())


def test_predictions_that_never_get_a_label_do_not_make_later_scores_stale():
    model, errors = Monitored(linear_model.LinearRegression(), windows=["200"]), []
    for step in range(300):
        answers = [model.predict_one({"k": k}) for k in range(3)]
        errors.append(abs(10 - answers[step % 3]))
        model.learn_one({"k": step % 3}, 10)
    mae = model.snapshot()["windows"]["200"]["metrics"]["mae"]
    assert mae == pytest.approx(sum(errors[-200:]) / 200)
