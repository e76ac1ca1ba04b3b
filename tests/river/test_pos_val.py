"""A binary metric refuses a class that could not stand beside its ``pos_val``, and no other."""

import enum
import math
import pickle

import numpy as np
import pytest
from river import metrics as theirs
from sklearn import metrics as sk

from streameval.river import metrics
from tests.river.cases import CASES, fed

Colour = enum.Enum("Colour", "RED GREEN")
BINARY = [
    case
    for case in CASES
    if case.kind in ("binary", "score") and case.name not in ("MCC", "LogLoss")
]
binary = pytest.mark.parametrize("case", BINARY, ids=lambda case: case.name)
STRANGERS = [
    *((True, label) for label in ("yes", "1", b"1", 0.2, np.float32(0.2), math.inf, Colour.RED)),
    *((0, "0"), (2, 1.5), ("1", 1), ("spam", True), ("spam", b"spam"), (Colour.RED, "RED")),
]


def made(case, pos_val):
    return case.make().clone({"pos_val": pos_val})


@binary
@pytest.mark.parametrize(("pos_val", "label"), [*STRANGERS, (True, None)], ids=repr)
def test_a_label_of_another_kind_is_refused(case, pos_val, label):
    for metric in (made(case, pos_val), metrics.Rolling(made(case, pos_val), 5)):
        before = pickle.dumps(metric)
        with pytest.raises(ValueError, match=r"y_true is .* pos_val="):
            metric.update(label, pos_val if case.kind == "binary" else 0.5)
        assert pickle.dumps(metric) == before


@binary
@pytest.mark.parametrize(("pos_val", "label"), STRANGERS, ids=repr)
def test_so_is_a_prediction_that_names_only_such_classes(case, pos_val, label):
    with pytest.raises(ValueError, match=r"y_pred is .* pos_val="):
        made(case, pos_val).update(pos_val, {label: 1.0})


@pytest.mark.parametrize("score", [np.float32(0.7), 1.0000001, -2.5])
def test_a_score_is_no_decision(score):
    with pytest.raises(ValueError, match="not a probability"):
        metrics.F1().update(True, score)


@binary
@pytest.mark.parametrize(
    ("pos_val", "others"),
    [
        (True, [-1]),
        (True, [0.0, 2.0]),
        (-1, [1]),
        (0.5, [0, 0.25]),
        (10**30, [True, 2]),
        ("spam", ["ham", np.str_("eggs")]),
        (Colour.RED, [Colour.GREEN]),
    ],
    ids=repr,
)
def test_pos_val_may_come_late_among_any_classes_of_its_kind(case, pos_val, others):
    rows = sorted(case.rows(), key=lambda row: row[0])
    metric = made(case, pos_val)
    for at, (y_true, y_pred, w) in enumerate(rows):
        names = {True: pos_val, False: others[at % len(others)]}
        y_pred = names[y_pred] if case.kind == "binary" else {names[c]: y_pred[c] for c in y_pred}
        metric.update(names[y_true], y_pred, w)
        assert y_true or case.name == "Specificity" or metric.get() == 0
    assert metric.get() == pytest.approx(case.expected(rows))


@pytest.mark.parametrize("owner", [metrics, theirs])
def test_a_matrix_that_others_filled_is_refused_when_read(owner):
    cm = fed(owner.ConfusionMatrix(), [("yes", "yes"), ("no", "yes")])
    for metric in (metrics.F1(cm), metrics.MCC(cm, pos_val=0)):
        with pytest.raises(ValueError, match=r"'yes'.* pos_val="):
            metric.get()
    assert (metrics.Precision(cm, "yes").get(), metrics.Precision(cm, "maybe").get()) == (0.5, 0)


def test_mcc_takes_any_classes_unless_it_has_a_pos_val():
    y_true, y_pred = ["yes", "no", "no"], ["yes", "no", "yes"]
    mcc = fed(metrics.MCC(), zip(y_true, y_pred, strict=True))
    assert mcc.get() == pytest.approx(sk.matthews_corrcoef(y_true, y_pred))
    with pytest.raises(ValueError, match="pos_val='1'"):
        metrics.MCC(pos_val="1").update(1, 1)


@pytest.mark.parametrize("y_pred", [0.9, {False: 0.1, True: 0.9}])
@pytest.mark.parametrize("label", ["yes", 0.2, None])
def test_log_loss_refuses_a_label_that_its_prediction_cannot_be_about(label, y_pred):
    with pytest.raises(ValueError, match="pos_val"):
        metrics.LogLoss().update(label, y_pred)


def test_a_stored_window_loads_without_the_rows_that_are_refused():
    window = metrics.Rolling(metrics.Recall(), 5)
    rows = [("yes", "yes", 1.0), (True, True, 1.0)]
    with pytest.warns(RuntimeWarning, match="left out 1 stored rows: y_true is 'yes'"):
        window.__setstate__((*window.__getstate__()[:-1], rows))
    assert (window.get(), window.cm.n_samples) == (1, 1)
