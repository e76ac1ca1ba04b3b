"""The confusion matrix: its labels, its tables, and sharing it."""

import copy
import enum
import pickle

import numpy as np
import pytest
from river import metrics as theirs
from sklearn import metrics as sk

from streameval.river import metrics
from tests.river.cases import ANIMALS, fed, rows_of

ROWS = [row[:2] for row in rows_of("multiclass")]
Y_TRUE, Y_PRED = zip(*ROWS, strict=True)
Colour = enum.Enum("Colour", "RED")


def test_it_reads_as_river_s_does():
    ours, original = fed(metrics.ConfusionMatrix(), ROWS), fed(theirs.ConfusionMatrix(), ROWS)
    assert sorted(ours.classes) == sorted(original.classes)
    for name in ("data", "sum_row", "sum_col", "n_samples", "total_weight"):
        assert getattr(ours, name) == getattr(original, name)
    for name in ("true_positives", "false_positives", "false_negatives"):
        assert getattr(ours, f"total_{name}") == getattr(original, f"total_{name}")
        for label in [*ANIMALS, "unseen"]:
            assert getattr(ours, name)(label) == getattr(original, name)(label)
    assert ours.support("cat") == original.support("cat")
    assert ours["unseen"]["cat"] == ours.data["unseen"]["cat"] == ours.sum_row["unseen"] == 0
    assert repr(ours) == repr(original)
    assert copy.deepcopy(ours.data) == ours.data
    assert repr(metrics.ConfusionMatrix(classes=ANIMALS)) == ""


def test_weights_are_exact_and_follow_each_row():
    rows = rows_of("multiclass")
    cm = fed(metrics.ConfusionMatrix(), rows)
    expected = sk.confusion_matrix(Y_TRUE, Y_PRED, sample_weight=[row[2] for row in rows])
    assert np.array([[cm[t][p] for p in ANIMALS] for t in ANIMALS]) == pytest.approx(expected)
    assert cm.sum_col["cat"] == pytest.approx(expected[:, 0].sum())
    for row in rows[1:]:
        cm.revert(*row)
    y_true, y_pred, weight = rows[0]
    assert (cm.data, cm.total_weight) == ({y_true: {y_pred: weight}}, weight)
    assert set(cm.classes) == {y_true, y_pred}


def test_weights_that_add_up_to_the_count_of_rows_are_still_weights():
    accuracy = fed(metrics.Accuracy(), [(1, 1, 0.5), (1, 0, 1.5)])
    assert accuracy.get() == pickle.loads(pickle.dumps(accuracy)).get() == 0.25


def test_a_cell_cannot_be_assigned_to():
    with pytest.raises(TypeError, match="only through update"):
        metrics.ConfusionMatrix()["a"]["b"] += 1


@pytest.mark.parametrize("decimals", [0, 2, 4])
def test_a_report_prints_as_river_s_does(decimals):
    ours, original = metrics.ClassificationReport(decimals), theirs.ClassificationReport(decimals)
    assert repr(ours) == repr(original)
    assert repr(fed(ours, ROWS)) == repr(fed(original, ROWS))


def test_any_hashable_value_is_a_class():
    labels = [1, "1", 0.5, (1, 2), frozenset("a"), b"a", Colour.RED, "", 10**40, None]
    report = fed(metrics.ClassificationReport(), [(label, label) for label in labels])
    report.update(np.int64(1), True)
    assert report.cm.classes == labels
    assert metrics.MacroF1(report.cm).get() == 1
    assert "Colour.RED" in repr(report)
    assert "Colour.RED" in repr(report.cm)


def test_classes_have_no_limit_and_leave_with_their_rows():
    y_true = list(range(3000)) * 2
    y_pred = [label + (label % 3 == 0) for label in y_true]
    rows = list(zip(y_true, y_pred, strict=True))
    expected = sk.f1_score(y_true, y_pred, average="macro")
    assert fed(metrics.MacroF1(), rows).get() == pytest.approx(expected)
    assert len(fed(metrics.Rolling(metrics.MacroF1(), 10), rows).cm.classes) <= 11


@pytest.mark.parametrize("nothing", [None, {}, float("nan")])
@pytest.mark.parametrize("name", ["Accuracy", "Recall", "Precision", "MCC", "CohenKappa"])
def test_no_decision_counts_as_it_does_in_river(name, nothing):
    rows = [row[:2] for row in rows_of("binary")]
    ours = fed(getattr(metrics, name)(), [(True, nothing), (False, nothing), *rows])
    original = fed(getattr(theirs, name)(), [(True, None), (False, None), *rows])
    assert ours.get() == pytest.approx(original.get())


def test_probabilities_are_decided_and_a_lone_one_is_refused():
    assert fed(metrics.Recall(), [(True, {False: 0.4, True: 0.6})]).get() == 1
    with pytest.raises(ValueError, match="not a probability"):
        metrics.Recall().update(True, 0.6)


def test_mcc_of_a_given_class_is_against_the_rest():
    expected = sk.matthews_corrcoef(np.equal(Y_TRUE, "owl"), np.equal(Y_PRED, "owl"))
    assert fed(metrics.MCC(pos_val="owl"), ROWS).get() == pytest.approx(expected)


@pytest.mark.parametrize("owner", [metrics, theirs])
def test_either_library_s_matrix_serves_both_libraries_metrics(owner):
    cm = owner.ConfusionMatrix()
    fed(fed(metrics.Accuracy(cm), ROWS[:50]), [("cat", "dog")]).revert("cat", "dog")
    fed(theirs.Accuracy(cm), ROWS[50:])
    f1 = sk.f1_score(Y_TRUE, Y_PRED, average=None)
    assert metrics.F1(cm, "dog").get() == pytest.approx(f1[1])
    assert metrics.MacroF1(cm).get() == pytest.approx(f1.mean())
    assert repr(metrics.ClassificationReport(cm=cm)) == repr(theirs.ClassificationReport(cm=cm))
    for name, oracle in {
        "AdjustedRand": sk.adjusted_rand_score,
        "AdjustedMutualInfo": sk.adjusted_mutual_info_score,
        "FowlkesMallows": sk.fowlkes_mallows_score,
        "VBeta": sk.v_measure_score,
    }.items():
        assert getattr(metrics, name)(cm=cm).get() == pytest.approx(oracle(Y_TRUE, Y_PRED))


def test_a_shared_matrix_counts_and_merges_once_and_stays_shared_in_a_pickle():
    def shared():
        cm = metrics.ConfusionMatrix()
        return metrics.F1(cm, "cat") + cm + metrics.F1(cm, "dog") + metrics.Rand(cm)

    total = pickle.loads(pickle.dumps(fed(shared(), ROWS[:30])))[:3]
    fed(total, ROWS[30:60]).merge(fed(shared(), ROWS[60:])[:3])
    assert total[1].n_samples == len(ROWS)
    expected = sk.f1_score(Y_TRUE, Y_PRED, average=None)[:2]
    assert [total[0].get(), total[2].get()] == pytest.approx(expected)
