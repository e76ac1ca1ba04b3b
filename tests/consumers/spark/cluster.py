"""A real Spark cluster on loopback: a driver, and two executor processes of one core each."""

import os
import sys
from contextlib import contextmanager
from unittest.mock import patch

from pyspark import SparkContext
from pyspark.sql import SparkSession

QUICK = {
    f"spark.{role}.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    for role in ("driver", "executor")
}
"""For runs too short for the JVM's optimising compiler to pay for itself."""


@contextmanager
def spark_setting(spark, name, value):
    spark.conf.set(name, value)
    try:
        yield
    finally:
        spark.conf.unset(name)


@contextmanager
def cluster(folder, memory_mb=1024, **settings):
    environment = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_WORKER_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    defaults = {
        "spark.master": f"local-cluster[2,1,{memory_mb}]",
        "spark.executor.memory": f"{memory_mb}m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    with patch.dict(os.environ, environment):
        spark = SparkSession.builder.config(map=defaults | settings).getOrCreate()
        try:
            yield spark
        finally:
            spark.stop()
            # The driver's JVM outlives the session, until its input is closed.
            gateway, SparkContext._gateway, SparkContext._jvm = SparkContext._gateway, None, None
            gateway.shutdown()
            gateway.proc.stdin.close()
            gateway.proc.wait(60)
