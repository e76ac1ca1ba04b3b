"""Classes as files spell them, and logs whose labels and predictions are spelled apart."""

import pytest


@pytest.fixture
def run(evaluate, write):
    def run(rows, *flags, header="y_true;y_pred"):
        return evaluate(write(f"{header}\n{rows}"), *flags, task="multiclass")

    return run


def test_a_signed_number_is_one_class_however_it_is_written(run):
    window = run("+1,0;1\n+1.00;1\n−1;-1\n−1,0;-1\n-0,0;0\n+0,000;0\n−a;−a\n").window
    assert set(window["confusion"]["classes"]) == {-1, 0, 1, "−a"}
    assert window["metrics"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("[0, 1, 0];1\n", "one-hot"),
        ("[0. 1.];[0 1]\n[1. 0.];[1 0]\n", "one-hot"),
        ("cat;(0.1, 0.9)\n", "one-hot"),
        ("cat;0\ndog;1\n", "y_true has 'cat', 'dog', and y_pred has 0, 1"),
        ("yes;Y\nno;N\n" * 5, "y_true has 'yes', 'no', and y_pred has 'Y', 'N'"),
    ],
)
def test_labels_and_predictions_that_share_no_class_stop_the_run(run, rows, cause):
    status, out, err = run(rows, "--allow-bad-rows")
    assert (status, out) == (1, "")
    assert "share no class" in err
    assert cause in err


@pytest.mark.parametrize(
    ("rows", "flags", "accuracy"),
    [
        ("cat;dog\n", [], 0),
        ("1;2\n3;4\n5;6\n", [], 0),
        ("cat;dog\ndog;cat\n" * 10, [], 0),
        ("cat;dog\n" * 20, ["--classes", "cat,dog"], 0),
        ("[0, 1];[0, 1]\n[1, 0];[0, 1]\n", [], 0.5),
        ("[UNK];[UNK]\n['a'];a\n", [], 1),
    ],
)
def test_a_model_may_just_be_wrong(run, rows, flags, accuracy):
    assert run(rows, *flags).window["metrics"]["accuracy"] == accuracy


def test_each_model_and_each_field_must_share_a_class(run):
    assert "of the model 'b'" in run("cat;cat;a\ncat;0;b\n", header="y_true;y_pred;model").err
    assert "y_pred has 0" in run("cat;0;1\n", header="y_true;y_pred;y_score.cat").err
    assert "one-hot" in run("[0, 1];.2;.8\n", header="y_true;y_score.0;y_score.1").err


def test_one_hot_labels_are_named_where_the_classes_are_known(evaluate, write):
    result = evaluate(write('y_true,y_score\n"[0, 1]",0.9\n'))
    assert (result.status, "line 2" in result.err, "one-hot" in result.err) == (1, True, True)


def test_a_replay_without_a_task_takes_whole_numbers_that_never_meet(command, write, start_service):
    to = "--to", start_service("regression", state=None).endpoints["ingest"]
    assert command("replay", write("y_true,y_pred\n" + "10,11\n" * 20), *to).status == 0
    assert "one-hot" in command("replay", write("y_true;y_pred\n[0, 1];1\n"), *to).err
