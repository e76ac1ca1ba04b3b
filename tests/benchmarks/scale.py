"""Large states: many ids, and many windows.

Each runs in a new process, which feeds messages straight to a store on disk under a simulated
clock. Memory is the growth of that process's resident size, so the allocator's waste counts.
"""

import math
import os
import subprocess
import time
from collections import deque
from itertools import product

import msgspec
import numpy as np

from streameval.consumers.protocol.columns import pack
from streameval.consumers.service.clock import Clock
from streameval.consumers.service.config import make_config
from streameval.consumers.service.durable import DurableStore
from streameval.consumers.service.entries import Messages, Reload
from streameval.monitor import DEFAULT_WINDOWS, Event
from tests.benchmarks.harness import Limit, benchmark, check, in_process
from tests.score_shapes import shaped_scores

MODELS = [f"model-{number}" for number in range(10)]
SEGMENTS = 50
POOL = 1 << 20


def resident_bytes():
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


class Feed:
    def __init__(self, folder, segments=SEGMENTS, **settings):
        self.time = 1.8e9
        self.counting = 0.0
        """The processor time that this thread has spent on messages."""
        self._rng = np.random.default_rng(0)
        labels, self._scores = shaped_scores("balanced", POOL)
        self._labels = labels.astype(np.uint8)
        self._shards = self._rng.integers(0, segments, POOL, np.uint8)
        config = make_config(None, task="binary", segments=["shard"], **settings)
        clock = Clock(lambda: self.time, lambda: self.time, longest_turn=math.inf)
        self._store = DurableStore(folder, config, clock)
        self._store.open()
        self._before = resident_bytes()

    def draw(self, count):
        """Columns of labels, scores and tags."""
        start = self._rng.integers(POOL - count)
        rows = slice(start, start + count)
        return self._labels[rows], self._scores[rows], {"shard": self._shards[rows]}

    def send(self, **columns):
        store, payload = self._store, msgspec.msgpack.encode({"columns": pack(Event(**columns))})
        began = time.thread_time()
        rejections = store.count(Messages(store.now(), [payload])).rejections
        self.counting += time.thread_time() - began
        check({"rejections": len(rejections)}, {"rejections": 0})
        store.tend()
        while not store.accepting:
            time.sleep(0.005)
            store.tend()

    def reload(self, **settings):
        began = time.thread_time()
        self._store.count(Reload(self._store.now(), make_config(None, task="binary", **settings)))
        self.counting += time.thread_time() - began

    def snapshot(self, model):
        snapshot = self._store.intake.monitors["default"].snapshot(model, self._store.now())
        msgspec.json.encode(snapshot)
        return snapshot

    def check_rows(self, expected):
        check({"n": sum(self.snapshot(m)["windows"]["all"]["n"] for m in MODELS)}, {"n": expected})

    def wait_for_disk(self):
        """Simulated time outruns the disk, which real time does not."""
        self._store.flush()
        self._store._finish_checkpoint()

    def growth(self):
        self.wait_for_disk()
        return resident_bytes() - self._before


def report(run):
    with in_process(run) as pipe:
        return pipe.recv()


def run_ids(pipe, folder):
    feed, batch, costs = Feed(folder), 10_000, []
    for million in range(10):
        feed.counting = 0
        for start in range(million * 10**6, (million + 1) * 10**6, batch):
            ids = [f"tx-{id:012d}" for id in range(start, start + batch)]
            labels, scores, tags = feed.draw(batch)
            feed.send(id=ids, y_score=scores, tags=tags)
            feed.send(id=ids, y_true=labels)
            feed.time += 0.1
        costs.append(feed.counting)
    check(feed.snapshot("default")["counters"], {"labels": 10**7, "forgotten": 0}, tolerance=0)
    pipe.send(
        [
            Limit("memory for each of 10M scored ids", feed.growth() / 1e7, 120, "B"),
            Limit(
                "cost of an event at 10M ids, over that at 1M", 100 * costs[9] / costs[1], 150, "%"
            ),
        ]
    )


def run_waiting(pipe, folder):
    feed, batch = Feed(folder), 10_000
    for start in range(0, 10**7, batch):
        _, scores, tags = feed.draw(batch)
        feed.send(id=np.arange(start, start + batch), y_score=scores, tags=tags)
        feed.time += 0.1
    check(feed.snapshot("default")["counters"], {"pending": 10**7}, tolerance=0)
    pipe.send([Limit("memory for each of 10M waiting ids", feed.growth() / 1e7, 72, "B")])


def run_snapshots(pipe, folder):
    """Labels come five minutes late, so the settled hour is another one than the current."""
    feed, ids_a_second, delay, seconds_a_batch = Feed(folder), 140, 300, 20
    waiting, rounds = deque(), []
    second, next_id, scored = 0, 0, 0
    while len(rounds) <= 65:
        # The first hour passes in strides and unread; after that, each second has its snapshots.
        reading = second >= 3600 + delay
        stride = 1 if reading else seconds_a_batch
        second, feed.time = second + stride, feed.time + stride
        ids = np.arange(next_id, next_id := next_id + stride * ids_a_second)
        labels, scores, tags = feed.draw(len(ids))
        for number, model in enumerate(MODELS, 1):
            feed.send(model=model, id=ids, y_score=scores ** (1 + number / 10), tags=tags)
        waiting.extend(zip(np.split(ids, stride), np.split(labels, stride), strict=True))
        while len(waiting) > delay:
            ids, labels = waiting.popleft()
            feed.send(id=ids, y_true=labels)
            scored += len(ids)
        if reading:
            feed.wait_for_disk()
            times = [time.perf_counter()]
            for model in MODELS:
                feed.snapshot(model)
                times.append(time.perf_counter())
            rounds.append(1000 * np.diff(times))
    feed.check_rows(scored * len(MODELS))
    rounds = np.array(rounds[1:])  # A service would have made its first an hour ago.
    totals = rounds.sum(axis=1)
    what = "snapshots of 10 models × 50 segments holding 5M rows"
    pipe.send(
        [
            Limit(f"{what}, median round", np.median(totals), 500, "ms"),
            Limit(f"{what}, slowest round in a minute", totals.max(), 500, "ms"),
            Limit(
                "the longest that one of those snapshots holds up intake", rounds.max(), 250, "ms"
            ),
        ]
    )


def run_hour(pipe, folder):
    """The rows have no ids, so that the memory is that of the windows. They come a minute and a
    segment at a time, which is quicker to count and leaves the same state."""
    feed = Feed(folder)
    for _ in range(60):
        feed.time += 60
        for model, shard in product(MODELS, range(SEGMENTS)):
            labels, scores, _ = feed.draw(60 * 2500 // SEGMENTS)
            feed.send(model=model, y_true=labels, y_score=scores, tags={"shard": str(shard)})
    feed.check_rows(3600 * 2500 * len(MODELS))
    what = "windows of 10 models × 50 segments after an hour at 2,500 ids a second"
    pipe.send([Limit(what, feed.growth() / 1e6, 1000, "MB")])


def run_months(pipe, folder):
    """Labels come three days late. Each minute's rows fill its segments' steps, and the ids are
    counted apart, at their cost in `run_ids`."""
    feed, waiting, limits = Feed(folder, 100, max_ids=4_000_000), deque(), []
    for hour in range(1, 90 * 24 + 1):
        feed.time += 3600
        count = 36_000 if hour <= 8 * 24 or hour > 86 * 24 else 7200
        ids, times = np.arange(count) + hour * 10**6, feed.time - np.linspace(3500, 0, count)
        labels, scores, tags = feed.draw(count)
        feed.send(id=ids, ts=times, y_score=scores, tags=tags)
        waiting.append({"id": ids, "y_true": labels})
        if len(waiting) > 72:
            feed.send(**waiting.popleft())
        if hour % 24 == 0:
            counters = feed.snapshot("default")["counters"]
            feed.wait_for_disk()
        if hour in (8 * 24, 90 * 24):
            check(counters, {"evicted": 0}, tolerance=0)
            what = f"a model with 100 segments, beside its ids, after {hour // 24} days"
            size = (feed.growth() - 4_000_000 * 72) / 1e6
            limits.append(Limit(what, size, 1000 if limits else 400, "MB"))
    pipe.send(limits)


def run_thinning(pipe, folder):
    """No label comes for a day, and twice as many ids come as there is room for."""
    feed, longest = Feed(folder), 0
    feed.send(id=[-1], y_true=[1], y_score=[0.5])
    for start in range(0, 20 * 10**6, 1000):
        _, scores, tags = feed.draw(1000)
        feed.counting, feed.time = 0, feed.time + 4
        feed.send(id=np.arange(start, start + 1000), y_score=scores, tags=tags)
        longest = max(longest, feed.counting * (start >= 10**7 - 1000))
    pipe.send(
        [Limit("the longest batch of 1,000 while 10M ids are thinned", 1e3 * longest, 250, "ms")]
    )


def run_reload(pipe, folder):
    """All the ids wait, which is the most to count again, and a checkpoint holds them, which is
    the most to copy. Each pause includes the next batch."""
    feed, limits, settings = Feed(folder), [], {"segments": ["shard"]}
    batches = (np.arange(start, start + 10_000) for start in range(0, 10**8, 10_000))

    def send():
        _, scores, tags = feed.draw(10_000)
        feed.time += 3
        feed.send(
            id=next(batches), ts=feed.time - np.linspace(3, 0, 10_000), y_score=scores, tags=tags
        )

    for _ in range(990):
        send()
    changes = {
        "a changed threshold": {"threshold": 0.7},
        "a new alert": {"alerts": [{"name": "low", "metric": "auc", "below": 0.7}]},
        "a new settled window": {"windows": [*DEFAULT_WINDOWS, "1d:settled"]},
        "a second segment tag": {"segments": ["shard", "b"]},
        "a third segment tag, which lengthens each record": {"segments": ["shard", "b", "c"]},
        "a higher max_ids": {"max_ids": 20_000_000},
        "half the max_ids": {"max_ids": 5_000_000},
    }
    for what, change in changes.items():
        feed.wait_for_disk()
        feed._store._begin_checkpoint()
        feed.wait_for_disk()
        feed.counting, settings = 0, settings | change
        feed.reload(**settings)
        send()
        limits.append(Limit(f"a reload with 10M ids: {what}", 1e3 * feed.counting, 1000, "ms"))
    pipe.send(limits)


@benchmark
def months_of_late_labels():
    yield from report(run_months)


@benchmark
def thinning():
    yield from report(run_thinning)


@benchmark
def reload():
    yield from report(run_reload)


@benchmark
def remembered_ids():
    yield from report(run_waiting)
    yield from report(run_ids)


@benchmark
def snapshots():
    yield from report(run_snapshots)


@benchmark
def hour_of_windows():
    yield from report(run_hour)
