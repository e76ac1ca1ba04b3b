"""Real processes, killed without warning under load."""

import random
import shutil
import threading
import time
from contextlib import closing

import numpy as np
import pytest
import zmq
from sklearn.metrics import confusion_matrix

from streameval.consumers import Subscriber
from streameval.consumers.store import checkpoints, database
from tests.marks import slow

from ..support import HIT, PATIENCE, all_window, status_at, wait_until
from .support import Child


def left_a_checkpoint_half_written(folder, scratch):
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(folder, scratch)
    with closing(database.open_to_read(scratch / checkpoints.FILE)) as connection:
        head, _ = checkpoints.read(connection)
        newest = database.scalar(connection, "SELECT coalesce(max(id), 0) FROM parts")
    return newest > max(head.rows, default=0)


@pytest.mark.parametrize(("least_kills", "least_in_a_checkpoint"), [(2, 0), slow(20, 4)])
def test_every_event_counts_once_however_often_the_service_is_killed(
    tmp_path, make_producer, cleanup, least_kills, least_in_a_checkpoint
):
    folder, options = tmp_path / "state", {"segments": ["shard"]}
    child = cleanup.enter_context(Child(folder, **options))
    producer = make_producer(child.endpoints["ingest"], block=True, max_buffer=1 << 20)
    done, labels, scores = threading.Event(), [], []

    def load():
        """Rows with no id show a batch counted twice as rows, and those with one as duplicates."""
        rng = np.random.default_rng(0)
        while not done.wait(0.01):
            y_true, y_score = rng.integers(0, 2, 200), rng.random(200)
            ids = [f"tx-{len(labels)}-{row}" for row in range(99)]
            producer.log_many(id=ids, y_score=y_score[:99], tags={"shard": rng.integers(0, 5, 99)})
            producer.log_many(y_true=y_true[99:-1], y_score=y_score[99:-1])
            producer.log(y_true=y_true[-1], y_score=y_score[-1])
            producer.log_many(id=ids, y_true=y_true[:99])
            labels.append(y_true)
            scores.append(y_score)

    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    cleanup.callback(done.set)
    rng, kills, in_a_checkpoint = random.Random(0), 0, 0
    while kills < least_kills or in_a_checkpoint < least_in_a_checkpoint:
        assert kills < 5 * least_kills
        time.sleep(rng.uniform(0, 0.4))
        if kills % 2:
            seen, log = len(child.log), child.log
            wait_until(lambda: any("writing a checkpoint" in line for line in log[seen:]))  # noqa: B023
            time.sleep(rng.uniform(0, 0.01))
        child.kill()
        kills += 1
        if sum(line.startswith("writing") - line.startswith("wrote") for line in child.log):
            in_a_checkpoint += left_a_checkpoint_half_written(folder, tmp_path / "copy")
        child = cleanup.enter_context(Child(folder, **options, **child.endpoints))
    done.set()
    loader.join(PATIENCE)
    producer.flush(PATIENCE)
    child.kill()

    child = cleanup.enter_context(Child(folder, **options))
    assert status_at(child, 299 * len(labels))["rejected"] == 0
    with Subscriber(child.endpoints["publish"], timeout=PATIENCE) as subscriber:
        snapshot = next(subscriber)
    y_true, y_score = np.concatenate(labels), np.concatenate(scores)
    expected = confusion_matrix(y_true, y_score >= 0.5).tolist()
    for window in (snapshot["windows"]["1h"], snapshot["windows"]["all"]):
        assert window["confusion"]["counts"] == expected
        assert window["metrics"]["brier"] == pytest.approx(np.mean((y_score - y_true) ** 2), 1e-12)
    assert sum(each["all"]["n"] for each in snapshot["segments"]["shard"].values()) == 99 * len(
        labels
    )
    assert snapshot["counters"]["duplicates"] == snapshot["counters"]["pending"] == 0


def test_what_came_to_pull_or_subscribe_and_was_shown_survives(tmp_path, open_socket):
    publisher = open_socket(zmq.XPUB)
    with Child(tmp_path, subscribe=publisher.last_endpoint.decode()) as child:
        publisher.recv()
        publisher.send_json(HIT)
        open_socket(zmq.PUSH, child.endpoints["pull"]).send_json([HIT, HIT])
        status_at(child, 3)
    with Child(tmp_path) as child:
        assert all_window(child)["n"] == 3
