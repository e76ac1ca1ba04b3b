"""Stores a Spark checkpoint and results: ``python -m tests.released.make_spark version-N.tar.gz``.

Run it once, at the commit of a release, as `make` is.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("spark")
SCHEMAS = {
    "predictions": "id long, model string, ts double, y_score double, weight double, site string",
    "labels": "id string, y_true int",
}
# The timeout is long enough for the ids to be waiting still, whenever the archive is opened.
OPTIONS = {"windows": ["5m", "1h", "all"], "segments": ["site"], "label_timeout": "36500d"}
MONDAY = 1_799_020_800

RNG = np.random.default_rng(0)
SCORES = RNG.random(60).round(6).tolist()
LABELS = (RNG.random(60) < SCORES).astype(int).tolist()
PREDICTED, LABELLED = range(50), [*range(30), *range(50, 60)]
"""So twenty ids wait for a label, and ten for a prediction."""


def predictions(ids, now):
    for at in ids:
        event = {"id": at, "ts": now - 100 * at, "weight": 1 + at % 3, "site": "ab"[at % 2]}
        yield event | {"model": "v1", "y_score": SCORES[at]}
        yield event | {"model": "v2", "y_score": SCORES[at] ** 2}


def labels(ids):
    return ({"id": str(at), "y_true": LABELS[at]} for at in ids)


def start(spark, folder, file, **events):
    """Adds a file to each input, and starts the query."""
    from streameval.consumers.spark import monitor

    streams = {}
    for name, schema in SCHEMAS.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / file).write_text("\n".join(map(json.dumps, events[name])))
        streams[name] = spark.readStream.schema(schema).json(str(folder / name))
    local = {"checkpoint": folder / "checkpoint", "publish": "tcp://127.0.0.1:*", "trigger": 0.1}
    return monitor(streams["predictions"], "binary", labels=streams["labels"], **OPTIONS, **local)


def make(spark, out):
    from streameval.consumers.spark import evaluate

    said = [*predictions(PREDICTED, time.time()), {"id": 0, "model": "v1", "y_score": 0.5}]
    known = [*labels([*LABELLED, 0]), {"id": "1", "y_true": 7}]
    with start(spark, out, "first.json", predictions=said, labels=known) as live:
        live.query.processAllAvailable()
        (out / "expected.json").write_text(json.dumps([live.status(), live.snapshots()]))
    # Spark reads none of these files again. Whoever opens the archive puts in their own folder.
    for name in SCHEMAS:
        shutil.rmtree(out / name)
    for log in (out / "checkpoint/sources").glob("*/[0-9]*"):
        log.write_text(log.read_text().replace(str(out), ""))
        log.with_name(f".{log.name}.crc").unlink()

    rows = [(LABELS[at], SCORES[at], MONDAY + at * 21600) for at in range(60)]
    df = spark.createDataFrame(rows, "y_true int, y_score double, ts long")
    for every in ("1d", "7d"):
        evaluate(df, "binary", every=every).coalesce(1).write.parquet(str(out / every))


if __name__ == "__main__":
    from tests.consumers.spark.cluster import QUICK, cluster

    with tempfile.TemporaryDirectory() as name, cluster(Path(name), **QUICK) as session:
        (stored := Path(name) / "stored").mkdir()
        make(session, stored)
        shutil.make_archive(str(FOLDER / sys.argv[1].removesuffix(".tar.gz")), "gztar", stored)
