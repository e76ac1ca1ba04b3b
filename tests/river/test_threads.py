"""Threads may share a metric, a window, a sum or a monitored learner."""

import pickle
from dataclasses import dataclass

import pytest
from river import metrics as theirs

from streameval.river import Monitored, metrics
from tests.river.cases import fed
from tests.river.test_values import EchoRegressor
from tests.test_threads import switch_often, together  # noqa: F401

ROWS = 1500


@dataclass(frozen=True)
class Name:
    """Hashing and comparing it run Python code, where threads can switch."""

    number: int


@pytest.mark.parametrize("name", [int, Name])
@pytest.mark.parametrize("size", [None, 100])
def test_ever_new_classes_are_counted_exactly(name, size):
    metric = metrics.Rolling(metrics.MacroF1(), size) if size else metrics.MacroF1()

    def send():
        for at in range(ROWS):
            metric.update(name(at), name(at))

    def read():
        for _ in range(15):
            assert metric.get() in (0, 1)
            assert pickle.loads(pickle.dumps(metric)).get() in (0, 1)

    together(send, send, send, read)
    cm = metric.cm
    assert cm.n_samples == cm.total_true_positives == (size or 3 * ROWS)
    assert sum(cm[label][label] for label in cm.classes) == cm.n_samples
    assert size or len(cm.classes) == ROWS


def test_classes_that_come_and_go_in_a_shared_matrix_leave_nothing_behind():
    cm = metrics.ConfusionMatrix()

    def send():
        accuracy = metrics.Accuracy(cm)
        for at in range(ROWS):
            accuracy.update(Name(at % 2), Name(0))
            accuracy.revert(Name(at % 2), Name(0))

    together(send, send, send)
    assert (cm.n_samples, cm.classes) == (0, [])


@pytest.mark.parametrize("make", [theirs.MAE, lambda: metrics.MAE() + metrics.MSE()])
def test_a_window_of_python_code_holds_exactly_its_rows(make):
    window = metrics.Rolling(make(), 10)
    rows = [(0, at % 7) for at in range(ROWS)]
    together(*[lambda: fed(window, rows)] * 3)
    assert fed(window, rows[:10]).get() == pytest.approx(fed(make(), rows[:10]).get())


def test_a_monitored_learner_scores_every_row_once():
    model = Monitored(EchoRegressor())

    def send():
        for at in range(ROWS):
            model.predict_one({"answer": at % 2})
            model.learn_one({"answer": at % 2}, 0)

    together(send, send, send, lambda: [model.snapshot() for _ in range(20)])
    assert (model.counters["scored"], model.counters["pending"]) == (3 * ROWS, 0)
    assert model.snapshot()["windows"]["all"]["metrics"]["mae"] == 0.5
