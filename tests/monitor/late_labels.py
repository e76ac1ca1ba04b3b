"""Seeded streams whose labels take days, through a monitor with no setting but its alerts.

``python -m tests.monitor.late_labels`` runs them at full size and prints the results.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from streameval import Monitor
from streameval.monitor import Event

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86400, 604800
MONDAY = 1_799_020_800  # 4 January 2027, at midnight UTC


class Rows(NamedTuple):
    made: np.ndarray
    """Seconds after `MONDAY`, in order."""
    labels: np.ndarray
    scores: np.ndarray


def rows_of(rng, seconds, rate, broken=(0, 0), prevalence=0.2, auc=0.88):
    """Calibrated scores. Between the two times of ``broken`` the labels are unrelated to them."""
    made = np.arange(seconds * rate) / rate
    labels = rng.random(len(made)) < prevalence
    gap = 2**0.5 * NormalDist().inv_cdf(auc)
    logits = gap * (rng.normal(size=len(made)) + gap * (labels - 0.5))
    scores = 1 / (1 + np.exp(-logits) * (1 - prevalence) / prevalence)
    rng.shuffle(labels[slice(*made.searchsorted(broken))])
    return Rows(made, labels, scores)


def about(rng, median, rows):
    return median * rng.lognormal(0, 0.5, len(rows.made))


def never(rng, share, delays):
    return np.where(rng.random(len(delays)) < share, np.inf, delays)


def in_batches(rows, every):
    """Each batch comes at 3 in the morning, with the labels up to that midnight."""
    return every - rows.made % every + 3 * HOUR


DELAYS = {
    "5 minutes, 2% never": lambda rng, rows: never(rng, 0.02, about(rng, 5 * MINUTE, rows)),
    "5 minutes, 95% never": lambda rng, rows: never(rng, 0.95, about(rng, 5 * MINUTE, rows)),
    "6 hours": lambda rng, rows: about(rng, 6 * HOUR, rows),
    "3 days": lambda rng, rows: 3 * DAY + about(rng, HOUR, rows),
    "nightly": lambda rng, rows: in_batches(rows, DAY),
    "weekly": lambda rng, rows: in_batches(rows, WEEK),
    "positives in days": lambda rng, rows: about(rng, np.where(rows.labels, 2 * DAY, 600), rows),
}


class Sender:
    """Sends a stream's predictions and labels as they fall due."""

    def __init__(self, monitor, rows, delays, **columns):
        self.monitor, self.rows, self.columns = monitor, rows, columns
        self.by_due = (rows.made + delays).argsort()
        self.due = (rows.made + delays)[self.by_due]
        self.times, self.now = rows.made, 0

    def until(self, now):
        rows, span, self.now = self.rows, [self.now, now], now
        ids = np.arange(*rows.made.searchsorted(span))
        more = {name: column(ids) for name, column in self.columns.items()}
        self._send(Event(id=ids, ts=MONDAY + self.times[ids], y_score=rows.scores[ids], **more))
        ids = self.by_due[slice(*self.due.searchsorted(span))]
        self._send(Event(id=ids, y_true=rows.labels[ids]))

    def _send(self, events):
        assert not self.monitor.observe_columns(events, len(events.id), MONDAY + self.now)


RULES = [
    {"name": "auc", "metric": "auc", "below": 0.8},
    {"name": "precision", "metric": "precision", "below": 0.55},  # It is 0.71.
]


def alert_changes(case, seed, broken_day, days, rate=1, tick=10 * MINUTE):
    """Each time that an alert fired or resolved, with its times in days."""
    rng = np.random.default_rng(seed)
    rows = rows_of(rng, days * DAY, rate, (broken_day * DAY, (broken_day + 1) * DAY))
    monitor = Monitor("binary", alerts=RULES)
    sender, changes, firing = Sender(monitor, rows, DELAYS[case](rng, rows)), [], set()
    for now in range(tick, days * DAY, tick):
        sender.until(now)
        monitor.review("default")
        for change in monitor.take_alert_changes():
            if (change["state"] == "firing") != (change["name"] in firing):
                firing ^= {change["name"]}
                times = {at: (change[at] - MONDAY) / DAY for at in ("time", "start", "end")}
                changes.append(change | times)
    return changes


def short_of_room(seed, slow_class=None, count=200_000):
    """Rows for four days, whose slow labels take one, with room for a quarter of those that wait.
    Returns the window ``all`` once every label is in, and the truth."""
    rng = np.random.default_rng(seed)
    rows = rows_of(rng, 4 * DAY, count / (4 * DAY))
    slow = np.ones(len(rows.made), bool) if slow_class is None else rows.labels == slow_class
    delays = np.where(slow, DAY + about(rng, HOUR, rows), about(rng, 10 * MINUTE, rows))
    monitor = Monitor("binary", max_ids=int(slow.sum()) // 4 // 4)
    sender = Sender(monitor, rows, delays)
    for now in range(10 * MINUTE, 6 * DAY, 10 * MINUTE):
        sender.until(now)
    decided = rows.scores >= 0.5
    truth = {
        "precision": rows.labels[decided].mean(),
        "recall": decided[rows.labels].mean(),
        "auc": roc_auc_score(rows.labels, rows.scores),
    }
    return monitor.snapshot("default", MONDAY + now)["windows"]["all"], truth


def is_caught_alone(changes, day):
    """Each rule fired once, for a span of the broken day, and resolved within two hours of it."""
    by_rule = [[x for x in changes if x["name"] == rule["name"]] for rule in RULES]
    return all(
        [x["state"] for x in each] == ["firing", "ok"]
        and day < each[0]["end"] < day + 0.2
        and day + 1 < each[1]["end"] < day + 1.1
        for each in by_rule
    )


def covered(runs):
    """How many of the intervals hold their truth."""
    return sum(
        window["intervals"][name][0] <= value <= window["intervals"][name][1]
        for window, truth in runs
        for name, value in truth.items()
    )


def main():
    for case in DELAYS:
        runs = [alert_changes(case, seed, 9, 22, rate=2) for seed in range(5)]
        caught = [changes for changes in runs if is_caught_alone(changes, 9)]
        days = np.median([changes[0]["time"] - 9 for changes in caught])
        print(f"{case}: {len(caught)} of 5 fired for the broken day alone, {days:.2f} days later")
    for name, slow in {"all": None, "positives": True, "negatives": False}.items():
        runs = [short_of_room(seed, slow) for seed in range(60)]
        share = min(window["n"] for window, _ in runs) / 200_000
        print(f"Slow labels for {name}: {share:.0%} scored, {covered(runs) / 180:.1%} covered")


if __name__ == "__main__":
    main()
