"""A monitor of many classes stays small, and its counts stay exact."""

import pickle

import msgspec
import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import Monitor, MulticlassMetrics
from streameval.monitor import Event, Focus
from tests.routes import NOW
from tests.rows import close_to


def drawn(classes, rows, seed=0):
    """Labels that favour the low classes, and probabilities that favour the label."""
    rng = np.random.default_rng(seed)
    labels = np.minimum(*rng.integers(classes, size=(2, rows)))
    labels[:classes] = np.arange(classes)
    odds = np.exp(rng.normal(size=(rows, classes)) + 3 * np.eye(classes)[labels])
    return labels, odds / odds.sum(axis=1, keepdims=True)


def of_counts(labels, scores, weights=None):
    given = {"y_true": labels, "y_pred": scores.argmax(axis=1), "sample_weight": weights}
    return {
        "accuracy": sk.accuracy_score(**given),
        "mcc": sk.matthews_corrcoef(**given),
        "f1_macro": sk.f1_score(**given, average="macro"),
        "precision_weighted": sk.precision_score(**given, average="weighted", zero_division=0),
        "log_loss": sk.log_loss(labels, scores, sample_weight=weights),
    }


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("declared", [False, True])
def test_every_window_and_period_through_corrections_and_a_checkpoint(declared, weighted):
    classes, rows = 60, 3000
    labels, scores = drawn(classes, rows)
    weights = np.random.default_rng(1).exponential(size=rows) if weighted else None
    monitor = Monitor(
        "multiclass",
        windows=[rows, "1h", "all"],
        segments=["shop"],
        classes=range(classes) if declared else None,
    )
    ids, by_class = np.arange(rows), dict(enumerate(scores.T))
    assert not monitor.observe_columns(
        Event(id=ids, y_score=by_class, weight=weights, tags={"shop": "a"}), rows, NOW
    )
    monitor.observe_columns(Event(id=ids, y_true=np.where(ids % 7, labels, 5)), rows, NOW)
    monitor.snapshots(NOW)
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.observe_columns(Event(id=ids, y_true=labels), rows, NOW)

    [snapshot], expected = monitor.snapshots(NOW), of_counts(labels, scores, weights)
    own, shop = snapshot["windows"], snapshot["segments"]["shop"]["a"]
    periods = monitor.periods() + monitor.periods(segment="shop")
    for window in *own.values(), *shop.values(), *periods:
        assert {name: window["metrics"][name] for name in expected} == close_to(expected)
        assert window["intervals"] == window["intervals"] | {
            x: own["all"]["intervals"][x] for x in ("mcc", "f1_macro")
        }
    assert [each["metrics"]["auc_macro"] for each in (shop["1h"], *periods)] == [None] * 3
    auc = sk.roc_auc_score(labels, scores, multi_class="ovr", sample_weight=weights)
    for window in *own.values(), shop["all"], shop[str(rows)]:
        assert (
            abs(window["metrics"]["auc_macro"] - auc)
            <= window["metrics"]["auc_error"] + 1e-12
            < 0.01
        )


def test_a_snapshot_lists_the_commonest_and_most_confused_classes_and_the_rest_can_be_asked_for():
    classes, rows = 1000, 1500
    labels, scores = drawn(classes, rows)
    labels[-2:], scores[-2:] = 998, 0.999 * np.eye(classes)[999] + 1e-6
    monitor = Monitor("multiclass", classes=range(classes))
    monitor.observe_columns(Event(y_true=labels, y_score=scores), rows, NOW)
    [snapshot] = monitor.snapshots(NOW)
    assert len(msgspec.json.encode(snapshot)) < 500_000

    window, matrix = snapshot["windows"]["1h"], sk.confusion_matrix(labels, scores.argmax(axis=1))
    *shown, last = window["confusion"]["classes"]
    assert (len(shown), last, window["confusion"]["left_out"]) == (100, "__other__", 900)
    assert [each["class"] for each in window["per_class"]] == shown
    rest = np.setdiff1d(range(classes), shown)
    assert (matrix.sum(axis=1)[shown] >= matrix.sum(axis=1)[rest].max()).sum() >= 60
    assert {998, 999} <= set(shown)
    groups = np.vstack([np.eye(classes)[shown], np.isin(range(classes), rest)])
    assert window["confusion"]["counts"] == (groups @ matrix @ groups.T).tolist()
    assert sum(window["predictions"]["class_shares"].values()) == close_to(1)
    assert window["metrics"]["f1_macro"] == close_to(of_counts(labels, scores)["f1_macro"])

    asked = monitor.read_in_detail("default", "1h", None, Focus([str(rest[-1])]))["1h"]
    assert len(asked.per_class) == classes
    assert asked.per_class[rest[-1]]["curve"]
    assert rest[-1] in asked.confusion.classes


def test_intervals_that_go_by_each_class_s_totals_alone_hold():
    rng, classes, held = np.random.default_rng(0), 30, []
    # Each class is mostly mistaken for its neighbour, which the totals do not show.
    shares = np.outer(np.linspace(1, 3, classes), np.ones(classes)) * (
        np.diag(np.linspace(1, 9, classes)) + 2 * np.roll(np.eye(classes), 1, axis=1) + 0.02
    )
    cells = np.divmod(np.arange(classes**2), classes)
    truth = MulticlassMetrics()
    truth.update_many(*cells, weight=shares.ravel())
    names = "mcc", "kappa", "f1_macro", "f1_weighted", "precision_weighted"
    for _ in range(300):
        sample = MulticlassMetrics()
        sample.update_many(
            *np.divmod(rng.choice(classes**2, 3000, p=shares.ravel() / shares.sum()), classes)
        )
        ends = sample.intervals()
        held.append([ends[name][0] <= getattr(truth, name) <= ends[name][1] for name in names])
    assert np.mean(held, axis=0).min() >= 0.92


def test_an_id_with_many_class_scores_takes_the_room_of_several():
    labels, scores = drawn(60, 1000)
    monitor = Monitor("multiclass", classes=range(60), max_ids=1100)
    monitor.observe_columns(Event(id=np.arange(1000), y_true=labels, y_score=scores), 1000, NOW)
    for each in monitor, pickle.loads(pickle.dumps(monitor)):
        each.observe({"id": "one more", "y_true": 0, "y_score": scores[0]}, NOW)
        assert each.counters["forgotten"] == 1001 - 1100 // (1 + 60 // 6)
        assert each.snapshots(NOW)[0]["windows"]["all"]["n"] == 1001
