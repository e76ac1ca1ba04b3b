"""What one run of the service leaves for the next."""

import logging
import random
import sqlite3
import stat
import threading
from contextlib import closing

import pytest
import zmq

from streameval.consumers import DeliveryError, Service, ServiceError, Subscriber
from streameval.consumers.service import durable
from streameval.consumers.service.intake import Intake
from streameval.consumers.store import StateError
from streameval.consumers.store.journal import Journal
from tests.marks import slow

from ..support import FREE, HIT, PATIENCE, all_window, status_at, wait_until
from .support import START, Run, contents, declaring, settings

WAITING = {"id": "waiting", "y_score": 0.9}
LABEL = {"id": "waiting", "y_true": 1}


def random_events(rng, task, step):
    for _ in range(rng.randrange(12)):
        id, value = step + rng.randrange(-20, 20), rng.randrange(2)
        event = {"stream": rng.choice("ab"), "id": id}
        if rng.random() < 0.5:
            yield event | {"y_true": value if rng.random() < 0.9 else None}
        else:
            score = {"binary": id % 10 / 10, "multiclass": {str(id % 3): 1.0}}.get(task)
            tags = {"country": rng.choice("xyz")}
            yield event | {"model": str(value), "y_pred": id % 2, "y_score": score, "tags": tags}


@pytest.mark.parametrize("extra", [{}, {"default_label": 0}], ids=["plain", "default label"])
@pytest.mark.parametrize(("steps", "timeout"), [(50, 6), slow(400, 15)])
def test_crashes_checkpoints_and_reading_change_no_number(tmp_path, task, extra, steps, timeout):
    windows = ["7", "20s", "20s:settled", "all"]
    times = {"label_timeout": timeout, "settle_after": 5}
    config = settings(task, windows=windows, segments=["country"], max_ids=12, **times, **extra)
    rng = random.Random(0)
    steady, run = Run(None, config), Run(tmp_path, config)
    for step in range(steps):
        run.time += rng.random()
        if step % 5 == 0:
            run.numbers()
        steady.time = run.time = run.time + rng.choice([0, 0, 0.3, 2])
        events = list(random_events(rng, task, step))
        assert run.send(*events) == steady.send(*events)
        if step % 23 == 0:
            run.checkpoint()
        if step % 37 == 0:
            run.crash()
            run = Run(tmp_path, config, at=run.time)
            assert run.numbers() == steady.numbers()
    with run:
        assert run.numbers() == steady.numbers()
    counters = steady.snapshot("a", "0")["counters"]
    assert counters["evicted"] > 0 < counters["corrected"]
    assert counters["defaulted" if extra else "expired"] > 0


@pytest.mark.parametrize("clean", [True, False], ids=["stop", "crash"])
def test_idle_time_counts_as_waiting_and_downtime_does_not(tmp_path, clean):
    config = settings(label_timeout=100)
    run = Run(tmp_path, config)
    run.store.tend()
    run.send(WAITING)
    run.time += 60
    if not clean:
        run.store.tend()
    run.store.close(clean=clean)
    Run(tmp_path, config, at=START + 5000).crash()
    with Run(tmp_path, config, at=START + 9000) as run:
        run.time += 39
        assert run.snapshot()["counters"]["pending"] == 1
        run.time += 2
        assert run.snapshot()["counters"]["expired"] == 1


def test_a_quiet_stream_waits_while_another_is_busy(tmp_path):
    config = settings(label_timeout=100)
    run = Run(tmp_path, config)
    run.send(WAITING)
    run.time += 60
    run.send(HIT | {"stream": "busy"})
    run.crash()
    with Run(tmp_path, config, at=START + 5000) as run:
        run.time += 41
        assert run.snapshot()["counters"]["expired"] == 1


def test_time_stands_still_while_the_clock_is_behind(tmp_path, caplog):
    with Run(tmp_path) as run:
        run.send(HIT)
    with Run(tmp_path, at=START - 90) as run:
        run.send(HIT)
        assert (run.snapshot()["time"], run.rows()["1h"]) == (START, 2)
    assert "the clock has leapt 0:01:30 back" in caplog.text


@pytest.mark.parametrize("clean", [True, False], ids=["stop", "crash"])
def test_a_batch_sent_again_after_a_restart_gets_the_same_answer(tmp_path, clean):
    run = Run(tmp_path)
    reply = run.send_batch(1, HIT, {})
    run.store.close(clean=clean)
    with Run(tmp_path) as run:
        assert run.send_batch(1, HIT, {}) == reply
        assert (reply.acknowledged, len(reply.rejections), run.rows()["all"]) == (1, 1, 1)


def test_the_journal_is_replayed_under_the_settings_that_it_was_written_with(tmp_path):
    run = Run(tmp_path, settings(windows=["all"], max_ids=1, max_streams=1))
    run.send(WAITING, WAITING | {"id": 2}, HIT, HIT | {"stream": "refused"})
    run.crash()
    for _ in range(2):
        run = Run(tmp_path, settings(windows=["5", "all"]))
        assert run.rows() == {"5": 0, "all": 1}
        assert run.snapshot()["counters"]["evicted"] == 1
        assert run.store.intake.status()["reasons"] == {"too_many_streams": 1}
        run.crash()


def test_adding_a_window_segment_or_stream_keeps_what_is_stored(tmp_path):
    tagged = HIT | {"stream": "a", "tags": {"country": "FR"}}
    with Run(tmp_path, declaring("a", windows=["1h"])) as run:
        run.send(tagged, WAITING | {"stream": "a"})
    wider = declaring("a", "b", windows=["1h", "5m"], segments=["country"])
    with Run(tmp_path, wider) as run:
        run.send(tagged, LABEL | {"stream": "a"}, HIT | {"stream": "b"})
    with Run(tmp_path, wider) as run:
        assert (run.rows("a"), run.rows("b")) == ({"1h": 3, "5m": 2}, {"1h": 1, "5m": 1})
        assert run.snapshot("a")["segments"]["country"]["FR"]["1h"]["n"] == 1


def test_a_window_or_segment_that_is_left_out_goes_on_counting(tmp_path, caplog):
    full = settings(windows=["5", "all"], segments=["country"])
    with Run(tmp_path, full) as run:
        run.send(HIT)
    with Run(tmp_path, settings(windows=["all"])) as run:
        run.send(HIT)
        assert run.rows() == {"all": 2}
    [line] = caplog.messages
    assert "`streameval forget default --window 5 --segment country --state /" in line
    with Run(tmp_path, full) as run:
        assert run.rows() == {"5": 2, "all": 2}


@pytest.mark.parametrize("clean", [True, False], ids=["stop", "crash"])
def test_a_stream_that_is_left_out_is_kept_as_it_was(tmp_path, caplog, clean):
    run = Run(tmp_path, settings(label_timeout=10, max_ids=2))
    run.send(HIT, WAITING)
    run.store.close(clean=clean)
    for start in (START + 100, START + 200):
        run = Run(tmp_path, declaring("other"), at=start)
        [rejection] = run.send(HIT, HIT | {"stream": "other"}).rejections
        assert rejection.reason == "unknown_stream"
        assert run.store.intake.status()["streams"] == ["other"]
        run.time += 50
        run.store.tend()
        run.store.close(clean=clean)
    assert "stream 'default' is stored but not declared" in caplog.text
    with Run(tmp_path, settings(label_timeout=10), at=START + 300) as run:
        run.send(LABEL)
        assert (run.rows()["all"], run.rows("other")["all"]) == (2, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"task": "multiclass"},
        {"logits": True},
        {"classes": ["ok", "fraud"]},
        {"default_label": 0, "label_timeout": 5},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_of_meaning_is_refused_and_touches_nothing(tmp_path, change):
    run = Run(tmp_path)
    run.send(HIT)
    run.crash()
    before = contents(tmp_path)
    with pytest.raises(StateError, match=f"with {next(iter(change))} .* `streameval forget"):
        Run(tmp_path, settings(**change))
    assert contents(tmp_path) == before


def test_a_service_is_durable_by_default_and_for_its_owner_alone(
    tmp_path, monkeypatch, open_socket
):
    monkeypatch.chdir(tmp_path)
    for count in (1, 2):
        with Service("binary", ingest=FREE, pull=FREE, publish=FREE, interval=0.02) as service:
            open_socket(zmq.PUSH, service.endpoints["pull"]).send_json(HIT)
            assert status_at(service, count)["durable"]
            assert all_window(service)["n"] == count
            [folder] = tmp_path.iterdir()
            assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}
    assert (folder.name, stat.S_IMODE(folder.stat().st_mode)) == ("streameval-state", 0o700)


@pytest.mark.parametrize("state", [None, "none"])
def test_without_state_no_file_is_made(tmp_path, monkeypatch, start_service, state):
    monkeypatch.chdir(tmp_path)
    assert not status_at(start_service(state=state), 0)["durable"]
    assert not contents(tmp_path)


def test_a_folder_is_for_one_service_at_a_time(tmp_path, start_service):
    folder = tmp_path / "odd ?name#%20"
    first = start_service(state=folder)
    with pytest.raises(ServiceError, match="in use by a running streameval"):
        start_service(state=folder)
    first.stop()
    with pytest.raises(ServiceError, match="cannot bind"):
        start_service(state=folder, ingest=start_service().endpoints["ingest"])
    status_at(start_service(state=folder), 0)


def test_a_state_that_is_no_folder_is_refused(tmp_path, start_service):
    (tmp_path / "file").write_text("precious")
    with pytest.raises(ServiceError, match="file: Not a directory"):
        start_service(state=tmp_path / "file")
    with pytest.raises(ValueError, match="empty name"):
        start_service(state="")


def test_a_folder_that_was_left_half_made_is_finished(tmp_path):
    for name in ("new-state.db", "journal.db", "journal.db-journal"):
        (tmp_path / name).write_bytes(b"cut short")
    with Run(tmp_path) as run:
        run.send(HIT)
    with Run(tmp_path) as run:
        assert run.rows()["all"] == 1


def test_nothing_is_acknowledged_or_shown_before_it_is_committed(
    service, producer, monkeypatch, cleanup
):
    monkeypatch.setattr(durable, "_STALL_SECONDS", 0.1)
    disk, commit = threading.Event(), Journal._commit
    cleanup.callback(disk.set)
    monkeypatch.setattr(Journal, "_commit", lambda *args: disk.wait() and commit(*args))
    counted, take = threading.Event(), Intake.take
    monkeypatch.setattr(Intake, "take", lambda *args: counted.set() or take(*args))
    producer.log(**HIT)
    assert counted.wait(PATIENCE)
    with Subscriber(service.endpoints["publish"]) as subscriber:
        heartbeats = set()

        def heard_several():
            assert subscriber.receive(0.02) is None
            if subscriber.status:
                assert subscriber.status["received"] == 0
                heartbeats.add(subscriber.status["time"])
            return len(heartbeats) > 5

        wait_until(heard_several)
        assert producer.pending == 1
        disk.set()
        producer.flush(PATIENCE)
        assert subscriber.receive(PATIENCE)["windows"]["all"]["n"] == 1


def test_the_last_snapshot_has_what_nobody_was_waiting_to_see_committed(
    start_service, open_socket, monkeypatch
):
    monkeypatch.setattr("streameval.consumers.store.journal._UNHURRIED_SECONDS", PATIENCE)
    service = start_service(interval="1h")
    with Subscriber(service.endpoints["publish"], timeout=PATIENCE) as subscriber:
        wait_until(lambda: subscriber.receive(0.01) or subscriber.status)
        push = open_socket(zmq.PUSH, service.endpoints["pull"], immediate=1)
        push.send_json(HIT)
        push.close(linger=-1)
        push.context.term()
        service.stop()
        assert next(subscriber)["windows"]["all"]["n"] == 1


def test_a_message_that_crashes_counting_stops_one_service_and_no_more(
    tmp_path, start_service, make_producer, monkeypatch
):
    def take_half(self, payloads, now):
        rejections = take(self, payloads, now)
        if b"poison" in payloads[0]:
            raise ZeroDivisionError
        return rejections

    take = Intake.take
    monkeypatch.setattr(Intake, "take", take_half)
    first = start_service(state=tmp_path)
    producer = make_producer(first.endpoints["ingest"])
    for id in ("before", "poison", "after"):
        producer.log_many(id=[id], y_true=[1], y_score=[0.9])
    with pytest.raises(ServiceError, match="ZeroDivisionError"):
        first.run()
    second = start_service(state=tmp_path, **first.endpoints)
    with pytest.raises(DeliveryError, match="1 internal_error"):
        producer.flush(PATIENCE)
    assert all_window(second)["n"] == 2


def test_a_clean_stop_leaves_nothing_to_replay(tmp_path):
    with Run(tmp_path) as run:
        run.send(HIT)
    with closing(sqlite3.connect(tmp_path / "journal.db")) as journal:
        assert journal.execute("SELECT count(*) FROM journal").fetchall() == [(0,)]


def test_the_files_stop_growing_under_a_steady_load(tmp_path, monkeypatch):
    monkeypatch.setattr(durable, "CHECKPOINT_BYTES", 200_000)
    sizes = []
    for life in range(2):
        with Run(tmp_path, settings(max_ids=3000)) as run:
            for first in range(life * 40_000, (life + 1) * 40_000, 1000):
                run.send(
                    *(HIT | {"id": id, "padding": "." * 100} for id in range(first, first + 1000))
                )
                run.store.flush()
                wait_until(lambda: run.store.tend() or run.store.accepting)
        sizes.append({path.name: path.stat().st_size for path in tmp_path.glob("*.db")})
    # 11 MB of messages went by, and checkpoints of about 1 MB each.
    assert max(sizes[1].values()) < 5_000_000


def test_checkpoints_come_with_time_and_hold_only_what_changed(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "streameval")
    with Run(tmp_path) as run:
        run.send(*(HIT | {"id": id} for id in range(30_000)))
        for pause in (0, 10, 10, durable.CHECKPOINT_SECONDS):
            run.time += pause
            run.send(HIT | {"id": f"at {run.time}"})
            run.store.tend()
            run.store._finish_checkpoint()
        first, second = (int(line.split()[-2]) for line in caplog.messages if "wrote" in line)
    assert second < first / 5
