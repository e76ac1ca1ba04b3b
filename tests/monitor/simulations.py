"""Seeded streams with a known truth, through a monitor.

``python -m tests.monitor.simulations`` runs them at full size and prints the results.
"""

from statistics import NormalDist, median

import numpy as np

from streameval import Comparison, Monitor
from streameval.monitor import Event
from tests.routes import NOW

RATE = 5  # predictions a second
SLOW = 1800  # the seconds that a positive's label takes; a negative's takes 10
HOUR, DAY = 3600, 86400
AUC_RULE = {"name": "auc-low", "metric": "auc", "below": 0.83, "window": "1h:settled", "for": "5m"}


def play(monitor, labels, scores, tick, delays=None):
    """Sends each model's scores and then the labels as they fall due, and yields the time after
    every ``tick`` seconds until all have been sent."""
    made = np.arange(len(labels)) / RATE
    due = made + (np.where(labels, SLOW, 10) if delays is None else delays)
    by_due = due.argsort()
    due = due[by_due]
    for now in range(tick, int(due[-1]) + 2 * tick, tick):
        ids = np.arange(*made.searchsorted([now - tick, now]))
        for model, column in scores.items():
            events = Event(model=model, id=ids, ts=NOW + made[ids], y_score=column[ids])
            assert not monitor.observe_columns(events, len(ids), NOW + now)
        ids = by_due[slice(*due.searchsorted([now - tick, now]))]
        assert not monitor.observe_columns(Event(id=ids, y_true=labels[ids]), len(ids), NOW + now)
        yield now


def biased_pair(seed, rows, edge=0.0):
    """One model is 0.1 too bold and the other 0.1 too cautious, so their Brier scores are equal
    until the cautious one's bias is less by ``edge``."""
    rng = np.random.default_rng(seed)
    chances = rng.uniform(0.1, 0.5, rows)
    return rng.random(rows) < chances, {"bold": chances + 0.1, "cautious": chances - 0.1 + edge}


def comparisons(labels, scores, tick=100 // RATE, delays=None, **settings):
    """The cautious model against the bold one, after every 100 rows."""
    monitor = Monitor("binary", windows=["1"], champion="bold", **settings)
    for now in play(monitor, labels, scores, tick, delays):
        yield monitor.snapshot("cautious", NOW + now)["comparison"]


def in_label_order(labels, scores):
    """The same readings, of a comparison that is given each row when its label comes."""
    comparison = Comparison("binary")
    order = (np.arange(len(labels)) / RATE + np.where(labels, SLOW, 10)).argsort()
    for ids in np.split(order, len(order) // 100):
        comparison.update_many(labels[ids], scores["bold"][ids], scores["cautious"][ids])
        yield {"verdict": comparison.verdict, "n": comparison.n}


def first_verdict(readings):
    return next((reading for reading in readings if reading["verdict"] != "undecided"), None)


def alert_history(seed, seconds, fall_at=None, tick=60):
    """The time, state and settled end at each snapshot of a stream that is 4% positive, whose
    true AUC is 0.85, and 0.77 from ``fall_at`` on."""
    rng = np.random.default_rng(seed)
    labels = rng.random(seconds * RATE) < 0.04
    healthy, fallen = (2**0.5 * NormalDist().inv_cdf(auc) for auc in (0.85, 0.77))
    has_fallen = np.arange(len(labels)) >= (fall_at or seconds) * RATE
    logits = rng.normal(size=len(labels)) + labels * np.where(has_fallen, fallen, healthy) - 3
    monitor = Monitor("binary", windows=["1h:settled"], alerts=[AUC_RULE])
    for now in play(monitor, labels, {"default": 1 / (1 + np.exp(-logits))}, tick):
        snapshot = monitor.snapshot("default", NOW + now)
        yield now, snapshot["alerts"][0]["state"], snapshot["windows"]["1h:settled"]["end"] - NOW
        if now >= seconds:
            return


def ever_fires(history):
    return any(state == "firing" for _, state, _ in history)


def minutes_to_fire(history, fall_at):
    """From the moment that the first fallen row has settled. None if it fired before, or never."""
    settled_at = None
    for now, state, end in history:
        if settled_at is None and end > fall_at:
            settled_at = now
        if state == "firing":
            return None if settled_at is None else (now - settled_at) / 60
    return None


SEGMENT_RULES = {"mcc": 0.3, "average_precision": 0.4, "auc": 0.83}  # They are 0.41, 0.47, 0.85.


def segment_firings(seed, rows_an_hour=600):
    """Over 100 segments and eight hours, how often each rule fired. Then one segment falls to
    chance, and it gives the seconds until each rule fired for that."""
    rng, count = np.random.default_rng(seed), rows_an_hour * 100 // 12
    rules = [
        {"name": name, "metric": name, "below": limit, "segment": "shop"}
        for name, limit in SEGMENT_RULES.items()
    ]
    monitor = Monitor("binary", segments=["shop"], alerts=rules)
    healthy, fallen = dict.fromkeys(SEGMENT_RULES, 0), dict.fromkeys(SEGMENT_RULES, np.inf)
    for now in range(0, 10 * HOUR, HOUR // 12):
        labels, shops = rng.random(count) < 0.1, rng.integers(100, size=count)
        informed = labels & ((now <= 8 * HOUR) | (shops > 0))
        scores = 1 / (1 + np.exp(1.45 - rng.normal(size=count) - 1.47 * informed))
        events = Event(y_true=labels, y_score=scores, tags={"shop": shops})
        monitor.observe_columns(events, count, NOW + now)
        monitor.review("default")
        for change in monitor.take_alert_changes():
            if change["state"] == "firing" and now <= 8 * HOUR:
                healthy[change["name"]] += 1
            elif change["state"] == "firing" and change["segment"] == {"shop": "0"}:
                fallen[change["name"]] = min(fallen[change["name"]], now - 8 * HOUR)
    return healthy, fallen


def main():
    for seed in range(5):
        print("Firings of healthy segments, and seconds to catch one:", *segment_firings(seed))

    equal = [biased_pair(seed, 20_000) for seed in range(200)]
    for name, read in [("the monitor", comparisons), ("label order", in_label_order)]:
        count = sum(first_verdict(read(*pair)) is not None for pair in equal)
        print(f"Equally good, in {name}: {count} of 200 ever got a verdict", flush=True)

    found = [first_verdict(comparisons(*biased_pair(seed, 20_000, 0.1))) for seed in range(200)]
    rows = [reading["n"] for reading in found if reading and reading["verdict"] == "better"]
    print(f"Brier lower by 0.01: {len(rows)} of 200 found, after {median(rows):,.0f} rows (median)")

    alarms = sum(ever_fires(alert_history(seed, DAY)) for seed in range(20))
    print(f"Healthy days: {alarms} of 20 raised an alert", flush=True)
    waits = [
        minutes_to_fire(alert_history(seed, DAY, DAY // 2), DAY // 2) for seed in range(20, 40)
    ]
    caught = [wait for wait in waits if wait is not None and wait <= 65]
    print(
        f"Falls: {len(caught)} of 20 caught within 65 minutes of settling, "
        f"in {min(caught):.0f} to {max(caught):.0f} (median {median(caught):.0f})"
    )


if __name__ == "__main__":
    main()
