import copy
import math
import pickle

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import Comparison
from tests.marks import slow
from tests.rows import accumulate, close_to, columns_of, random_rows


def scores_of(rng, labels, separation):
    return 1 / (1 + np.exp(-rng.normal(size=len(labels)) - separation * (labels - 0.5)))


def first_verdict(comparison, *columns):
    """Reads every 100 rows, and stops at the first verdict."""
    for start in range(0, len(columns[0]), 100):
        comparison.update_many(*(column[start : start + 100] for column in columns))
        if comparison.verdict != "undecided":
            break
    return comparison.verdict


@pytest.mark.parametrize("trials", [20, slow(200)])
def test_equally_good_models_rarely_get_a_verdict_however_often_one_looks(trials):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(trials):
        labels = rng.random(20_000) < 0.2
        pair = scores_of(rng, labels, 1.5), scores_of(rng, labels, 1.5)
        verdicts.append(first_verdict(Comparison("binary"), labels, *pair))
    assert verdicts.count("undecided") >= 0.95 * trials


@pytest.mark.parametrize("seed", range(5))
def test_a_clearly_better_model_is_found_on_either_side(seed):
    rng = np.random.default_rng(seed)
    labels, targets = rng.random(20_000) < 0.2, rng.normal(size=20_000)
    weak, strong = scores_of(rng, labels, 1.5), scores_of(rng, labels, 1.9)
    far, near = targets + rng.normal(0, 1.2, 20_000), targets + rng.normal(0, 1, 20_000)
    assert first_verdict(Comparison("binary"), labels, weak, strong) == "better"
    assert first_verdict(Comparison("binary"), labels, strong >= 0.5, weak >= 0.5) == "worse"
    assert first_verdict(Comparison("regression"), targets, far, near) == "better"


def pair_of(task, weights=None):
    """The same labels, with two models' predictions."""
    first, second = (random_rows(task, 300, seed=seed, weights=weights) for seed in (0, 1))
    field = "y_pred" if task == "regression" else "y_score"
    second = [ours | {field: theirs[field]} for ours, theirs in zip(first, second, strict=True)]
    columns = columns_of(first)
    arguments = columns["y_true"], columns[field], columns_of(second)[field]
    return first, second, (*arguments, columns.get("weight", [1.0] * 300))


@pytest.mark.parametrize("weights", [None, "fractional"])
def test_it_has_both_models_metrics_and_the_difference_in_their_loss(task, weights):
    first, second, (truth, champion, challenger, weight) = pair_of(task, weights)
    comparison = Comparison(task)
    for row in zip(truth, champion, challenger, weight, strict=True):
        comparison.update(*row)
    assert comparison.champion == accumulate(task, first)
    assert comparison.challenger == accumulate(task, second)
    if task == "regression":
        far, near = (abs(np.subtract(p, truth)) for p in (challenger, champion))
        expected = np.average(np.sign(far - near), weights=weight)
    else:
        if task == "multiclass":
            champion, challenger = ([list(p.values()) for p in m] for m in (champion, challenger))
        ours, theirs = (
            sk.brier_score_loss(truth, p, sample_weight=weight, scale_by_half=True)
            for p in (challenger, champion)
        )
        expected = ours - theirs
    assert comparison.loss == ("smaller_error" if task == "regression" else "brier")
    assert comparison.difference == close_to(expected)
    assert comparison.interval[0] < expected < comparison.interval[1]


def test_one_score_that_is_no_probability_makes_the_loss_zero_one():
    comparison = Comparison("binary")
    comparison.update(1, 0.9, 0.4)
    comparison.update(1, 0.9, 3.5)
    assert (comparison.loss, comparison.difference) == ("zero_one", 0.5)


def test_classes_are_decisions_one_at_a_time_and_as_arrays():
    single, batched = (Comparison("binary", classes=(-1, 1)) for _ in range(2))
    single.update(-1, 1, -1)
    batched.update_many(np.array([-1]), np.array([1]), np.array([-1]))
    assert (
        (single.loss, single.difference) == (batched.loss, batched.difference) == ("zero_one", -1)
    )


def test_a_refused_batch_changes_nothing_and_names_the_side():
    comparison = Comparison("binary")
    with pytest.raises(ValueError, match="row 1: challenger: y_score is nan"):
        comparison.update_many([0, 1], [0.1, 0.2], [0.3, math.nan])
    assert (comparison.n, comparison.verdict) == (0, "undecided")
    assert math.isnan(comparison.difference)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_carries_on_as_the_original_does(task, clone):
    columns = pair_of(task)[2]
    comparison = Comparison(task)
    comparison.update_many(*columns)
    twin = clone(comparison)
    for each in (comparison, twin):
        each.update_many(*columns)
    assert (twin.n, twin.interval, twin.champion) == (600, comparison.interval, comparison.champion)
