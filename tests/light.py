"""What must work with only numpy, pyzmq and msgspec. `.ci/run` runs it in such an install."""

import pickle
from importlib import import_module

import numpy as np

import streameval
from streameval.consumers import Producer, Service, Subscriber

LABELS, SCORES = np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.35, 0.8])
ANY_PORT = "tcp://127.0.0.1:*"

for metrics, columns, name, expected in [
    (streameval.BinaryMetrics(), {"y_score": SCORES}, "auc", 0.75),
    (streameval.Rolling(streameval.BinaryMetrics(), 2), {"y_score": SCORES}, "accuracy", 0.5),
    (streameval.MulticlassMetrics(), {"y_pred": [0, 2, 1, 1]}, "accuracy", 0.75),
    (streameval.RegressionMetrics(), {"y_pred": LABELS + 0.5}, "mae", 0.5),
]:
    metrics.update_many(LABELS, **columns)
    assert pickle.loads(pickle.dumps(metrics)).summary()[name] == expected

with Service("binary", state=None, ingest=ANY_PORT, publish=ANY_PORT, interval=0.05) as service:
    with Producer(service.endpoints["ingest"]) as producer:
        producer.log(id="a", y_score=0.9)
        producer.log_many(y_true=LABELS, y_score=SCORES)
        producer.flush(timeout=60)
    with Subscriber(service.endpoints["publish"]) as subscriber:
        windows = (snapshot["windows"]["all"] for snapshot in subscriber)
        assert next(each for each in windows if each["n"] == 4)["metrics"]["auc"] == 0.75

for needs_more, advice in [
    (lambda: import_module("streameval.river"), "river"),
    (lambda: import_module("streameval.consumers.spark"), "'pyspark[sql]'"),
    (lambda: Service("binary", http="127.0.0.1:0"), "starlette uvicorn prometheus-client"),
]:
    try:
        needs_more()
    except ModuleNotFoundError as error:
        message = str(error)
    else:
        raise AssertionError(f"{advice} is installed")
    assert message.endswith(f": pip install {advice}"), message
