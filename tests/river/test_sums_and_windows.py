"""``a + b``, and `Rolling`."""

import copy
import pickle

import pytest
from river import metrics as theirs
from sklearn import metrics as sk

from streameval.river import metrics
from tests.river.cases import fed, rows_of

SCORED = [row[:2] for row in rows_of("score")]
DECIDED = [(y_true, scores[True] > 0.5) for y_true, scores in SCORED]
VALUES = [row[:2] for row in rows_of("value")]


@pytest.mark.parametrize(
    "total",
    [
        lambda: metrics.Accuracy() + metrics.F1() + metrics.LogLoss(),
        lambda: theirs.Accuracy() + metrics.F1() + metrics.LogLoss(),
        lambda: metrics.Accuracy() + theirs.F1() + theirs.LogLoss(),
        lambda: metrics.Accuracy() + (theirs.F1() + theirs.LogLoss()),
        lambda: metrics.Accuracy() + (metrics.F1() + metrics.LogLoss()),
        lambda: theirs.base.Metrics([theirs.Accuracy()]) + (metrics.F1() + metrics.LogLoss()),
        lambda: theirs.Accuracy() + metrics.Rolling(metrics.F1(), 999) + theirs.LogLoss(),
        lambda: metrics.base.Metrics([metrics.Accuracy(), metrics.F1(), metrics.LogLoss()]),
    ],
)
def test_a_sum_takes_either_library_s_metrics_on_either_side(total):
    expected = fed(theirs.Accuracy() + theirs.F1() + theirs.LogLoss(), SCORED).get()
    assert isinstance(total(), metrics.base.Metrics)
    assert fed(total(), SCORED).get() == pytest.approx(expected)
    assert fed(total().clone(), SCORED).get() == pytest.approx(expected)


def test_a_sum_prints_as_river_s_does():
    ours, original = metrics.MAE() + metrics.R2(), theirs.MAE() + theirs.R2()
    assert repr(fed(ours, VALUES)) == repr(fed(original, VALUES))


@pytest.mark.parametrize("other", [metrics.MAE(), theirs.MAE(), metrics.Rolling(metrics.MAE, 5), 3])
def test_metrics_of_different_tasks_do_not_add(other):
    with pytest.raises(ValueError, match="not compatible"):
        metrics.F1() + other


def test_members_stay_themselves_and_count_each_row_once():
    accuracy, recall = metrics.Accuracy(), metrics.Recall()
    total = accuracy + recall + accuracy + metrics.Rolling(accuracy, 5)
    total += theirs.RollingPRAUC()
    total.append(late := metrics.F1())
    fed(total, [(True, {}), *SCORED[:9]])
    recall.update(True, True)
    assert total[0] is accuracy
    assert [m.cm.n_samples for m in (accuracy, recall, total[3], late)] == [10, 11, 5, 10]


def test_a_clone_of_a_sum_takes_other_members():
    twin = metrics.Rolling(metrics.MAE(), 2) + metrics.MSE()
    assert repr(twin.clone({"metrics": [metrics.R2(), metrics.MAE()], "str_sep": ", "})) == (
        "R2: 0., MAE: 0."
    )


def test_a_lone_probability_cannot_serve_a_metric_of_decisions():
    with pytest.raises(ValueError, match="class: probability"):
        (metrics.Accuracy() + metrics.LogLoss()).update(True, 0.9)


@pytest.mark.parametrize(
    "make",
    [
        lambda: metrics.MAE() + metrics.RMSLE(),
        lambda: metrics.Rolling(metrics.MAE(), 2) + metrics.RMSLE(),
        lambda: metrics.Rolling(metrics.MAE() + metrics.RMSLE(), 2),
    ],
)
def test_a_row_that_one_member_refuses_counts_in_none(make):
    total = fed(make(), [(1, 1)])
    with pytest.raises(ValueError, match="y_true is -5"):
        total.update(-5, 1)
    assert total.get() == [0, 0]


def test_a_row_that_one_member_never_had_is_reverted_in_none():
    total = fed(metrics.MAE(), [(0, 4)]) + metrics.MSE()
    with pytest.raises(ValueError, match="not counted"):
        total.revert(0, 4)
    assert total.get() == [4, 0]


def test_sums_merge_and_revert():
    first, second = (fed(metrics.MAE() + metrics.R2(), r) for r in (VALUES[:40], VALUES[40:]))
    first.merge(second)
    first.revert(*VALUES[0])
    assert first.get() == fed(metrics.MAE() + metrics.R2(), VALUES[1:]).get()


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (metrics.RMSE, VALUES),
        (theirs.RMSE, VALUES),
        (lambda: metrics.FBeta(2, pos_val=False), DECIDED),
        (theirs.AdjustedRand, DECIDED),
        (metrics.ROCAUC, SCORED),
        (lambda: theirs.F1() + metrics.ROCAUC(), SCORED),
        (lambda: metrics.MAE() + metrics.R2(), VALUES),
    ],
)
def test_a_window_of_any_metric_survives_cloning_copying_and_merging(make, rows):
    expected = pytest.approx(fed(make(), rows[-30:]).get())
    window = fed(metrics.Rolling(make(), window_size=30), rows[:-10])
    for twin in (copy.deepcopy(window), pickle.loads(pickle.dumps(window))):
        assert fed(twin, rows[-10:]).get() == expected
    assert fed(window.clone(), rows).get() == expected
    assert window.clone({"window_size": 7}).window_size == 7
    window.merge(fed(window.clone(), rows[-10:]))
    assert window.get() == expected


def test_a_window_is_a_metric_of_its_kind():
    window = metrics.Rolling(metrics.FBeta, window_size=3, beta=2)
    assert isinstance(window, metrics.base.ClassificationMetric)
    assert isinstance(metrics.Rolling(metrics.R2(), 3), metrics.base.RegressionMetric)
    assert (window.bigger_is_better, window.requires_labels, window.metric.beta) == (True, True, 2)
    assert repr(fed(window, [(1, 1)])) == "Rolling(FBeta): 100.00%"


def test_a_window_keeps_a_dict_as_it_was_given():
    window, reused = metrics.Rolling(metrics.LogLoss(), 10), {}
    for y_true, scores in SCORED:
        reused.update(scores)
        window.update(y_true, reused)
    y_true, scores = zip(*SCORED[-10:], strict=True)
    assert window.get() == pytest.approx(sk.log_loss(y_true, [row[True] for row in scores]))


def test_a_refused_row_pushes_nothing_out_of_a_window():
    window = fed(metrics.Rolling(metrics.MAE(), 2), [(0, 1), (0, 3)])
    with pytest.raises(ValueError, match="y_true"):
        window.update(None, 1)
    assert window.get() == 2


@pytest.mark.parametrize("size", [0, -1, 2.5, True])
def test_a_window_s_size_is_a_count(size):
    for make in (metrics.RollingROCAUC, lambda size: metrics.Rolling(metrics.MAE(), size)):
        with pytest.raises(ValueError, match="window_size"):
            make(size)


@pytest.mark.parametrize("metric", ["mae", metrics.Rolling(metrics.MAE(), 2)])
def test_a_window_takes_only_a_metric_that_reverts(metric):
    with pytest.raises(TypeError, match="can revert"):
        metrics.Rolling(metric, 5)
