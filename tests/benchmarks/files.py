"""``streameval evaluate`` as a whole process, beside one of pandas and scikit-learn."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.harness import Comparison, Lap, Limit, benchmark, check, race, timed

ROWS, FEWER_ROWS = 10_000_000, 4_000_000
METRICS = ("accuracy", "f1", "auc", "log_loss")
NOISE = 1.05
"""Peak memory differs by a few percent from run to run."""

PEER = """
import json, sys
import pandas as pd
from sklearn import metrics

log = eval(sys.argv[1], {"pd": pd, "files": sys.argv[2:]})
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


READ_CSV = "pd.read_csv(files[0], engine='pyarrow', usecols=['y_true', 'y_score'])"


def write_log(path, rows, columns="number AS id, y_true, y_score", order=""):
    """Calibrated scores to six decimals. The ids are out of order, and none comes twice."""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(
        f"""COPY (SELECT {columns} FROM (
            SELECT range * 7919 % {rows} AS number, md5(range::TEXT)::UUID::TEXT AS uuid,
                strftime(make_timestamp_ms(1800000000000 + range * 600), '%Y-%m-%dT%H:%M:%S.%gZ')
                AS ts, (hash(range, 'label') % 1e6::INT < y_score * 1e6)::INT AS y_true, y_score
            FROM (SELECT range, (1 + hash(range) % 999999) / 1e6 AS y_score FROM range({rows}))
        ) {order}) TO ?""",
        [str(path)],
    )
    return path


def python(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def evaluate(rows, *files):
    """The metrics, and the peak memory in MB."""
    command = "-m", "streameval.consumers.cli", "evaluate", *files, "--task", "binary", "--json"
    snapshot, peak = python("-c", WITH_PEAK, sys.executable, *command).splitlines()
    window = json.loads(snapshot)["windows"]["all"]
    check(window, {"n": rows})
    return {name: window["metrics"][name] for name in METRICS}, float(peak)


def beside_pandas(work, rows, reading, path, labels=None):
    """The peer reads only what its metrics need, so it checks no id or time."""
    peaks = []

    def ours() -> Lap:
        lap = timed(lambda: evaluate(rows, path, *(["--labels", labels] if labels else [])), rows)
        metrics, peak = lap.metrics
        peaks.append(peak)
        return lap._replace(metrics=metrics)

    def peer() -> Lap:
        return timed(lambda: json.loads(python("-c", PEER, reading, path, labels)), rows)

    rates = race(ours, peer, rounds=3, tolerance=1e-5)
    work = f"{rows // 10**6}M rows of {work}"
    yield Comparison(f"evaluate, {work}", "pandas (pyarrow engine) and scikit-learn", 3, *rates)
    yield Limit(f"evaluate, peak memory on {work}", max(peaks), 500, "MB")


@benchmark
def csv():
    with tempfile.TemporaryDirectory() as folder:
        yield from beside_pandas("CSV", ROWS, READ_CSV, write_log(Path(folder, "log.csv"), ROWS))


@benchmark
def uuids_and_times():
    with tempfile.TemporaryDirectory() as folder:
        path = write_log(Path(folder, "log.csv"), FEWER_ROWS, "uuid AS id, ts, y_true, y_score")
        yield from beside_pandas("CSV with UUIDs and ISO times", FEWER_ROWS, READ_CSV, path)


@benchmark
def json_lines():
    reading = "pd.read_json(files[0], lines=True, engine='pyarrow')"
    with tempfile.TemporaryDirectory() as folder:
        path = write_log(Path(folder, "log.jsonl"), FEWER_ROWS, "uuid AS id, y_true, y_score")
        yield from beside_pandas("JSON Lines with UUIDs", FEWER_ROWS, reading, path)


@benchmark
def labels_apart():
    reading = "pd.read_parquet(files[0]).merge(pd.read_parquet(files[1]), on='id')"
    with tempfile.TemporaryDirectory() as folder:
        path, labels = Path(folder, "log.parquet"), Path(folder, "labels.parquet")
        write_log(path, FEWER_ROWS, "uuid AS id, y_score")
        write_log(labels, FEWER_ROWS, "uuid AS id, y_true", "ORDER BY hash(number)")
        work = "Parquet, with shuffled --labels by UUID"
        yield from beside_pandas(work, FEWER_ROWS, reading, path, labels)


@benchmark
def parquet():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            evaluate(rows, write_log(Path(folder, "log.parquet"), rows))[1]
            for rows in (ROWS, 10 * ROWS)
        )
    what = f"evaluate, peak memory on 100M rows of Parquet, against {small:,.0f} MB on 10M and 5%"
    yield Limit(what, large, small * NOISE, "MB")
