import pytest

from .cluster import QUICK, cluster


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Its time zone is half an hour off UTC's hours and has summer time, so a leak would show."""
    settings = {"spark.sql.session.timeZone": "America/St_Johns", **QUICK}
    with cluster(tmp_path_factory.mktemp("spark"), **settings) as session:
        yield session
