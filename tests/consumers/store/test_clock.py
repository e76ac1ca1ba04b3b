"""Time in which the service could not read, or that its clock leapt over, is no waiting."""

import signal
import time

import pytest

from streameval.consumers import Producer, Subscriber

from ..support import PATIENCE
from .support import START, Child, Run, settings

YEAR = 365 * 86400
HIT = {"y_true": 1, "y_score": 0.9}
CLICKS = {"default_label": 0, "label_timeout": 60}


def idle(run, seconds, step=1):
    for _ in range(seconds // step):
        run.time += step
        run.store.tend()


def restarted(run, folder, config):
    """After a crash, with a clock that is right."""
    run.store.flush()
    run.crash()
    return Run(folder, config, at=run.time)


@pytest.mark.parametrize("cause", ["suspended", "not accepting"])
def test_a_stall_past_the_timeout_writes_no_default_label(tmp_path, cause):
    run = Run(tmp_path, config := settings(**CLICKS), longest_turn=1)
    run.send({"id": 1, "y_score": 0.9})
    for _ in range(600):
        run.time += 1
        if cause == "not accepting":
            run.store.accepting = False
            run.store.now()
    run.store.accepting = True
    run.send({"id": 1, "y_true": 1})
    idle(run, 70)
    with restarted(run, tmp_path, config) as run:
        assert run.snapshot()["windows"]["all"]["metrics"]["precision"] == 1


@pytest.mark.slow
def test_nor_does_a_process_that_is_stopped(tmp_path):
    with Child(tmp_path, default_label=0, label_timeout=2) as child:
        with Producer(child.endpoints["ingest"]) as producer:
            producer.log(id=1, y_score=0.9)
            producer.flush(PATIENCE)
            child.process.send_signal(signal.SIGSTOP)
            producer.log(id=1, y_true=1)
            time.sleep(3)
            child.process.send_signal(signal.SIGCONT)
        with Subscriber(child.endpoints["publish"], timeout=PATIENCE) as subscriber:
            scored = next(x["windows"]["all"] for x in subscriber if x["windows"]["all"]["n"])
    assert scored["metrics"]["precision"] == 1


@pytest.mark.parametrize("leap", [YEAR, -YEAR, 7200, -7200])
def test_a_leap_that_is_undone_loses_nothing(tmp_path, leap, caplog):
    run = Run(tmp_path, config := settings())
    run.send(HIT, {"id": 1, "y_score": 0.9})
    run.leap = leap
    idle(run, 30)
    assert run.send(HIT | {"ts": run.time + leap}, HIT | {"ts": run.time}).rejections == []
    run.leap = 0
    idle(run, 30)
    run.send({"id": 1, "y_true": 1})
    with restarted(run, tmp_path, config) as run:
        assert run.rows()["1h"] == 4
        assert [each["n"] for each in run.store.intake.monitors["default"].periods()] == [4]
    assert "the clock has leapt" in caplog.text
    assert "has come back" in caplog.text


@pytest.mark.parametrize("leap", [YEAR, -YEAR])
def test_a_leap_that_lasts_is_followed_and_so_is_its_undoing(tmp_path, leap):
    run = Run(tmp_path, config := settings(), longest_turn=600)
    run.send(HIT, {"id": 1, "y_score": 0.9})
    run.leap = leap
    idle(run, 2 * 86400, step=600)
    assert run.send(HIT).rejections == []
    assert (run.snapshot()["time"], run.rows()["1h"]) == (run.time + leap, 1)
    run.leap = 0
    idle(run, 1)
    run.send(HIT, {"id": 1, "y_true": 1})
    with restarted(run, tmp_path, config) as run:
        assert run.snapshot()["time"] == run.time
        assert (run.rows()["1h"], run.rows()["all"]) == (1, 4)
        days = run.store.intake.monitors["default"].periods(since=START, until=START + 1)
        assert [each["n"] for each in days] == [2]


def test_a_start_with_the_clock_put_right_follows_it_before_long(tmp_path):
    with Run(tmp_path, at=START + YEAR) as run:
        run.send({"id": 1, "y_score": 0.9})
    with Run(tmp_path) as run:
        idle(run, 660, step=10)
        run.send(HIT, {"id": 1, "y_true": 1})
        assert run.snapshot()["time"] == run.time
        assert (run.rows()["1h"], run.rows()["all"]) == (1, 2)


def test_labels_sent_to_a_stream_without_predictions_are_named():
    with Run(None) as run:
        run.send(HIT | {"stream": "fraud"}, {"stream": "fruad", "id": 1, "y_true": 1})
        assert list(run.store.intake.status()["labels_only"]) == ["fruad"]
