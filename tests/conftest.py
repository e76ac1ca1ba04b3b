import gc
import os
import time

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.oracle", "tests.routes", "tests.rows")

# The same examples on every run, and no verdict that depends on how busy the machine is.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

# OpenBLAS's threads spin for a while in every process that imports numpy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lives to the end, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", params=["binary", "multiclass", "regression"])
def task(request):
    return request.param


@pytest.fixture
def far_from_utc(monkeypatch):
    """Sets a local time zone in which reading a naive time as local would show."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX+8")
        time.tzset()
        yield
    time.tzset()
