"""Stores one of everything, with what it read: ``python -m tests.released.make version-N.tar.gz``.

Run it once, at the commit of a release. The archive stands for what users have on disk, so it is
never made again. It needs the extra ``spark``.
"""

import json
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from river import linear_model

from streameval import (
    BinaryMetrics,
    Comparison,
    Fading,
    Monitor,
    MulticlassMetrics,
    RegressionMetrics,
    Rolling,
    TimeRolling,
)
from streameval.consumers import Producer, Subscriber
from streameval.river import Monitored, metrics

NOW = 1_800_000_000
CONFIG = """
[streams.fraud]
task = "binary"
segments = ["site"]
champion = "v1"
alerts = [{ name = "low", metric = "auc", below = 0.99, window = "all" }]
[streams.pets]
task = "multiclass"
[streams.price]
task = "regression"
"""
SERVE = """
import json, sys
from streameval.consumers import Service
free = "tcp://127.0.0.1:*"
options = dict(ingest=free, publish=free, http="127.0.0.1:0", interval=0.2)
with Service(config=sys.argv[1], state=sys.argv[2], **options) as service:
    print(json.dumps(service.endpoints), flush=True)
    sys.stdin.read()
"""

RNG = np.random.default_rng(0)
SCORES = RNG.random(400).round(6)
LABELS = (RNG.random(400) < SCORES).astype(int)
PETS = RNG.choice(["+1", "-1", "cat"], 400).tolist()
CHANCES = dict(zip(["+1", "-1", "cat"], RNG.dirichlet([1, 1, 1], 400).T.round(3), strict=True))
WAITING = range(300, 400)
"""The ids that have had no label."""


def fed(target, *columns, **more):
    target.update_many(*columns, **more)
    return target


def accumulators():
    coarse = BinaryMetrics(0.3, ["no", "yes"])._spawn(64)
    return {
        "binary": fed(BinaryMetrics(), LABELS, y_score=SCORES),
        "coarse": fed(coarse, np.where(LABELS, "yes", "no"), y_score=SCORES, weight=SCORES + 0.5),
        "multiclass": fed(MulticlassMetrics(), PETS, y_score=CHANCES),
        "signs apart": fed(MulticlassMetrics(), ["+1", 1, "+1"], [1, 1, "+1"]),
        "logits": fed(MulticlassMetrics(["a", "b"]), ["a", "b"], y_score=[[2, 1], [8, 9]]),
        "regression": fed(RegressionMetrics(), SCORES, SCORES[::-1]),
    }


def holders():
    return {
        "Rolling": fed(Rolling(MulticlassMetrics(), 50), PETS, y_score=CHANCES),
        "Fading": fed(Fading(BinaryMetrics(), 20), LABELS[:99], y_score=SCORES[:99]),
        "TimeRolling": fed(
            TimeRolling(BinaryMetrics(), 60), LABELS, y_score=SCORES, ts=NOW + np.arange(400) / 40
        ),
    }


def river_metrics():
    made = {
        "F1": metrics.F1(),
        "MacroF1": metrics.MacroF1(),
        "ROCAUC": metrics.ROCAUC(),
        "RollingROCAUC": metrics.RollingROCAUC(50),
        "MAE": metrics.MAE(),
        "Rolling of river's": metrics.Rolling(metrics.LogLoss(), 50),
    }
    for label, score in zip(LABELS.tolist(), SCORES.tolist(), strict=True):
        for name, metric in made.items():
            metric.update(label, score >= 0.5 if "F1" in name else score)
    return made


def events(start, stop):
    for at in range(start, stop):
        score, label = SCORES[at].item(), LABELS[at].item()
        for model, y_score in (("v1", score), ("v2", score**2)):
            tags = {"site": "ab"[at % 2]}
            yield {"stream": "fraud", "model": model, "id": at, "y_score": y_score, "tags": tags}
        yield {"stream": "pets", "id": at, "y_score": {k: v[at].item() for k, v in CHANCES.items()}}
        yield {"stream": "price", "id": at, "y_pred": score}
        if at not in WAITING:
            for stream, y_true in (("fraud", label), ("pets", PETS[at]), ("price", label + 1)):
                yield {"stream": stream, "id": at, "y_true": y_true}


def numbers(snapshot):
    window = snapshot["windows"]["all"]
    segments = {
        f"{tag} {value}": windows["all"]["metrics"]
        for tag, values in snapshot["segments"].items()
        for value, windows in values.items()
    }
    return {key: window[key] for key in ("n", "pending", "metrics")} | {"segments": segments}


def serve(config, folder, start, stop, *, kill):
    command = [sys.executable, "-c", SERVE, config, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        endpoints = json.loads(process.stdout.readline())
        with Producer(endpoints["ingest"]) as producer:
            for event in events(start, stop):
                producer.log(**event)
            producer.flush(30)
        time.sleep(2.5)  # for the history to have points
        with Subscriber(endpoints["publish"]) as subscriber:
            latest = [next(subscriber) for _ in range(8)]
        process.send_signal(signal.SIGKILL) if kill else process.stdin.close()
    return {f"{each['stream']}/{each['model']}": numbers(each) for each in latest}


def spark_totals(out):
    from streameval.consumers.spark import monitor
    from tests.consumers.spark.cluster import cluster

    with tempfile.TemporaryDirectory() as name, cluster(Path(name)) as spark:
        (source := Path(name) / "in").mkdir()
        rows = [
            {"y_true": label, "y_score": score, "site": "ab"[at % 2]}
            for at, (label, score) in enumerate(zip(LABELS.tolist(), SCORES.tolist(), strict=True))
        ]
        (source / "rows.json").write_text("\n".join(map(json.dumps, rows)))
        stream = spark.readStream.schema("y_true int, y_score double, site string").json(
            str(source)
        )
        options = {"segments": ["site"], "publish": "tcp://127.0.0.1:*"}
        with monitor(stream, "binary", checkpoint=f"{name}/checkpoint", **options) as live:
            live.query.processAllAvailable()
            [snapshot] = live.snapshots()
        shutil.copy(f"{name}/checkpoint/streameval/0", out / "spark.totals")
    return numbers(snapshot)


def make(out):
    expected = {"summaries": {}, "river": {}, "monitors": {}}
    stored = accumulators()
    for name, rows in stored.items():
        (out / f"{name}.bytes").write_bytes(rows.to_bytes())
    stored |= holders()
    expected["summaries"] = {name: each.summary() for name, each in stored.items()}
    stored |= (made := river_metrics())
    expected["river"] = {name: metric.get() for name, metric in made.items()}

    stored["Comparison"] = fed(Comparison("binary"), LABELS, SCORES, SCORES**2)
    expected["Comparison"] = stored["Comparison"].difference
    stored["Monitored"] = learner = Monitored(linear_model.LogisticRegression())
    for label, score in zip(LABELS.tolist(), SCORES.tolist(), strict=True):
        learner.learn_one({"x": score}, label)
    expected["Monitored"] = numbers(learner.snapshot())
    for stream, task in (("fraud", "binary"), ("pets", "multiclass")):
        stored[stream] = monitor = Monitor(task, stream, segments=["site"], champion="v1")
        for event in events(0, 400):
            if event["stream"] == stream:
                monitor.observe(event, NOW)
        expected["monitors"][stream] = [numbers(each) for each in monitor.snapshots(NOW)]
    for name, each in stored.items():
        (out / f"{name}.pickle").write_bytes(pickle.dumps(each))

    (config := out / "streams.toml").write_text(CONFIG)
    expected["stopped"] = serve(config, out / "stopped", 0, 400, kill=False)
    serve(config, out / "killed", 0, 200, kill=False)
    expected["killed"] = serve(config, out / "killed", 200, 400, kill=True)
    expected["spark"] = spark_totals(out)
    (out / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make(Path(name))
        archive = Path(__file__).with_name(sys.argv[1].removesuffix(".tar.gz"))
        shutil.make_archive(str(archive), "gztar", name)
