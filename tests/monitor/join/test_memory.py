"""What remembering ids costs, and that it is given back."""

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event
from tests.footprint import held_by
from tests.routes import NOW

pytestmark = pytest.mark.slow


def at_rest(monitor, now):
    """A monitor holds its latest rows until it is read, and their room until it is idle."""
    monitor.snapshots(now)
    monitor.advance(now)
    return monitor


def remembering(count, **settings):
    """A monitor with one model, one segment tag and text ids, half of which have a label."""
    monitor = Monitor(task="binary", windows=["10", "1h:settled"], segments=["tag"], **settings)
    ids = [f"transaction-{id:020}" for id in range(count)]
    predictions = Event(id=ids, y_score=np.full(count, 0.5), tags={"tag": "FR"})

    def build():
        assert not monitor.observe_columns(predictions, count, NOW)
        labels = Event(id=ids[::2], y_true=np.ones(len(ids[::2])))
        assert not monitor.observe_columns(labels, len(labels.id), NOW)
        return at_rest(monitor, NOW)

    return build


@pytest.fixture(scope="module", autouse=True)
def _imports_are_done():
    remembering(10)()


def test_an_id_takes_at_most_120_bytes_even_when_the_index_has_just_doubled():
    count = 3 * 2**15 + 1
    assert 96 < held_by(remembering(count)) / count <= 120


def test_memory_is_given_back_as_ids_time_out():
    build = remembering(100_000, label_timeout=10)
    assert held_by(lambda: at_rest(build(), NOW + 10)) < 300_000


def test_max_ids_bounds_memory():
    assert held_by(remembering(20_000, max_ids=1000)) < 500_000


@pytest.mark.parametrize("ts", [NOW, None], ids=["stopped clock", "running clock"])
def test_a_settled_window_levels_off(ts):
    def held_after(count):
        monitor = Monitor(task="binary", windows=["1s:settled"], label_timeout=2, settle_after=1)

        def build():
            for id in range(0, count, 2):
                monitor.observe({"id": id, "y_score": 0.5, "ts": ts}, NOW + id / 50)
                monitor.observe({"id": id + 1, "y_score": 0.5}, NOW + id / 50)

        return held_by(build)

    assert held_after(24_000) < 1.1 * held_after(10_000)  # Drift keeps 168 past windows.
