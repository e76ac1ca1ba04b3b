"""Seeded streams for estimates and drift, through a monitor.

``python -m tests.monitor.outlooks`` runs them at full size and prints the results.
"""

from functools import partial

import numpy as np
from sklearn.metrics import f1_score

from streameval import Monitor
from streameval.monitor import Event
from tests.monitor.late_labels import DAY, HOUR, MINUTE, MONDAY, Sender, rows_of

CLICKS = {"default_label": 0, "label_timeout": "3d"}


def spread(rng, medians):
    return medians * rng.lognormal(0, 0.8, len(medians))


DELAYS = {
    "positives slow": lambda rng, rows: spread(rng, np.where(rows.labels, DAY, 2 * HOUR)),
    "negatives slow": lambda rng, rows: spread(rng, np.where(rows.labels, 2 * HOUR, DAY)),
    "clicks": lambda rng, rows: np.where(
        rows.labels, np.minimum(spread(rng, np.full(len(rows.made), 4.0 * HOUR)), 2 * DAY), np.inf
    ),
    "by score": lambda rng, rows: spread(
        rng, np.where(rows.labels, DAY, 2 * HOUR) * (1.5 - rows.scores)
    ),
}


def readings(rows, delays, times, **settings):
    """The one-day window at each of those times, and the F1 of all its rows."""
    sender = Sender(Monitor("binary", windows=["1d"], **settings), rows, delays)
    for now in range(5 * MINUTE, max(times) + 1, 5 * MINUTE):
        sender.until(now)
        if now in times:
            own = slice(*rows.made.searchsorted([now - DAY + DAY / 60, now]))
            truth = f1_score(rows.labels[own], rows.scores[own] >= 0.5)
            yield sender.monitor.snapshot("default", MONDAY + now), truth


def balanced(rng, seconds, rate):
    return rows_of(rng, seconds, rate, prevalence=0.5, auc=0.9)


def errors(case, rows_a_day, days, seed=0, make=balanced):
    """For each day after the first two weeks, the error in F1 and whether its interval held."""
    rng = np.random.default_rng(seed)
    rows = make(rng, (14 + days) * DAY, rows_a_day / DAY)
    times, settings = (
        range(15 * DAY, (14 + days) * DAY + 1, DAY),
        CLICKS if case == "clicks" else {},
    )
    for snapshot, truth in readings(rows, DELAYS[case](rng, rows), times, **settings):
        estimate = snapshot["windows"]["1d"]["estimate"]
        if estimate and (ends := estimate["intervals"]["f1"]):
            yield estimate["metrics"]["f1"] - truth, ends[0] <= truth <= ends[1]


RULE = {"name": "auc", "metric": "auc", "below": 0.87, "estimate": True}


def hours_to_fire(seed, stall=False, rows_a_day=20_000):
    """AUC falls from 0.90 to 0.78 on day 15 while the scores look the same; or, with ``stall``, no
    label comes for six hours. It also gives the findings that were seen."""
    rng = np.random.default_rng(seed)
    rows = balanced(rng, 16 * DAY, rows_a_day / DAY)
    mixed = np.flatnonzero(
        (rows.made >= 15 * DAY) & (rng.random(len(rows.made)) < 0.3 * (not stall))
    )
    rows.labels[mixed] = rng.permutation(rows.labels[mixed])
    due = rows.made + DELAYS["positives slow"](rng, rows)
    due[(due > 15 * DAY) & (due < 15.25 * DAY) & stall] = 15.25 * DAY
    times, codes = range(15 * DAY, 16 * DAY, HOUR), set()
    for hour, (snapshot, _) in enumerate(readings(rows, due - rows.made, times, alerts=[RULE])):
        codes |= {finding["code"] for finding in snapshot["windows"]["1d"]["findings"]}
        if snapshot["alerts"][0]["state"] == "firing":
            return hour, codes
    return None, codes


def seasonal(rng, hour, count, null=False):
    """The scores of a model of three features, whose users change with the time of day and at
    weekends. With ``null`` its main feature is missing."""
    season = 0.25 * np.sin(2 * np.pi * hour / 24) + 0.25 * (hour // 24 % 7 >= 5)
    logits = 1.4 * rng.normal(size=count) * (not null) + 0.8 * rng.normal(size=count) + season
    return 1 / (1 + np.exp(1.5 - logits))


def drift_flags(rows, hours, seed=0, scores=seasonal, monitor=None, first=0):
    """Whether each hour was flagged, or None if that was not known."""
    rng, flags = np.random.default_rng(seed), []
    monitor = monitor or Monitor("binary", windows=["1h"])
    for hour in range(first, first + hours):
        now = MONDAY + (hour + 1) * HOUR - 1
        events = Event(y_true=np.zeros(rows, bool), y_score=scores(rng, hour, rows))
        monitor.observe_columns(events, rows, now)
        drift = monitor.read("default").windows["1h"].drift
        flags.append(drift and drift.value > drift.limit)
    return flags, monitor


def caught(monitor, hours, rows, runs):
    """The share of hours with a null feature that are flagged, each after a healthy day."""
    flags, broken = [], partial(seasonal, null=True)
    for run in range(runs):
        if run:
            drift_flags(rows, 24, 2000 + run, seasonal, monitor, hours + 25 * run - 24)
        flags += drift_flags(rows, 1, 1000 + run, broken, monitor, hours + 25 * run)[0]
    return np.mean(flags)


def main():
    for rows_a_day, days in [(1000, 200), (20_000, 100), (500_000, 50)]:
        for case in DELAYS:
            off, held = np.transpose(list(errors(case, rows_a_day, days)))
            print(
                f"{case}, {rows_a_day:,} a day: F1 off by {abs(off).mean():.4f}, "
                f"interval held on {held.sum():.0f} of {len(held)} days",
                flush=True,
            )
    print("Hours to fire for a broken model:", [hours_to_fire(seed)[0] for seed in range(5)])
    print("And for a stalled feed:", [hours_to_fire(seed, stall=True)[0] for seed in range(5)])
    for rows, weeks, runs in [(100, 4, 100), (10_000_000, 1, 1)]:
        flags, monitor = drift_flags(rows, weeks * 168)
        null = caught(monitor, weeks * 168, rows, runs)
        print(
            f"Drift at {rows:,} rows: {sum(map(bool, flags))} of {len(flags)} hours flagged, "
            f"{sum(map(bool, flags[:168]))} in the first week; a null feature caught in {null:.0%}"
        )


if __name__ == "__main__":
    main()
