"""Spark, on two executor processes: beside Spark ML, and in CPU time for sizing a cluster."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

from tests.benchmarks.harness import Comparison, benchmark, check, race, timed
from tests.oracle import assert_within_bound
from tests.score_shapes import shaped_scores

ROWS = 10_000_000
JOINED_ROWS = 5_000_000
LIVE_ROWS = 500_000
ROUNDS = 1
"""Spark ML takes minutes over each."""


class Error(NamedTuple):
    side: str
    auc: float
    exact: float

    def cells(self):
        return {
            f"AUC of {ROWS:,} rows on Spark": self.side,
            "Given": f"{self.auc:.8f}",
            "Exact": f"{self.exact:.8f}",
            "Error": f"{abs(self.auc - self.exact):.1e}",
        }


class Cost(NamedTuple):
    work: str
    predictions: int
    cpu_seconds: float
    seconds: float

    def cells(self):
        return {
            "Work on Spark": self.work,
            "Predictions": f"{self.predictions:,}",
            "CPU-seconds": f"{self.cpu_seconds:.1f}",
            "Seconds": f"{self.seconds:.1f}",
        }


def on_a_cluster(function):
    """Registers ``function(spark, folder)``, which is passed over where there is no Spark."""

    @wraps(function)
    def run():
        if find_spec("pyspark") is None or shutil.which("java") is None:
            print("skipped: it needs Java and pip install '.[spark]'", file=sys.stderr)
            return
        from tests.consumers.spark.cluster import cluster

        with tempfile.TemporaryDirectory() as folder, cluster(folder, memory_mb=4096) as spark:
            yield from function(spark, Path(folder))

    return benchmark(run)


def write(folder, **columns):
    """Adds two Parquet files to a folder, one for each executor, and returns its name."""
    folder.mkdir(exist_ok=True)
    table = pa.table(columns)
    half = len(table) // 2
    for part in (table[:half], table[half:]):
        pq.write_table(part, folder / ".next")
        (folder / ".next").rename(folder / f"{time.monotonic_ns()}.parquet")
    return str(folder)


def cpu_seconds():
    """User and system time of this process and all below it: JVMs and Python workers (Linux)."""
    parents, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields, pid = path.read_text().rpartition(")")[2].split(), int(path.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [os.getpid()]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
    return sum(ticks[pid] for pid in family) / os.sysconf("SC_CLK_TCK")


@contextmanager
def measured(costs, work, predictions):
    cpu, start = cpu_seconds(), time.perf_counter()
    yield
    costs.append(Cost(work, predictions, cpu_seconds() - cpu, time.perf_counter() - start))


@on_a_cluster
def beside_spark_ml(spark, folder):
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    from streameval.consumers.spark import evaluate

    labels, scores = shaped_scores("balanced", ROWS)
    exact, found, costs = roc_auc_score(labels, scores), {}, []
    df = spark.read.parquet(write(folder / "rows", y_true=labels.astype("i4"), y_score=scores))
    evaluator = BinaryClassificationEvaluator(rawPredictionCol="y_score", labelCol="y_true")

    def ours():
        with measured(costs, "evaluate, no ids", ROWS):
            [row] = evaluate(df, "binary").collect()
        check(row, {"n": ROWS}, 0)
        assert_within_bound(row, exact)
        found["streameval"] = row.auc
        return {"auc": row.auc}

    def peer():
        found["Spark ML"] = evaluator.evaluate(df)
        return {"auc": found["Spark ML"]}

    # Untimed, so that neither side pays for starting the executors and their workers.
    evaluate(df.sample(0.01), "binary").collect()
    evaluator.evaluate(df.sample(0.01))
    rates = race(
        lambda: timed(ours, ROWS), lambda: timed(peer, ROWS), rounds=ROUNDS, tolerance=1e-3
    )
    work = f"Spark: all binary metrics of {ROWS:,} Parquet rows"
    yield Comparison(work, "BinaryClassificationEvaluator, AUC alone", 2, *rates)
    yield from (Error(side, auc, exact) for side, auc in found.items())
    yield sorted(costs)[ROUNDS // 2]


@on_a_cluster
def table_join(spark, folder):
    from streameval.consumers.spark import evaluate

    costs, ids = [], np.arange(JOINED_ROWS)
    truths, scores = shaped_scores("balanced", JOINED_ROWS)
    said = spark.read.parquet(write(folder / "predictions", id=ids, y_score=scores))
    known = spark.read.parquet(write(folder / "labels", id=ids, y_true=truths.astype("i4")))
    # Untimed, to start the workers and let the JVMs compile.
    evaluate(said.sample(0.1), "binary", labels=known.sample(0.1)).collect()
    with measured(costs, "evaluate, joining labels", JOINED_ROWS):
        [row] = evaluate(said, "binary", labels=known).collect()
    check(row, {"n": JOINED_ROWS}, 0)
    assert_within_bound(row, roc_auc_score(truths, scores))
    yield from costs


@on_a_cluster
def live_join(spark, folder):
    from streameval.consumers.spark import monitor

    costs, sent, names = [], 0, (str(folder / "predictions"), str(folder / "labels"))
    truths, scores = shaped_scores("balanced", 2 * LIVE_ROWS)

    def send(count):
        nonlocal sent
        ids = np.arange(sent, sent := sent + count)
        write(Path(names[0]), id=ids, y_score=scores[ids])
        write(Path(names[1]), id=ids, y_true=truths[ids].astype("i4"))

    # Idle batches would blur the cost of each one that is measured.
    spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", "false")
    spark.conf.set(
        "spark.sql.streaming.stateStore.providerClass",
        "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
    )
    spark.conf.set("spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled", "true")

    def catch_up(work, count):
        with measured(costs, work, count):
            send(count)
            live.query.processAllAvailable()
        check(live.snapshots()[0]["windows"]["all"], {"n": sent, "pending": 0}, 0)

    send(LIVE_ROWS // 10)
    said, known = (spark.readStream.schema(spark.read.parquet(n).schema).parquet(n) for n in names)
    options = {"checkpoint": folder / "checkpoint", "publish": "tcp://127.0.0.1:*", "trigger": 2}
    with monitor(said, "binary", labels=known, **options) as live:
        live.query.processAllAvailable()
        catch_up("monitor, joining labels", LIVE_ROWS)
        catch_up("monitor, a nearly empty micro-batch", 10)
    yield from costs
