"""``evaluate --champion``, on a row or a column for each model."""

import numpy as np
import pytest

from streameval import Comparison
from streameval.consumers.files import pairs, splitting

ROWS = 3000
WIDE = "--column", "y_score=old", "--column", "y_score=new", "--champion", "old"


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    labels = rng.random(ROWS) < 0.3
    logits = rng.normal(size=(2, ROWS)) + np.outer([1.5, 2.2], labels - 0.5)
    return labels.astype(int), *(1 / (1 + np.exp(-logits))).round(3)


def text(header, row, *columns):
    return f"{header}\n" + "".join(f"{row}\n".format(*each) for each in zip(*columns, strict=True))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("shape", ["long", "wide", "wide, with labels apart"])
def test_it_gives_what_the_library_does(evaluate, write, monkeypatch, columns, shape, split):
    if split:
        monkeypatch.setattr(splitting, "_BYTES_FOR_AN_ID", 200_000)
        monkeypatch.setattr(pairs, "_STRIDE", 50)
    if shape == "long":
        row = "{0},old,{1},{2}\n{0},new,{1},{3}"
        flags = write(text("id,model,y_true,y_score", row, range(ROWS), *columns)), *WIDE[4:]
    elif shape == "wide":
        flags = write(text("y_true,old,new", "{},{},{}", *columns)), *WIDE
    else:
        labels = write(text("id,y_true", "{},{}", range(ROWS), columns[0]), "labels.csv")
        log = write(text("id,old,new", "{},{},{}", range(ROWS), *columns[1:]))
        flags = log, "--labels", labels, *WIDE
    new, old = evaluate(*flags).snapshots
    expected = Comparison("binary")
    expected.update_many(*columns)
    assert (old["comparison"], new["comparison"]["verdict"]) == (None, "better")
    assert new["comparison"]["interval"] == list(expected.interval)
    assert new["windows"]["all"]["metrics"]["auc"] == expected.challenger.auc


def test_an_empty_cell_is_a_row_that_its_model_did_not_predict(evaluate, write):
    log = write("y_true,a,b\n1,2,\n1,,4\n1,3,2\n,1,1\n")
    flags = ["--column", "y_pred=a", "--column", "y_pred=b", "--champion", "a", "--loss", "mse"]
    a, b = evaluate(log, *flags, task="regression").snapshots
    assert [each["windows"]["all"]["metrics"]["mae"] for each in (a, b)] == [1.5, 2]
    assert [b["comparison"][key] for key in ("n", "loss", "difference")] == [1, "mse", -3]


def test_the_report_has_the_verdict_and_its_reason(command, write, columns):
    log = write(text("y_true,old,new", "{},{},{}", *columns))
    out = command("evaluate", log, "--task", "binary", *WIDE).out
    assert "against old: better  Over 3,000 rows, its Brier score is better" in out


@pytest.mark.parametrize(
    ("log", "flags", "words"),
    [
        ("y_true,old,new,model\n1,.1,.2,x\n", WIDE, "--column model="),
        ("y_true,old,new,y_pred\n1,.1,.2,1\n", WIDE, "--column y_pred="),
        ("y_true,old\n1,.1\n", WIDE, "no column 'new'"),
        ("y_true,old,new\n1,.1,.2\n", [*WIDE[:5], "odl"], "no such model"),
        ("y_true,y_score,model\n1,.1,old\n", WIDE[4:], "no column for id"),
    ],
)
def test_what_cannot_be_compared_is_told(evaluate, write, log, flags, words):
    result = evaluate(write(log), *flags)
    assert (result.status, words in result.err) == (1, True), result.err
