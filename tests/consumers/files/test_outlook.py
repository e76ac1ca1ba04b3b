"""A log whose latest rows have no labels."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from .conftest import parquet

DAY = 86400


@pytest.fixture
def log(write):
    """Its name, and the F1 of its last day, which has less sure scores, and of all its rows."""
    rng, days = np.random.default_rng(0), np.arange(40_000) // 5000
    scores = np.where(days < 7, rng.beta(0.5, 0.5, len(days)), rng.beta(2, 2, len(days)))
    labels = rng.random(len(days)) < scores
    columns = {
        "ts": 1e9 + days * DAY,
        "y_score": scores,
        "y_true": np.where(days < 7, labels, None),
    }
    truths = [f1_score(labels[at:], scores[at:] >= 0.5) for at in (35_000, 0)]
    return write(parquet(columns), "log.parquet"), *truths


def test_its_last_period_has_an_estimate_and_drift(evaluate, log):
    *earlier, last, _ = (
        x["windows"].get("1d") for x in evaluate(log[0], "--every", "1d").snapshots
    )
    low, high = last["estimate"]["intervals"]["f1"]
    assert log[1] - 0.05 < low < log[1] < high < log[1] + 0.05
    assert (last["metrics"]["f1"], last["predictions"]["n"]) == (None, 5000)
    flagged = [x["drift"] and x["drift"]["value"] > x["drift"]["limit"] for x in [*earlier, last]]
    assert flagged == [None] * 4 + [False] * 3 + [True]


@pytest.mark.parametrize("flags", [[], ["--every", "1d"]])
def test_the_whole_log_has_one_too_and_the_report_marks_it(evaluate, command, log, flags):
    window = evaluate(log[0], *flags).snapshots[-1]["windows"]["all"]
    low, high = window["estimate"]["intervals"]["f1"]
    assert low < log[2] < high < window["metrics"]["f1"]
    out = command("evaluate", log[0], "--task", "binary", *flags).out
    assert "estimated, with the unlabelled rows" in out
    assert ("~0.7" in out and "flagged" in out) == bool(flags)


def test_the_report_says_why_periods_have_no_estimate(command, write):
    log = write("ts,y_true,y_score\n2026-03-01,1,.9\n2026-03-02,,.9\n2026-03-03,,.9\n")
    out = command("evaluate", log, "--task", "binary", "--every", "1d").out
    assert "! 2026-03-02 and 1 more: There is no estimate, as fewer than" in out
