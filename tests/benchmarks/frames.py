"""A data frame by group and day, beside pandas and scikit-learn."""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from streameval import evaluate
from tests.benchmarks.harness import Comparison, Lap, benchmark, race

ROWS, GROUPS, DAYS = 5_000_000, 50, 30


def made_up():
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 4, ROWS)
    countries = pd.array([f"country {at}" for at in range(GROUPS)], "str")
    return pd.DataFrame(
        {
            "y_true": (rng.random(ROWS) < scores).astype(int),
            "y_score": scores,
            "country": countries.take(rng.integers(GROUPS, size=ROWS)),
            "ts": pd.to_datetime(1_800_057_600 + rng.integers(DAYS * 86400, size=ROWS), unit="s"),
        }
    )


def with_scikit_learn(rows):
    labels, scores = rows["y_true"].to_numpy(), rows["y_score"].to_numpy()
    return pd.Series(
        {
            "auc": roc_auc_score(labels, scores),
            "f1": f1_score(labels, scores >= 0.5),
            "log_loss": log_loss(labels, scores),
        }
    )


@benchmark
def by_group_and_day(rounds=3):
    frame = made_up()

    def lap(work):
        start = time.process_time()
        result = work()[["auc", "f1", "log_loss"]]
        return Lap(time.process_time() - start, ROWS, {"groups": len(result), **result.mean()})

    def ours():
        return lap(lambda: evaluate(frame, by="country", every="1d"))

    def peer():
        keys = ["country", frame["ts"].dt.floor("D")]
        return lap(lambda: frame.groupby(keys)[["y_true", "y_score"]].apply(with_scikit_learn))

    work = f"evaluate, a frame of 5M rows in {GROUPS} groups by {DAYS} days, in CPU time"
    yield Comparison(work, "pandas and scikit-learn", 10, *race(ours, peer, rounds=rounds))
