"""Each value that river gets wrong: ours equals scikit-learn's, and river's does not."""

from functools import partial

import pytest
from river import metrics as theirs
from river import utils
from sklearn import metrics as sk

from streameval.river import metrics
from tests.river.cases import fed

Y = [0, 0, 1, 1]
SPAM = ["ham", "spam", "spam", "ham", "spam"]


def one_vs_rest_log_loss(y_true, y_pred):
    return sk.log_loss(y_true, [[row.get(c, 0) for c in "ab"] for row in y_pred])


def mape_without_zeros(y_true, y_pred):
    return 100 * sk.mean_absolute_percentage_error(y_true[1:], y_pred[1:])


DIFFERENCES = {
    "trapezoids": ("RollingPRAUC", {}, [0, 1, 1], [0.9, 0.8, 0.7], sk.average_precision_score),
    "text pos_val": (
        "F1",
        {"pos_val": "spam"},
        SPAM,
        SPAM[::-1],
        partial(sk.f1_score, pos_label="spam"),
    ),
    "false pos_val": (
        "Recall",
        {"pos_val": 0},
        Y,
        [0, 1, 1, 1],
        partial(sk.recall_score, pos_label=0),
    ),
    "pos_val of scores": (
        "RollingPRAUC",
        {"pos_val": 0},
        Y,
        [{0: p, 1: 1 - p} for p in (0.9, 0.8, 0.3, 0.1)],
        lambda y, p: sk.average_precision_score(y, [row[0] for row in p], pos_label=0),
    ),
    "three classes": ("MCC", {}, [0, 1, 2, 2, 0], [0, 1, 0, 2, 2], sk.matthews_corrcoef),
    "no decision": (
        "MacroF1",
        {},
        ["a", "a", "b"],
        [None, "a", "b"],
        lambda y, p: sk.f1_score(y, [c or "-" for c in p], labels=["a", "b"], average="macro"),
    ),
    "true class left out": (
        "CrossEntropy",
        {},
        "ab",
        [{"a": 0.5, "b": 0.5}, {"a": 1.0}],
        one_vs_rest_log_loss,
    ),
    "sure and wrong": ("LogLoss", {}, [0, 1], [0.5, 0.0], sk.log_loss),
    "labels of -1": ("LogLoss", {}, [-1, 1], [0.1, 0.8], sk.log_loss),
    "a target of 0": ("MAPE", {}, [0, 2, 4], [5, 3, 2], mape_without_zeros),
}


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_ours_is_right_where_river_s_is_not(difference):
    name, options, y_true, y_pred, oracle = DIFFERENCES[difference]
    rows = list(zip(y_true, y_pred, strict=True))
    expected = pytest.approx(oracle(list(y_true), y_pred), rel=1e-12)
    assert fed(getattr(metrics, name)(**options), rows).get() == expected
    assert fed(getattr(theirs, name)(**options), rows).get() != expected


def test_r2_with_weights_that_add_up_to_1_or_less():
    rows = [(1, 1, 0.25), (2, 2, 0.25), (3, 4, 0.25)]
    expected = sk.r2_score([1, 2, 3], [1, 2, 4], sample_weight=[0.25] * 3)
    assert fed(metrics.R2(), rows).get() == expected != fed(theirs.R2(), rows).get()


def test_an_outlier_leaves_no_trace():
    rows = [(0, 1e9), (0, 1), (0, 1)]
    assert fed(utils.Rolling(metrics.MSE, window_size=2), rows).get() == 1
    assert fed(utils.Rolling(theirs.MSE, window_size=2), rows).get() != 1


def test_a_class_with_fractional_weights_leaves_no_trace():
    rows = [("c", "d", 0.1), ("c", "d", 0.2), ("a", "a", 1), ("b", "b", 1)]
    assert fed(utils.Rolling(metrics.MacroF1, window_size=2), rows).get() == 1
    assert fed(utils.Rolling(theirs.MacroF1, window_size=2), rows).get() != 1


def test_true_negatives_include_rows_that_confuse_two_other_classes():
    rows = ["aa", "bc", "cc"]
    expected = sk.multilabel_confusion_matrix(*zip(*rows, strict=True))[0, 0, 0]
    assert fed(metrics.ConfusionMatrix(), rows).true_negatives("a") == expected
    assert fed(theirs.ConfusionMatrix(), rows).true_negatives("a") != expected


@pytest.mark.parametrize(("module", "count"), [(metrics, 1), (theirs, 2)])
def test_a_shared_matrix_counts_a_row_once(module, count):
    cm = module.ConfusionMatrix()
    (module.Precision(cm) + module.Recall(cm)).update(True, True)
    assert cm.n_samples == count


@pytest.mark.parametrize(("module", "count"), [(metrics, 2), (theirs, 3)])
def test_adding_to_a_sum_leaves_it_as_it_was(module, count):
    both = module.MAE() + module.MSE()
    assert len(both + module.R2()) == 3
    assert len(both) == count


def test_an_exponent_keeps_its_zeros():
    assert repr(fed(metrics.LogLoss(), [(1, 1 - 2e-10)])).endswith("e-10")
    assert repr(fed(theirs.LogLoss(), [(1, 1 - 2e-10)])).endswith("e-1")
