"""What holds for every metric: its value, its laws, and its likeness to river's own."""

import copy
import inspect
import pickle

import pytest
from river import anomaly, cluster, linear_model, preprocessing
from river import metrics as theirs

from streameval.river import metrics
from tests.river.cases import CASES, fed

every = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
SHARED = [case for case in CASES if hasattr(theirs, case.name)]
ESTIMATED_BY_RIVER = {"RollingPRAUC"}


def near(value):
    return pytest.approx(value, rel=1e-12)


@every
@pytest.mark.parametrize("weighted", [False, True])
def test_a_metric_equals_scikit_learn(case, weighted):
    rows = case.rows(weighted)
    value = fed(case.make(), rows).get()
    assert type(value) is float
    assert value == near(case.expected(rows))


@pytest.mark.parametrize("beta", [0, 0.3, 3, 1e200])
def test_right_decisions_score_exactly_1(beta):
    rows = [(label, label, weight) for label in (True, False) for weight in (0.1, 0.7, 1e100)]
    for kind in (metrics.FBeta, metrics.MacroFBeta, metrics.MicroFBeta, metrics.WeightedFBeta):
        assert fed(kind(beta), rows).get() == 1


@every
def test_an_empty_metric_reads_0_and_is_truthy(case):
    metric = case.make()
    assert metric
    assert metric.get() == 0


@every
def test_reverting_and_merging_give_the_value_of_the_rows_that_remain(case):
    rows = case.rows()
    whole = fed(case.make(), rows)
    first, second = fed(case.make(), rows[:50]), fed(case.make(), rows[50:])
    first.merge(second)
    assert first.get() == near(whole.get())
    for y_true, y_pred, w in rows[:50]:
        whole.revert(y_true=y_true, y_pred=y_pred, w=w)
    assert whole.get() == near(second.get())


@every
def test_copies_carry_on_alone_and_a_clone_starts_empty(case):
    rows = case.rows()
    metric = fed(case.make(), rows[:50])
    metric.note = "kept"
    before = metric.get()
    expected = fed(case.make(), rows).get()
    copies = [pickle.loads(pickle.dumps(metric, protocol)) for protocol in (0, 5)]
    for twin in [*copies, copy.deepcopy(metric), metric.clone(include_attributes=True)]:
        assert fed(twin, rows[50:]).get() == near(expected)
        assert twin.note == "kept"
    assert fed(metric.clone(), rows).get() == near(expected)
    assert metric.get() == before


@every
def test_a_window_reads_as_a_fresh_metric_of_its_rows(case):
    rows = case.rows()
    window = fed(metrics.Rolling(case.make(), 37), rows)
    assert window.get() == near(fed(case.make(), rows[-37:]).get())


@every
@pytest.mark.parametrize("bad", [{"w": -1}, {"w": float("nan")}, {"y_true": float("nan")}])
def test_a_refused_row_changes_nothing(case, bad):
    rows = case.rows()
    metric = fed(case.make(), rows)
    before = pickle.dumps(metric)
    with pytest.raises(ValueError, match=f"{next(iter(bad))} is"):
        metric.update(**{"y_true": rows[0][0], "y_pred": rows[0][1]} | bad)
    assert pickle.dumps(metric) == before


@pytest.mark.parametrize("case", SHARED, ids=lambda case: case.name)
def test_a_metric_looks_like_river_s(case):
    ours, original = case.make(), case.make(theirs)

    for name in ("bigger_is_better", "requires_labels", "works_with_weights", "_fmt"):
        assert getattr(ours, name, None) == getattr(original, name, None)
    for name in {name for name in dir(original) if name[0] != "_"}:
        assert hasattr(ours, name)
    for model in (
        linear_model.LogisticRegression(),
        linear_model.LinearRegression(),
        cluster.KMeans(),
        anomaly.HalfSpaceTrees(),
        anomaly.QuantileFilter(anomaly.HalfSpaceTrees(), 0.9),
    ):
        for each in (model, preprocessing.MinMaxScaler() | model):
            assert ours.works_with(each) == original.works_with(each)
    for kind in type(original).__mro__:
        module = metrics.base if kind.__module__ == "river.metrics.base" else metrics
        assert isinstance(ours, getattr(module, kind.__name__, kind))
    assert repr(ours) == repr(original).replace("-0", "0")
    if case.name not in ESTIMATED_BY_RIVER:
        rows = case.rows(weighted=False)
        assert fed(ours, rows).get() == near(fed(original, rows).get())
        assert ours._fmt == "" or str(ours) == str(original)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize(
    "name", [name for name in theirs.__all__ if getattr(metrics, name) is not getattr(theirs, name)]
)
def test_a_class_and_its_methods_have_river_s_signatures(name):
    kinds = getattr(metrics, name), getattr(theirs, name)
    assert parameters(kinds[0]) == parameters(kinds[1])
    ours, original = (kind(*[2] * ("FBeta" in name)) for kind in kinds)
    for method, _ in inspect.getmembers(kinds[1], inspect.isroutine):
        if not method.startswith("_"):
            assert parameters(getattr(ours, method)) == parameters(getattr(original, method))


def test_a_window_shows_its_arguments():
    assert list(inspect.signature(metrics.Rolling).parameters) == [
        "metric",
        "window_size",
        "kwargs",
    ]
    assert parameters(metrics.Rolling(metrics.MAE(), 2).update) == parameters(theirs.MAE().update)


def test_other_names_are_river_s_own():
    from streameval.river.metrics import AdjustedRand, base
    from streameval.river.metrics.base import Metric
    from streameval.river.metrics.multioutput import MacroAverage

    assert (AdjustedRand, base) == (theirs.AdjustedRand, theirs.base)
    assert (Metric, MacroAverage) == (theirs.base.Metric, theirs.multioutput.MacroAverage)
    names = {}
    exec("from streameval.river.metrics import *", names)
    assert set(theirs.__all__) <= names.keys() & set(dir(metrics))
    assert names["MAE"] is metrics.MAE is not theirs.MAE
    with pytest.raises(AttributeError, match=r"streameval\.river\.metrics.*Nonesuch"):
        _ = metrics.Nonesuch


@pytest.mark.parametrize(
    ("metric", "name", "value"),
    [
        (metrics.FBeta(2, pos_val="a"), "beta", 2),
        (metrics.FBeta(2, pos_val="a"), "pos_val", "a"),
        (metrics.ROCAUC(50, "a"), "n_thresholds", 50),
        (metrics.ROCAUC(decimals=3), "decimals", 3),
        (metrics.ROCAUC(50, "a"), "pos_val", "a"),
        (metrics.RollingPRAUC(7, "a"), "window_size", 7),
        (metrics.RollingPRAUC(7, "a"), "pos_val", "a"),
        (metrics.ClassificationReport(4), "decimals", 4),
    ],
    ids=lambda value: type(value).__name__,
)
def test_arguments_survive_cloning_and_pickling(metric, name, value):
    assert getattr(metric.clone(), name) == value
    assert getattr(pickle.loads(pickle.dumps(metric)), name) == value
    assert getattr(metric.clone({name: 3}), name) == 3


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (metrics.MAE(), metrics.MSE(), "MSE into MAE"),
        (metrics.F1(), metrics.F1(pos_val="a"), "pos_val"),
        (metrics.FBeta(1), metrics.FBeta(2), "beta"),
        (metrics.F1(), metrics.F1(theirs.ConfusionMatrix()), "river's own"),
        (metrics.RollingROCAUC(5), metrics.RollingROCAUC(6), "window_size"),
        (metrics.Rolling(metrics.MAE, 5), metrics.Rolling(metrics.MSE, 5), "metric"),
        (metrics.MAE() + theirs.MSE(), metrics.MAE() + theirs.MSE(), "river's own"),
    ],
)
def test_unlike_metrics_do_not_merge(first, second, cause):
    with pytest.raises(ValueError, match=cause):
        first.merge(second)


@pytest.mark.parametrize("kind", [metrics.MAE, metrics.Accuracy, metrics.F1, metrics.ROCAUC])
def test_a_row_that_never_came_cannot_be_reverted(kind):
    metric = fed(kind(), [(1, 1)])
    with pytest.raises(ValueError, match="not counted"):
        metric.revert(0, 1)


def test_a_subclass_s_own_update_and_get_are_used():
    class Clipped(metrics.MAE):
        def update(self, y_true, y_pred, w=1.0):
            super().update(y_true, min(y_pred, 5), w)

        def revert(self, y_true, y_pred, w=1.0):
            super().revert(y_true, min(y_pred, 5), w)

        def get(self):
            return -super().get()

    assert fed(metrics.Rolling(Clipped(), 2), [(0, 70), (0, 1), (0, 9)]).get() == -3


def test_a_subclass_s_eval_is_refused_rather_than_ignored():
    with pytest.raises(TypeError, match="_eval"):
        type("Cubed", (metrics.MAE,), {"_eval": lambda self, y_true, y_pred: 0})
