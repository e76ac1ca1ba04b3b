import pytest

from .cluster import cluster

# These runs are too short for the JVM's optimising compiler to pay for itself.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Its time zone is half an hour off UTC's hours and has summer time, so a leak would show."""
    settings = {
        "spark.sql.session.timeZone": "America/St_Johns",
        "spark.driver.extraJavaOptions": QUICK,
        "spark.executor.extraJavaOptions": QUICK,
    }
    with cluster(tmp_path_factory.mktemp("spark"), **settings) as session:
        yield session
