"""A state folder that has one of everything."""

from streameval.consumers.service.config import Config
from streameval.consumers.service.entries import Lost, Tick

from .support import START, Run, settings

CONFIG = Config(
    streams={
        "fraud": settings(segments=["country"], label_timeout="1h").others,
        "animals": settings("multiclass", windows=["2", "all"]).others,
        "price": settings("regression", windows=["all"]).others,
    }
)


def fill(folder):
    """Gives a run that has a checkpoint of every task, and every kind of entry after it."""
    fraud = {"stream": "fraud", "tags": {"country": "FR"}}
    with Run(folder, CONFIG) as run:
        run.send_batch(
            1,
            fraud | {"id": 1, "y_true": 1, "y_score": 0.9},
            fraud | {"id": 2, "y_score": 0.8},
            fraud | {"id": 3, "y_score": 0.3},
            {"stream": "animals", "id": 1, "y_score": {"cat": 0.75, "dog": 0.25}},
            {"stream": "animals", "y_true": "dog", "y_pred": "cat"},
            {"stream": "price", "y_true": 10, "y_pred": 13},
            {"stream": "undeclared", "y_true": 1, "y_pred": 1},
        )
    run = Run(folder, CONFIG, at=START + 10)
    run.send_batch(2, fraud | {"id": 2, "y_true": 0})
    run.store.flush()
    run.send({"stream": "price", "y_true": 10, "y_pred": 9})
    run.store.count(Lost(run.time, "connection_dropped", "it went"))
    run.store.count(Tick(run.time))
    run.store.flush()
    return run
