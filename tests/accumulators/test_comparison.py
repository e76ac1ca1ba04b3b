import copy
import math
import pickle
import re
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

from streameval import Comparison
from tests.accumulators import pairs
from tests.marks import slow
from tests.rows import accumulate, close_to, columns_of, random_rows


def scores_of(rng, labels, separation):
    return 1 / (1 + np.exp(-rng.normal(size=len(labels)) - separation * (labels - 0.5)))


def compared(task, *columns, **settings):
    comparison = Comparison(task, **settings)
    comparison.update_many(*columns)
    return comparison


def first_verdict(comparison, *columns):
    """Reads every 100 rows, and stops at the first verdict."""
    for start in range(0, len(columns[0]), 100):
        comparison.update_many(*(column[start : start + 100] for column in columns))
        if comparison.verdict != "undecided":
            break
    return comparison.verdict


@pytest.mark.parametrize("runs", [3, slow(40)])
def test_equally_good_models_rarely_get_a_verdict_however_often_one_looks(runs):
    counts = [len(pairs.verdicts(*case, runs, rows=5000)) for case in pairs.EQUAL.values()]
    assert sum(counts) <= 0.05 * runs * len(counts)
    assert max(counts) <= 0.05 * runs + 1


def test_a_brier_score_lower_by_a_hundredth_is_found():
    found = pairs.verdicts(partial(pairs.biased, edge=0.1), None, runs=10, rows=5000)
    assert [verdict for verdict, _ in found] == ["better"] * 10


@pytest.mark.parametrize("seed", range(5))
def test_a_clearly_better_model_is_found_on_either_side(seed):
    rng = np.random.default_rng(seed)
    labels, targets = rng.random(20_000) < 0.2, rng.normal(size=20_000)
    weak, strong = scores_of(rng, labels, 1.5), scores_of(rng, labels, 1.9)
    far, near = targets + rng.normal(0, 1.2, 20_000), targets + rng.normal(0, 1, 20_000)
    assert first_verdict(Comparison("binary"), labels, weak, strong) == "better"
    assert first_verdict(Comparison("binary"), labels, strong >= 0.5, weak >= 0.5) == "worse"
    assert first_verdict(Comparison("regression"), targets, far, near) == "better"


@pytest.mark.parametrize(
    ("rare_error", "loss", "verdict"),
    [(200, None, "worse"), (40, None, "mixed"), (40, "mse", "worse")],
)
def test_regression_goes_by_how_far_off_and_not_by_how_often(rare_error, loss, verdict):
    rng = np.random.default_rng(0)
    errors = np.where(rng.random(20_000) < 0.1, rare_error, 1) * rng.choice([-1, 1], 20_000)
    comparison = compared("regression", errors * 0, rng.normal(0, 10, 20_000), errors, loss=loss)
    assert (comparison.verdict, comparison.loss) == (verdict, loss or "mae")
    assert ("RMSE is clearly worse" in comparison.reason) == (verdict == "mixed")


def test_a_model_that_ranks_better_and_is_uncalibrated_is_mixed():
    rng = np.random.default_rng(0)
    labels = rng.random(5000) < 0.2
    sharp = scores_of(rng, labels, 2.5) ** 0.2
    comparison = compared("binary", labels, scores_of(rng, labels, 1) / 2, sharp)
    assert comparison.verdict == "mixed"
    assert re.fullmatch(
        r"Over 5,000 rows, its Brier score is worse than the champion's by 0\.\d+, "
        r"but its AUC is clearly better \(0\.96\d* against 0\.7\d+\)\.",
        comparison.reason,
    )


def test_a_model_that_is_now_and_then_certain_and_wrong_is_mixed():
    rng = np.random.default_rng(0)
    labels = rng.random(20_000) < 0.5
    certain = (labels ^ (rng.random(20_000) < 0.1)).astype(float)
    comparison = compared(
        "binary", labels, np.where(labels ^ (rng.random(20_000) < 0.2), 0.8, 0.2), certain
    )
    assert (comparison.verdict, "log loss" in comparison.reason) == ("mixed", True)


def test_a_challenger_that_breaks_after_a_long_good_record_soon_stops_being_better():
    rng = np.random.default_rng(0)
    labels = rng.random(901_000) < 0.3
    columns = labels, scores_of(rng, labels, 1.5), scores_of(rng, labels, 2)
    columns[2][900_000:] = rng.random(1000)
    comparison = compared("binary", *(column[:900_000] for column in columns))
    assert comparison.verdict == "better"
    comparison.update_many(*(column[900_000:] for column in columns))
    assert (comparison.verdict, "over the latest" in comparison.reason) == ("mixed", True)


@pytest.mark.parametrize("at", [0, 5000])
@pytest.mark.parametrize(
    ("odd", "left_out"),
    [((1, 0.9, 1.0000001), 0), ((1, 0.9, 3.5), 1), ((1, 0.9, 1), 1), ((1, 0.9, 0.1, 1e12), 1)],
    ids=["rounding", "no probability", "no score", "a huge weight"],
)
def test_one_odd_row_changes_neither_the_loss_nor_the_verdict(odd, left_out, at):
    rng = np.random.default_rng(0)
    labels = rng.random(10_000) < 0.3
    columns = labels, scores_of(rng, labels, 1.5), scores_of(rng, labels, 2)
    comparison = compared("binary", *(column[:at] for column in columns))
    comparison.update(*odd)
    comparison.update_many(*(column[at:] for column in columns))
    assert (comparison.loss, comparison.verdict) == ("brier", "better")
    assert (comparison.n, comparison.left_out) == (10_001, left_out)


def test_scores_that_are_often_no_probabilities_are_judged_by_their_decisions():
    margins = np.linspace(-0.2, 1.2, 100)
    assert compared("binary", margins > 0.5, margins, 1 - margins).loss == "zero_one"


def test_a_loss_of_another_task_is_refused():
    with pytest.raises(ValueError, match="loss is 'mae': expected one of zero_one, brier"):
        Comparison("binary", loss="mae")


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
        expected = np.average(far - near, weights=weight)
    else:
        if task == "multiclass":
            champion, challenger = ([list(p.values()) for p in m] for m in (champion, challenger))
        ours, theirs = (
            sk.brier_score_loss(truth, p, sample_weight=weight, scale_by_half=True)
            for p in (challenger, champion)
        )
        expected = ours - theirs
    assert comparison.loss == ("mae" if task == "regression" else "brier")
    assert comparison.difference == close_to(expected)
    assert comparison.interval[0] < expected < comparison.interval[1]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_difference_in_log_loss_is_that_of_the_two_models(task):
    comparison = compared(task, *pair_of(task, "fractional")[2], loss="log_loss")
    expected = comparison.challenger.log_loss - comparison.champion.log_loss
    assert comparison.difference == close_to(expected)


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


@pytest.mark.parametrize(
    ("later", "verdict"), [("wrong classes", "mixed"), ("no probabilities", "worse")]
)
def test_a_challenger_that_stops_sending_probabilities_is_not_judged_by_its_old_ones(
    later, verdict
):
    rng = np.random.default_rng(0)
    labels, at = rng.random(4000) < 0.3, 2400 if verdict == "mixed" else 1000
    old, new = scores_of(rng, labels, 1.5), scores_of(rng, labels, 2.5)
    comparison = compared("binary", labels[:at], old[:at], new[:at])
    wrong = ~labels[at:] if later == "wrong classes" else 3.0 - 6 * labels[at:]
    comparison.update_many(labels[at:], old[at:], wrong)
    assert (comparison.verdict, "nan" in comparison.reason) == (verdict, False)
