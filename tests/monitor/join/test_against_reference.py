"""Monitors read as a plain recomputation does, whatever is sent and however often they restart."""

import random
from collections import Counter

import pytest

from streameval import Monitor
from streameval.monitor import Forget, IdBudget
from tests.marks import slow, slow_except
from tests.monitor.join.reference import COUNTERS, Reference, without_texts
from tests.monitor.join.support import ROUTES, Store, assert_same, parts_of, singly
from tests.monitor.join.traffic import Traffic, random_settings
from tests.routes import NOW

TASKS = ["binary", "multiclass", "regression"]
PAIRS = {"brier", "zero_one", "mae", "late", "waiting"}


class Trial:
    """Monitors driven as a durable service drives them, beside the reference."""

    def __init__(self, max_ids, settings):
        self.reference, self.settings = Reference(max_ids, settings), settings
        budget = IdBudget(max_ids)
        self.monitors = {
            name: Monitor(stream=name, max_ids=budget, **given) for name, given in settings.items()
        }
        self.stores = {name: Store() for name in settings}
        self.now = NOW
        self.met = Counter()
        self.checkpoint()

    def send(self, name, events, route):
        now, expected = self.now, []
        for at, event in enumerate(events):
            if at == 0 or route is singly:
                self.reference.advance(now)
            if reason := self.reference.streams[name].observe(event):
                expected.append((at, reason))
        self.met.update(reason for _, reason in expected)

        def entry():
            assert route(self.monitors[name], events, now) == expected

        self.journal.append(entry)
        entry()

    def compare(self, *names):
        self.reference.advance(self.now)
        for name in names or self.monitors:
            expected = self.reference.streams[name].snapshots()
            assert_same([*map(without_texts, self.monitors[name].snapshots(self.now))], expected)
            assert_same(
                [*map(without_texts, self.monitors[name].periods("1h"))],
                self.reference.streams[name].hours(),
            )
            for comparison in filter(None, (snapshot["comparison"] for snapshot in expected)):
                self.met[comparison["loss"]] += comparison["n"]
                self.met.update(late=comparison["late"], waiting=comparison["waiting"])

    def checkpoint(self, changes_only=True):
        self.journal = []
        for name, monitor in self.monitors.items():
            self.stores[name].take(monitor, changes_only)

    def restart(self, downtime, detour=None):
        """Goes back to the last checkpoint, and replays the batches since, but not the reads.
        The state first passes through the settings of ``detour``, which must lose nothing."""
        budget = IdBudget(self.reference.max_ids)
        for name, store in self.stores.items():
            if detour:
                other = Monitor(stream=name, **self.settings[name] | detour)
                other.load(store.parts())
                self.monitors[name] = Monitor(stream=name, max_ids=budget, **self.settings[name])
                self.monitors[name].load(store.take(other).parts())
                store.take(self.monitors[name])
            else:
                self.monitors[name] = Monitor.restore(store.parts(), budget)
            self.reference.streams[name].counters_at_start = self.monitors[name].counters
        stopped, self.now = self.now, self.now + downtime

        def entry():
            for monitor in self.monitors.values():
                monitor.advance(stopped)
                monitor.resume(stopped + downtime)

        self.journal.append(entry)
        for replay in self.journal:
            replay()
        self.reference.advance(stopped)
        self.reference.resume(self.now)

    def reform(self, name, champion, forgotten):
        """Stops cleanly, and starts one stream again with this champion and without that model."""
        self.compare()
        stream, monitor = self.reference.streams[name], self.monitors[name]
        forget = Forget(models=[forgotten] if forgotten in stream.models else [])
        self.settings[name]["champion"] = champion
        self.monitors[name] = Monitor(
            stream=name, max_ids=self.reference.max_ids, **self.settings[name]
        )
        self.monitors[name].load(parts_of(monitor), forget)
        for model in forget.models:
            stream.forget(model)
        if champion != stream.champion:
            stream.crown(champion)
        self.checkpoint(changes_only=False)
        self.restart(downtime=0)


def run(seed, batches=100, reach=12, **fixed):
    rng = random.Random(seed)
    names = rng.sample("abc", rng.choice([1, 1, 2, 3]))
    settings = {name: random_settings(rng, TASKS[(seed + ord(name)) % 3]) | fixed for name in names}
    traffic = {name: Traffic(rng, settings[name]["task"], reach=reach) for name in names}
    trial = Trial(rng.choice([1, 8, 25, 1000, 1000]), settings)
    for _ in range(batches):
        trial.now += rng.choice([0, 0, 0.25, 0.5, 1, 2, 3]) if rng.random() < 0.99 else 70
        name = rng.choice(names)
        trial.send(name, traffic[name].batch(rng.randint(1, 8), trial.now), rng.choice(ROUTES))
        trial.now += rng.choice([0, 0, 0.25])
        if rng.random() < 0.12:
            trial.compare(rng.choice(names))
        if rng.random() < 0.08:
            trial.checkpoint(changes_only=rng.random() < 0.9)
        if rng.random() < 0.03:
            detour = {"windows": ["7", "30s", "1m:settled"], "segments": ["size", "a"]}
            trial.restart(rng.choice([0, 1.5, 25, 500]), rng.choice([None, None, detour]))
        if rng.random() < 0.015:
            champion = rng.choice([settings[name].get("champion"), "default", "v2", None])
            trial.reform(name, champion, forgotten=rng.choice(["default", "v2", None]))
    trial.compare()
    trial.now += 100
    trial.compare()
    return trial


@pytest.mark.parametrize("first", [0, slow(10)])
def test_random_interleavings(first):
    met = Counter()
    for seed in range(first, first + 10):
        trial = run(seed)
        met += trial.met
        for monitor in trial.monitors.values():
            met += Counter(monitor.counters)
    expected = {*COUNTERS, "bad_ts", "id_conflict", "too_many_models"}
    assert set(met) - PAIRS == expected - {"pending", "ignored"}  # The traffic sets no `ignore`.


def run_with_many_pairs(seed):
    lean = {"windows": ["15s:settled"], "segments": []}
    return run(seed, 150, reach=5, champion="v2", max_models=3, settle_after=2, **lean)


@pytest.mark.slow
def test_random_interleavings_of_models_that_share_most_ids():
    met = sum((run_with_many_pairs(seed).met for seed in range(48)), Counter())
    assert min(met[kind] for kind in PAIRS) > 20


@pytest.mark.slow
def test_many_ids_and_many_scores(task):
    """Enough to fill several chunks of records, grow and shrink the index, and coarsen bins."""
    rng = random.Random(task)
    settings = {
        "task": task,
        "windows": ["5000", "2m", "30s:settled", "all"],
        "segments": ["country"],
        "label_timeout": 40,
        "settle_after": 10,
    }
    trial = Trial(2200, {"big": settings})
    traffic = Traffic(rng, task, reach=800, models=["default"], tags={"country": ["FR", None]})
    traffic.retracted = 0  # Merged bins keep the edges that a withdrawn row gave them.
    chunks = set()
    for second in range(1, 181):
        trial.now += 1
        count = 3 if 60 < second < 120 else 200
        trial.send("big", traffic.batch(count, trial.now), rng.choice(ROUTES[1:]))
        if second % 13 == 0:
            trial.checkpoint()
            chunks |= {key for key in trial.stores["big"].parts() if key.startswith("records/")}
        if second % 50 == 0:
            trial.restart(downtime=5)
        if second % 60 == 0:
            trial.compare()
    [snapshot] = trial.monitors["big"].snapshots(trial.now)
    assert len(chunks) >= 4
    assert snapshot["counters"]["forgotten"] > 0
    assert snapshot["windows"]["all"]["metrics"].get("auc_error", 1) > 0


@pytest.mark.parametrize("seed", slow_except(range(12), 0, 10))
def test_snapshots_between_batches_leave_no_mark_on_the_state(seed):
    def state(read_every):
        rng, budget, now = random.Random(seed), IdBudget(20), NOW
        streams = [
            (
                Monitor(stream=task, max_ids=budget, **random_settings(rng, task)),
                Traffic(rng, task),
            )
            for task in TASKS
        ]
        for turn in range(1, 80):
            monitor, traffic = rng.choice(streams)
            rng.choice(ROUTES)(monitor, traffic.batch(6, now), now)
            gap, (reader, _) = rng.choice([0, 0.5, 1, 6]), rng.choice(streams)
            read_at, now = now + gap * rng.choice([0, 0.5, 1]), now + gap
            if turn % read_every == 0:
                reader.snapshots(read_at)
        for monitor, _ in streams:
            monitor.advance(now)
        return [parts_of(monitor) for monitor, _ in streams]

    assert state(read_every=2) == state(read_every=1000)
