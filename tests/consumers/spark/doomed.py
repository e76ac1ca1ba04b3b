"""A driver that kills itself, its JVM and its executors once it has stored a micro-batch."""

import os
import signal
import sys

from streameval.consumers.spark import monitor
from streameval.consumers.spark.storage import Storage
from tests.consumers.support import FREE

from .cluster import QUICK, cluster


def main(folder, *schemas):
    save = Storage.save

    def save_and_die(storage, totals):
        save(storage, totals)
        os.killpg(os.getpid(), signal.SIGKILL)  # There is such a group only if this leads it.

    Storage.save = save_and_die
    with cluster(f"{folder}/cluster", **QUICK) as spark:
        predictions, labels = (
            spark.readStream.schema(schema).json(f"{folder}/{name}")
            for name, schema in zip(("predictions", "labels"), schemas, strict=True)
        )
        checkpoint = f"{folder}/checkpoint"
        live = monitor(predictions, "binary", labels=labels, checkpoint=checkpoint, publish=FREE)
        live.query.processAllAvailable()


if __name__ == "__main__":
    main(*sys.argv[1:])
