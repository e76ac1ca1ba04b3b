"""Scores that mean something other than they seem to."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from .conftest import parquet

PAIRS = "y_true,y_score.0,y_score.1\n0,5,3\n1,-4,-1"
CLASSES = "y_true,y_score.a,y_score.b\na,2,1\nb,8,9"


@pytest.mark.parametrize(
    ("content", "task"),
    [
        (PAIRS, "binary"),
        (CLASSES, "multiclass"),
        ([{"y_true": "a", "y_score": dict.fromkeys("abc", 0.9)}] * 2, "multiclass"),
    ],
)
def test_class_scores_that_are_no_probabilities_are_bad_rows(evaluate, write, content, task):
    result = evaluate(write(content), task=task)
    assert result.status == 1
    assert "2 of 2 (2 bad_y_score)" in result.err
    assert "--logits" in result.err


@pytest.mark.parametrize(
    ("content", "task", "auc", "chances"),
    [
        (PAIRS, "binary", "auc", softmax([[5, 3], [-4, -1]], axis=1)),
        ("y_true,y_score\n0,-0.2\n1,0.3", "binary", "auc", expit([-0.2, 0.3])),
        (CLASSES, "multiclass", "auc_macro", softmax([[2, 1], [8, 9]], axis=1)),
    ],
)
def test_logits_go_through_a_softmax_or_sigmoid(evaluate, write, content, task, auc, chances):
    metrics = evaluate(write(content), "--logits", task=task).window["metrics"]
    assert (metrics[auc], metrics["accuracy"]) == (1, 1)
    assert metrics["log_loss"] == pytest.approx(log_loss([0, 1], chances))


def test_a_repeated_logit_with_its_decision_is_a_duplicate(evaluate, write):
    log = write("id,y_true,y_score,y_pred\na,1,0.2,\na,1,0.2,1")
    assert evaluate(log, "--logits").window["n"] == 1


@pytest.mark.parametrize("ids", [["a", "b", "c"], ["a", "b", "a"]])
def test_a_float32_score_at_the_threshold_is_a_hit(evaluate, write, ids):
    log = parquet({"id": ids, "y_true": [1] * 3, "y_score": np.full(3, 0.7, "f4")})
    assert evaluate(write(log), "--threshold", 0.7).window["metrics"]["recall"] == 1


def test_a_float32_class_that_may_have_been_rounded_is_bad(evaluate, write):
    classes = np.array([1, 2**24], "f4")
    result = evaluate(write(parquet({"y_true": classes, "y_pred": [1, 1]})), task="multiclass")
    assert result.snapshots[0]["status"]["reasons"] == {"bad_y_true": 1}


def test_the_gate_fails_on_scores_of_the_predicted_class(evaluate, write):
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 0.3, 500)
    rows = {"y_true": rng.random(500) < p, "y_pred": p >= 0.5, "y_score": np.maximum(p, 1 - p)}
    result = evaluate(write(parquet(rows)), "--require", "auc>=0.1")
    assert result.status == 3
    assert "those of the predicted class" in result.err


def test_the_negative_class_s_score_alone_gives_the_other(evaluate, write):
    rows = [{"y_true": 0, "y_score": {"0": 0.6}}, {"y_true": 1, "y_score": {"1": 0.8}}]
    metrics = evaluate(write(rows)).window["metrics"]
    assert metrics["log_loss"] == pytest.approx(log_loss([0, 1], [0.4, 0.8]))
