"""``streameval evaluate`` as a whole process, on a log with an id, a label and a score a row."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.harness import Comparison, Lap, Limit, benchmark, check, race, timed

ROWS = 10_000_000
METRICS = ("accuracy", "f1", "auc", "log_loss")
NOISE = 1.05
"""Peak memory differs by a few percent from run to run."""

PEER = """
import json, sys
import pandas as pd
from sklearn import metrics

log = pd.read_csv(sys.argv[1], usecols=["y_true", "y_score"])
decided = log.y_score >= 0.5
print(json.dumps({
    "accuracy": metrics.accuracy_score(log.y_true, decided),
    "f1": metrics.f1_score(log.y_true, decided),
    "auc": metrics.roc_auc_score(log.y_true, log.y_score),
    "log_loss": metrics.log_loss(log.y_true, log.y_score),
}))
"""

# A child's peak includes its parent's memory at the fork, so a small process goes between.
WITH_PEAK = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def write_log(path, rows):
    """Calibrated scores to six decimals. The ids are out of order, and none comes twice."""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(
        f"""COPY (
            SELECT range * 7919 % {rows} AS id,
                (hash(range, 'label') % 1e6::INT < y_score * 1e6)::INT AS y_true, y_score
            FROM (SELECT range, (1 + hash(range) % 999999) / 1e6 AS y_score FROM range({rows}))
        ) TO ?""",
        [str(path)],
    )
    return path


def python(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def evaluate(path, rows):
    """The metrics, and the peak memory in MB."""
    command = "-m", "streameval.consumers.cli", "evaluate", path, "--task", "binary", "--json"
    snapshot, peak = python("-c", WITH_PEAK, sys.executable, *command).splitlines()
    window = json.loads(snapshot)["windows"]["all"]
    check(window, {"n": rows})
    return {name: window["metrics"][name] for name in METRICS}, float(peak)


@benchmark
def csv():
    peaks = []

    def ours() -> Lap:
        lap = timed(lambda: evaluate(path, ROWS), ROWS)
        metrics, peak = lap.metrics
        peaks.append(peak)
        return lap._replace(metrics=metrics)

    def peer() -> Lap:
        return timed(lambda: json.loads(python("-c", PEER, path)), ROWS)

    with tempfile.TemporaryDirectory() as folder:
        path = write_log(Path(folder, "log.csv"), ROWS)
        rates = race(ours, peer, rounds=3, tolerance=1e-5)
    yield Comparison("evaluate, 10M rows of CSV", "pandas and scikit-learn", 3, *rates)
    yield Limit("evaluate, peak memory on 10M rows of CSV", max(peaks), 500, "MB")


@benchmark
def parquet():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            evaluate(write_log(Path(folder, "log.parquet"), rows), rows)[1]
            for rows in (ROWS, 10 * ROWS)
        )
    what = f"evaluate, peak memory on 100M rows of Parquet, against {small:,.0f} MB on 10M and 5%"
    yield Limit(what, large, small * NOISE, "MB")
