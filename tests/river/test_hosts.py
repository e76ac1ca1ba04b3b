"""Each program is run with river's metrics and with ours, and has to give the same answer."""

import datetime as dt
import math
import pickle

import pytest
from river import (
    anomaly,
    bandit,
    base,
    cluster,
    datasets,
    dummy,
    ensemble,
    evaluate,
    forest,
    model_selection,
    naive_bayes,
    stats,
    time_series,
    tree,
    utils,
)
from river import metrics as theirs
from sklearn import metrics as sk

from streameval.river import metrics
from streameval.river.wrapper import last_step
from tests.river.data import approval, linear, logistic, phishing, segments

RATES = (0.0001, 0.003, 0.03)


def assert_same(program):
    assert program(metrics) == pytest.approx(program(theirs), rel=1e-9)


def predictions(model, rows):
    made = []
    for x, y in rows:
        if isinstance(last_step(model), base.Classifier):
            made.append(model.predict_proba_one(x).get(y, 0))
        else:
            made.append(model.predict_one(x))
        model.learn_one(x, y)
    return made


@pytest.mark.parametrize("delay", [None, 7])
@pytest.mark.parametrize(
    ("rows", "model", "metric"),
    [
        (phishing, logistic, lambda m: m.Accuracy() + m.F1() + m.MCC() + m.LogLoss()),
        (phishing, logistic, lambda m: m.ROCAUC() + m.ROCAUC(decimals=1) + m.F1()),
        (segments, naive_bayes.GaussianNB, lambda m: m.MacroF1() + m.CohenKappa()),
        (approval, linear, lambda m: m.MAE() + m.RMSE() + m.R2() + m.SMAPE()),
        (segments, lambda: cluster.KMeans(7, seed=1), lambda m: m.Accuracy() + m.AdjustedRand()),
    ],
)
def test_progressive_validation(rows, model, metric, delay):
    def steps(m):
        reports = evaluate.iter_progressive_val_score(
            rows(), model(), metric(m), delay=delay, step=25, measure_memory=True
        )
        return {
            (report["Step"], name): value.get()
            for report in reports
            for name, value in report.items()
            if isinstance(value, m.base.Metric)
        }

    assert_same(steps)
    assert_same(
        lambda m: evaluate.progressive_val_score(rows(), model(), metric(m), delay=delay).get()
    )


def test_an_anomaly_detector_s_scores():
    rows = list(datasets.Shuttle().take(300))
    reports = evaluate.iter_progressive_val_score(
        rows,
        anomaly.LODA(seed=1),
        metrics.ROCAUC() + metrics.RollingPRAUC(100),
        yield_predictions=True,
    )
    reports = list(reports)
    labels, scores = [y for _, y in rows], [report["Prediction"] for report in reports]
    assert reports[-1]["ROCAUC"].get() == pytest.approx(sk.roc_auc_score(labels, scores))
    recent = sk.average_precision_score(labels[-100:], scores[-100:])
    assert reports[-1]["RollingPRAUC"].get() == pytest.approx(recent)


def test_river_s_window_and_ours():
    def score(metric):
        return evaluate.progressive_val_score(phishing(), logistic(), metric).get()

    assert_same(lambda m: score(utils.Rolling(m.F1, window_size=50)))
    assert_same(lambda m: score(utils.Rolling(m.ROCAUC, window_size=50)))
    expected = score(utils.Rolling(theirs.ROCAUC, window_size=50))
    assert score(metrics.RollingROCAUC(50)) == pytest.approx(expected)
    expected = score(utils.Rolling(theirs.LogLoss, window_size=50))
    assert score(metrics.Rolling(metrics.LogLoss(), 50)) == pytest.approx(expected)


def test_river_s_time_window():
    def program(m):
        window, model = utils.TimeRolling(m.RMSE, period=dt.timedelta(days=30)), linear()
        for x, y in approval():
            window.update(y, model.predict_one(x), t=dt.datetime.fromordinal(x["ordinal_date"]))
            model.learn_one(x, y)
        return window.get()

    assert_same(program)


def policy():
    return bandit.EpsilonGreedy(0.3, burn_in=5, seed=1)


def small_forest(kind, **options):
    return kind(n_models=3, seed=1, **options)


HOSTS = {
    "halving classifier": lambda m: model_selection.SuccessiveHalvingClassifier(
        list(map(logistic, RATES)), m.LogLoss(), budget=100
    ),
    "halving regressor": lambda m: model_selection.SuccessiveHalvingRegressor(
        list(map(linear, RATES)), m.MAE(), budget=100
    ),
    "bandit classifier": lambda m: model_selection.BanditClassifier(
        list(map(logistic, RATES)), m.Accuracy(), policy()
    ),
    "bandit regressor": lambda m: model_selection.BanditRegressor(
        list(map(linear, RATES)), m.R2(), policy()
    ),
    "bandit regressor by a loss": lambda m: model_selection.BanditRegressor(
        list(map(linear, RATES)), m.MAE(), policy()
    ),
    "greedy regressor": lambda m: model_selection.GreedyRegressor(
        list(map(linear, RATES)), m.RMSE()
    ),
    "race classifier": lambda m: model_selection.HoeffdingRaceClassifier(
        list(map(logistic, RATES)), m.Accuracy()
    ),
    "ARF classifier": lambda m: small_forest(forest.ARFClassifier, metric=m.Accuracy()),
    "ARF regressor": lambda m: small_forest(
        forest.ARFRegressor, metric=m.MSE(), aggregation_method="mean", disable_weighted_vote=False
    ),
    "SRP classifier": lambda m: small_forest(ensemble.SRPClassifier, metric=m.F1()),
    "SRP regressor": lambda m: small_forest(
        ensemble.SRPRegressor, metric=m.MAE(), disable_weighted_vote=False
    ),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_predicts_the_same_after_cloning_and_across_a_pickle(host):
    rows = phishing(60) if "classifier" in host else approval(60)

    def program(m):
        model = HOSTS[host](m).clone()
        made = predictions(model, rows[:30])
        assert repr(model)
        return made + predictions(pickle.loads(pickle.dumps(model)), rows[30:])

    assert_same(program)


@pytest.mark.parametrize(
    "metric",
    [
        metrics.ROCAUC(),
        metrics.RollingROCAUC(20),
        metrics.Rolling(metrics.ROCAUC(), 20),
        metrics.Rolling(metrics.MacroF1(), 20),
    ],
    ids=repr,
)
def test_a_forest_weighs_its_trees_by_scores_or_windows(metric):
    model = small_forest(forest.ARFClassifier, metric=metric).clone()
    assert sum(predictions(model, phishing(100))[50:]) / 50 > 0.6
    assert all(0.5 < each.get() <= 1 for each in model._metrics)


def test_forecasts():
    def program(m):
        model = time_series.HoltWinters(0.3, 0.1, 0.6, seasonality=12)
        horizon = evaluate.evaluate(datasets.AirlinePassengers(), model, m.MAPE(), horizon=12)
        return horizon.get()

    assert_same(program)


def test_a_track_and_several_outputs():
    def program(m):
        track = evaluate.Track("one", [datasets.Phishing()], m.Accuracy() + m.MicroF1())
        report = next(track.run(tree.HoeffdingTreeClassifier(), datasets.Phishing()))
        average = m.multioutput.MacroAverage(m.MAE())
        average.update({"a": 1, "b": 2}, {"a": 3, "b": 2})
        return [report["MicroF1"].get(), average.get()]

    assert_same(program)


class Wild(base.Regressor):
    """Answers the last target, but for its third prediction."""

    def __init__(self, answer=None):
        self.answer = answer
        self._last = self._rows = 0

    def predict_one(self, x):
        return self.answer if self._rows == 2 else self._last

    def learn_one(self, x, y, **options):
        self._last, self._rows = y, self._rows + 1


@pytest.mark.filterwarnings("ignore:.*cannot score")
@pytest.mark.parametrize("answer", [math.nan, math.inf, 1e200])
@pytest.mark.parametrize("metric", [metrics.MSE(), metrics.R2()], ids=repr)
def test_selection_passes_over_a_diverged_learner(answer, metric):
    for select in (
        model_selection.GreedyRegressor,
        lambda *given: model_selection.SuccessiveHalvingRegressor(*given, budget=30),
    ):
        selector = select([Wild(answer), sound := linear()], metric)
        predictions(selector, approval(30))
        assert selector.best_model is sound


@pytest.mark.filterwarnings("ignore:.*cannot score")
def test_a_bandit_passes_over_a_diverged_learner():
    rewards = bandit.EpsilonGreedy(0.3, reward_obj=metrics.MSE(), burn_in=5, seed=1)
    selector = model_selection.BanditRegressor(
        [Wild(math.nan), sound := linear()], metrics.MSE(), rewards
    )
    predictions(selector, approval(30))
    assert selector.best_model is sound


@pytest.mark.filterwarnings("ignore:.*cannot score")
@pytest.mark.parametrize("answer", [math.nan, math.inf])
def test_an_ensemble_gives_no_vote_to_a_member_that_diverged(answer):
    model = small_forest(
        ensemble.SRPRegressor,
        model=linear(),
        metric=metrics.MAE(),
        disable_weighted_vote=False,
        disable_detector="drift",
    )
    rows = approval(40)
    predictions(model, rows[:1])
    model.models[0].metric.update(40, answer)
    model.models[0].model = dummy.StatisticRegressor(stats.Sum())
    x, _ = rows[-1]
    predictions(model, rows[1:-1])
    sound = [member.predict_one(x) for member in model.models[1:]]
    assert min(sound) <= model.predict_one(x) <= max(sound)
