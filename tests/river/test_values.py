"""Values that are not plain Python: arrays of one, marks for missing values, and durations."""

import datetime as dt
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from river import base
from river import metrics as theirs
from sklearn import metrics as sk

from streameval.river import Monitored, metrics
from tests.river.cases import ANIMALS, CASES, fed

every = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
MISSING = pytest.mark.parametrize(
    "missing", [pd.NA, pd.NaT, np.ma.masked, np.timedelta64("NaT")], ids=repr
)


@pytest.fixture(params=["numpy scalar", "0-d array", "array of one", "0-d tensor", "tensor of one"])
def wrap(request):
    """Makes a new object for each value, as a loop over a batch does."""
    shape = (1,) if request.param.endswith("of one") else ()
    if request.param == "numpy scalar":
        return lambda value: np.array(value)[()]
    if "array" in request.param:
        return lambda value: np.full(shape, value)
    torch = pytest.importorskip("torch")

    def tensor(value):
        return torch.from_numpy(np.full(shape, value)).requires_grad_(isinstance(value, float))

    return tensor


def wrapped(wrap, value):
    return wrap(ANIMALS.index(value) if isinstance(value, str) else value)


def wrapped_rows(wrap, rows):
    """An array cannot be a key, so numpy's dicts have only their values wrapped."""
    key = wrap if type(wrap(0)).__hash__ else lambda value: value

    def cell(value):
        if isinstance(value, dict):
            return {wrapped(key, label): wrap(score) for label, score in value.items()}
        return wrapped(wrap, value)

    return [tuple(map(cell, row)) for row in rows]


@every
def test_an_array_of_one_value_counts_as_that_value(case, wrap):
    rows = case.rows()[:40]
    metric, window = case.make(), metrics.Rolling(case.make(), 30)
    with warnings.catch_warnings(action="error"):
        for row in wrapped_rows(wrap, rows):
            metric.update(*row)
            window.update(*row)
        for row in wrapped_rows(wrap, rows[:10]):
            metric.revert(*row)
    assert [metric.get(), window.get()] == pytest.approx([case.expected(rows[10:])] * 2)


def test_a_matrix_is_filled_and_read_by_such_values(wrap):
    cm = fed(metrics.ConfusionMatrix(), wrapped_rows(wrap, [(1, 1), (1, 1), (1, 0)]))
    assert cm.data == {1: {1: 2, 0: 1}}
    assert cm.true_positives(wrap(1)) == cm[wrap(1)][1] == 2
    assert metrics.Recall(cm, pos_val=wrap(1)).get() == 2 / 3
    if type(wrap(0)).__hash__:
        assert cm[1][wrap(1)] == cm.data[wrap(1)][1] == cm.sum_col[wrap(1)] == 2


def test_river_s_own_metrics_get_plain_values_from_a_sum_or_window(wrap):
    rows = [(1, {0: 0.2, 1: 0.8}), (0, {0: 0.4, 1: 0.6}), (0, {0: 0.9, 1: 0.1})]
    total = metrics.ROCAUC() + theirs.MacroF1() + metrics.Rolling(theirs.MacroF1(), 3)
    f1 = sk.f1_score([1, 0, 0], [1, 1, 0], average="macro")
    assert fed(total, wrapped_rows(wrap, rows)).get() == pytest.approx([1, f1, f1])
    with pytest.raises(ValueError, match="class: probability"):
        total.update(wrap(1), wrap(0.75))


def test_a_window_keeps_what_a_reused_tensor_held():
    torch = pytest.importorskip("torch")
    window, error, scores = metrics.Rolling(metrics.MAE(), 2), torch.tensor(0.0), {}
    ranked, scores[True] = metrics.Rolling(metrics.ROCAUC(), 2), error
    for step in range(5):
        error += 1
        window.update(0, error)
        ranked.update(step % 2 == 0, scores)
    assert (window.get(), ranked.get()) == (4.5, 1)
    assert b"torch" not in pickle.dumps(window)


@every
@pytest.mark.parametrize("field", ["y_true", "y_pred", "w"])
def test_a_batch_is_refused(case, field):
    torch = pytest.importorskip("torch")
    y_true, y_pred, _ = case.rows()[0]
    for metric in (case.make(), metrics.Rolling(case.make(), 2)):
        before = pickle.dumps(metric)
        for batch in (np.ones(2), torch.ones(2)):
            with pytest.raises(ValueError, match=f"{field} is"):
                metric.update(**{"y_true": y_true, "y_pred": y_pred} | {field: batch})
        assert pickle.dumps(metric) == before


def test_two_tensors_for_one_class_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="names a class twice"):
        metrics.CrossEntropy().update(1, {torch.tensor(1): 0.4, torch.tensor(1): 0.6})


class Echo:
    """Predicts the feature ``answer``."""

    def learn_one(self, x, y):
        pass

    learn_many = learn_one


class EchoRegressor(Echo, base.Regressor):
    def predict_one(self, x):
        return x["answer"]

    predict_many = predict_one


class EchoClassifier(Echo, base.Classifier):
    def predict_proba_one(self, x):
        return x["answer"]


@pytest.mark.parametrize(
    ("learner", "rows", "name", "expected"),
    [
        (EchoRegressor, [(1.0, 2.0), (1.0, 4.0)], "mae", 2),
        (EchoClassifier, [(1, {0: 0.25, 1: 0.75}), (0, {0: 0.75, 1: 0.25})], "brier", 1 / 16),
    ],
)
def test_a_monitored_learner_may_speak_in_such_values(wrap, learner, rows, name, expected):
    model = Monitored(learner())
    for y_true, answer in wrapped_rows(wrap, rows):
        model.predict_one(x := {"answer": answer})
        model.learn_one(x, y_true)
    assert (model.counters["scored"], model.counters["unasked"]) == (2, 0)
    assert model.snapshot()["windows"]["all"]["metrics"][name] == expected


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_a_monitored_learner_s_batches_may_be_tensors(shape):
    torch = pytest.importorskip("torch")
    model, answers = Monitored(EchoRegressor()), torch.tensor([2.0, 4.0], requires_grad=True)
    model.learn_many({"answer": answers.reshape(shape).detach()}, np.ones(shape))
    model.predict_many(X := {"answer": answers.reshape(shape)})
    model.learn_many(X, torch.ones(shape))
    window = model.snapshot()["windows"]["all"]
    assert (window["n"], window["metrics"]["mae"]) == (4, 2)


@every
@MISSING
def test_a_missing_label_is_refused_and_a_missing_prediction_is_none(case, missing):
    rows = case.rows()[:20]
    y_true, y_pred, _ = rows[0]
    for metric in (case.make(), metrics.Rolling(case.make(), 30), case.make() + case.make()):
        expected = fed(metric.clone(), [*rows, (y_true, None)]).get()
        with pytest.raises(ValueError, match="y_true is"):
            metric.update(missing, y_pred)
        assert fed(metric, [*rows, (y_true, missing)]).get() == expected


def test_nan_is_no_class_in_river_s_own_matrix_either():
    with pytest.raises(ValueError, match="y_true is nan"):
        metrics.Accuracy(theirs.ConfusionMatrix()).update(np.nan, 1)


@pytest.mark.parametrize("field", ["y_true", "y_pred", "w"])
@pytest.mark.parametrize(
    "value",
    [
        np.timedelta64(5, "ns"),
        np.array(5, "timedelta64[ns]"),
        np.datetime64(5, "ns"),
        pd.Timedelta(5),
        dt.timedelta(5),
        np.complex64(5 + 1j),
        np.array("5"),
    ],
    ids=repr,
)
def test_what_only_converts_to_a_number_is_refused(field, value):
    with pytest.raises(ValueError, match=f"{field} is .*expected a number"):
        metrics.MAE().update(**{"y_true": 5, "y_pred": 5} | {field: value})


def test_a_monitored_learner_refuses_durations():
    model, seconds = Monitored(EchoRegressor()), np.array([5], "timedelta64[s]")
    with pytest.warns(RuntimeWarning, match="expected a number"):
        model.learn_one({"answer": 5.0}, seconds.astype("timedelta64[ns]")[0])
    model.learn_many({"answer": [5.0]}, seconds.astype("timedelta64[ns]"))
    assert (model.counters["refused"], model.counters["scored"]) == (2, 0)
