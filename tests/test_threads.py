"""Threads may share an accumulator or a window."""

import itertools
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

from streameval import BinaryMetrics, Fading, MulticlassMetrics, Rolling, TimeRolling, from_bytes
from tests.marks import slow
from tests.rows import ACCUMULATORS, assert_reads_as, close_to, columns_of, random_rows

BATCH = 3000
PATIENCE = 60


@pytest.fixture(autouse=True)
def switch_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(*jobs):
    """Starts the jobs at once. Their threads are daemons, so that a deadlock fails, not hangs."""
    start, errors = threading.Barrier(len(jobs)), []

    def run(job):
        start.wait()
        try:
            job()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(job,), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
        assert not thread.is_alive(), "deadlock"
    if errors:
        raise errors[0]


HOLDERS = {
    "accumulator": (lambda empty: empty, {}),
    "count window": (lambda empty: Rolling(empty, 10**6), {}),
    "time window": (lambda empty: TimeRolling(empty, 60), {"ts": 0}),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_batches_rows_and_reads_from_many_threads_lose_nothing(task, holder):
    make, extra = HOLDERS[holder]
    rows = random_rows(task, 3 * BATCH)
    batches = [columns_of(rows[:BATCH]), columns_of(rows[BATCH : 2 * BATCH])]
    shared, expected = make(ACCUMULATORS[task]()), ACCUMULATORS[task]()

    def send(batch):
        return lambda: [shared.update_many(**batch, **extra) for _ in range(3)]

    def read():
        for _ in range(10):
            shared.intervals()
            whole = shared if holder == "accumulator" else shared.current()
            from_bytes(whole.to_bytes())  # refuses state that was caught halfway

    def send_singly():
        for row in rows[2 * BATCH :]:
            shared.update(**row, **extra)

    together(*map(send, batches), send_singly, read)
    expected.update_many(**columns_of(rows[: 2 * BATCH] * 3 + rows[2 * BATCH :]))
    assert_reads_as(shared, expected)


@pytest.mark.parametrize("work", [8000, slow(40_000)])
@pytest.mark.parametrize("holder", ["count", "time"])
def test_threads_that_keep_bringing_new_classes_are_counted_exactly(holder, work):
    """Classes that have left the window give their codes to new ones, while others hold theirs."""
    empty = MulticlassMetrics()
    window = Rolling(empty, 100) if holder == "count" else TimeRolling(empty, 60)
    clock = itertools.count(step=15)

    def send(name, size):
        for turn in range(work // (size + 9)):
            labels = [f"{name} {turn} {at}" for at in range(size)]
            extra = {"ts": next(clock)} if holder == "time" else {}
            if size == 1:
                window.update(labels[0], y_score={labels[0]: 1.0}, **extra)
            else:
                window.update_many(labels, labels, **extra)
            rows = window.current()
            assert rows.confusion_matrix.trace() == rows.n == len(rows.classes)

    together(*(partial(send, name, size) for name, size in (("a", 100), ("b", 100), ("c", 1))))


def test_a_summary_never_shows_half_a_batch():
    labels, scores = np.ones(BATCH), np.random.default_rng(0).random(BATCH)
    shared, fading = BinaryMetrics(threshold=0), Fading(BinaryMetrics(), 1000)
    shared.update(0, y_score=0.5)
    done, deadline = threading.Event(), time.monotonic() + PATIENCE

    def send():
        while not done.is_set():
            shared.update_many(labels, y_score=scores)
            fading.update_many(labels, y_score=scores)

    def read():
        seen = set()
        try:
            while len(seen) < 100:
                assert time.monotonic() < deadline
                summary = shared.summary()
                seen.add(tp := summary["tp"])
                assert tp % BATCH == fading.n % BATCH == 0
                assert summary["prevalence"] == close_to(tp / (tp + 1))
        finally:
            done.set()

    together(send, send, read)


def test_two_accumulators_can_merge_each_other_at_once():
    """Adding one row of a matrix to the other keeps its determinant, and half a merge does not."""
    merges = 35  # The counts grow as Fibonacci numbers at most, and must stay exact as floats.

    def merge_often(target, source):
        for _ in range(merges):
            target.merge(source)

    for _ in range(200):
        a, b = BinaryMetrics(), BinaryMetrics()
        a.update(1, 1)
        b.update(0, 0)
        together(partial(merge_often, a, b), partial(merge_often, b, a))
        assert int(a.tp) * int(b.tn) - int(a.tn) * int(b.tp) == 1
        assert (a.n, b.n) == (a.tp + a.tn, b.tp + b.tn)
        assert min(a.n, b.n) > merges


def test_another_thread_runs_during_a_batch():
    """With switching all but off, it can only get its turn if the batch gives up the GIL."""
    metrics, scores = BinaryMetrics(), np.random.default_rng(0).random(400_000)
    labels, counts, done = scores.round(), set(), threading.Event()

    def peek():
        while not done.wait(1e-4):
            counts.add(metrics.n % len(scores))

    sys.setswitchinterval(100)
    thread = threading.Thread(target=peek)
    thread.start()
    for _ in range(200):
        metrics.update_many(labels, y_score=scores)
        if counts - {0}:
            break
    done.set()
    thread.join()
    assert counts - {0}
