"""`evaluate --ignore`."""

import pytest


@pytest.mark.parametrize("every", [(), ("--every", "2")])
@pytest.mark.parametrize("mark", ["-100", "NA"])
@pytest.mark.parametrize(
    "content",
    [
        "y_true,y_score\n1,.9\n{0},.8\n0,.7\n",
        "id,y_true,y_score\na,,.9\nb,,.8\nc,0,.7\nb,{0},\na,1,\n",
    ],
)
def test_rows_with_the_label_are_left_out(evaluate, write, content, mark, every):
    result = evaluate(write(content.format(mark)), f"--ignore={mark}", *every)
    assert (result.status, result.err) == (0, "")
    [whole] = [each for each in result.snapshots if "all" in each["windows"]]
    periods = [each["windows"]["2"]["n"] for each in result.snapshots if each != whole]
    window = whole["windows"]["all"]
    assert periods == [2] * bool(every)
    assert (window["n"], window["pending"], window["metrics"]["accuracy"]) == (2, 0, 0.5)
    assert whole["counters"]["ignored"] == 1


def test_the_label_needs_no_column_of_scores(evaluate, write):
    log = write("y_true,y_score.a,y_score.b\na,3,1\n-100,0,1\nb,2,1\n")
    window = evaluate(log, "--ignore=-100", "--logits", task="multiclass").window
    assert window["confusion"] == {"classes": ["a", "b"], "counts": [[1, 0], [1, 0]]}
