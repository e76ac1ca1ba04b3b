import pytest

from .cluster import QUICK, cluster, spark_setting


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Its time zone is half an hour off UTC's hours and has summer time, so a leak would show."""
    settings = {"spark.sql.session.timeZone": "America/St_Johns", **QUICK}
    with cluster(tmp_path_factory.mktemp("spark"), **settings) as session:
        yield session


@pytest.fixture
def large_types(spark):
    with spark_setting(spark, "spark.sql.execution.arrow.useLargeVarTypes", "true"):
        yield


@pytest.fixture
def no_idle_batches(spark):
    """Spark follows each batch with an empty one, to expire ids. Here that would only take time."""
    with spark_setting(spark, "spark.sql.streaming.noDataMicroBatches.enabled", "false"):
        yield
