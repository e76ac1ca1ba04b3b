"""Scores by class, as columns, objects or arrays."""

import pytest
from sklearn.metrics import log_loss

from .conftest import parquet

SCORES = [{"cat": 0.7, "dog": 0.2, "owl": 0.1}, {"cat": 0.5, "dog": 0.1, "owl": 0.4}]
LABELS = {"y_true": ["cat", "owl"]}
CELLS = "\ncat,.7,.2,.1\nowl,.5,.1,.4"
WITH_MAX = "y_true,p_cat,p_dog,p_owl,p_max\ncat,.7,.2,.1,.7\nowl,.5,.1,.4,.5"


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("y_true,y_score.cat,y_score.dog,y_score.owl" + CELLS, ""),
        ("y_true,P_cat,P_dog,P_owl" + CELLS, "--column y_score=p_*"),
        (
            "y_true,a,b,c" + CELLS,
            "--column y_score.cat=a --column y_score.dog=b --column y_score.owl=c",
        ),
        ("y_true,p_cat,p_dog,p_bird" + CELLS, "--column y_score=p_* --column y_score.owl=p_bird"),
        (WITH_MAX, "--column y_score=p_* --column y_score.max="),
        ([{"y_true": y, "y_score": s} for y, s in zip(LABELS["y_true"], SCORES, strict=True)], ""),
        (parquet(LABELS | {"y_score": SCORES}), ""),
        (parquet(LABELS | {"y_score": [[*s.values()] for s in SCORES]}), "--classes cat,dog,owl"),
    ],
    ids=[
        "dotted",
        "pattern",
        "named",
        "pattern and name",
        "left out",
        "objects",
        "structs",
        "lists",
    ],
)
def test_each_form_of_scores_by_class(evaluate, write, content, flags):
    window = evaluate(write(content), *flags.split(), task="multiclass").window
    assert window["confusion"]["counts"] == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]
    expected = log_loss([0, 2], [[*s.values()] for s in SCORES], labels=[0, 1, 2])
    assert window["metrics"]["log_loss"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"y_pred": 0.93}, "--column y_score=NAME"),
        ({"y_score": 0.93}, "a column for each class"),
        ({"y_score": [0.1, 0.9]}, "--classes"),
        ({"y_score": {"a": "high"}}, "finite number"),
        ({"y_score": {"1": 0.5, "1.0": 0.5}}, "twice"),
        ({"y_pred": "NA"}, "--classes"),
    ],
)
def test_what_a_multiclass_row_cannot_hold(evaluate, write, event, cause):
    log = write([{"y_true": "a", "y_pred": "a"}, {"y_true": "a"} | event])
    result = evaluate(log, task="multiclass")
    assert (result.status, result.snapshots[0]["windows"]["all"]["n"]) == (1, 1)
    assert "line 2" in result.err
    assert cause in result.err


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (WITH_MAX, "", "'p_max' for a class that no row has"),
        (WITH_MAX, "--classes cat,dog,owl", "'max', which is not a class"),
        ("y_true,p_a,p_b,p_max\na,3,-1,3\nb,0,2,2", "", "'p_max' for a class that no row has"),
        ("y_true,p_cat,p_dog,p_Owl" + CELLS, "", "'p_Owl' for a class that no row has"),
        ("y_true,p_cat,p_dog,prob_owl" + CELLS, "", "no column of scores for the class 'owl'"),
        ("y_true,p_0,p_1,p_true\n0,.6,.4,.6", "", "two columns of scores for one class"),
        ("y_true,p_0,p_1,p_max\n0,.6,.4,.6", "--task binary", "'max', which is not a class"),
        ("y_true,p_0\n0,.6", "--task binary", "no column of scores for the class 1"),
    ],
)
def test_a_pattern_that_takes_in_or_misses_a_column_stops_the_run(
    evaluate, write, content, flags, cause
):
    flags = "--column", "y_score=p_*", "--allow-bad-rows", *flags.split()
    status, out, err = evaluate(write(content), *flags, task="multiclass")
    assert (status, out) == (1, "")
    assert cause in err


@pytest.mark.parametrize(
    ("content", "flags", "accuracy"),
    [
        ("y_true,p_a,p_b\na,3,-1\nb,0,2", "--logits", 1),
        ("y_true,p_a,p_b\na,3,-1\na,0,2", "--classes a,b --logits", 0.5),
        ("y_true,p_a,p_b\na,.67,.34\nb,.1,.9\nb,.2,.8\nnew,.5,.5", "", 0.75),
        ("y_true,p_a,p_b\na,3,-1\nb,0,2\nb,0,2\nnew,1,2", "--logits --column y_score.new=", 0.75),
        ("y_true,p_1\n0,.4\n1,.6", "--task binary", 1),
        ("p_label,p_a,p_b\na,3,-1\nb,0,2", "--logits --column y_true=p_label", 1),
    ],
)
def test_columns_that_are_beyond_doubt_are_taken(evaluate, write, content, flags, accuracy):
    flags = "--column", "y_score=p_*", *flags.split()
    window = evaluate(write(content), *flags, task="multiclass").window
    assert window["metrics"]["accuracy"] == accuracy


def test_replay_sends_nothing_of_a_doubtful_class(command, write, service):
    flags = "--column", "y_score=p_*", "--to", service.endpoints["ingest"]
    status, out, err = command("replay", write(WITH_MAX), *flags)
    assert (status, out, "'p_max'" in err) == (1, "", True)


def test_one_column_of_scores_is_not_passed_over_for_those_by_class(evaluate, write):
    flags = "--column", "y_score=p", "--column", "y_score.1=q"
    assert "give only one" in evaluate(write("y_true,p,q\n1,.9,.1"), *flags).err
