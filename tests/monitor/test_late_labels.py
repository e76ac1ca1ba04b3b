"""With no setting, labels may take minutes or weeks, and room may run short."""

import numpy as np
import pytest

from streameval import Monitor
from streameval.monitor import Event, IdBudget
from tests.marks import slow_except
from tests.monitor import late_labels as sim
from tests.monitor.join.support import Story, parts_of
from tests.monitor.late_labels import DAY, HOUR, MINUTE, MONDAY

pytestmark = pytest.mark.slow


def played(seconds, delays, rate=0.2, tick=10 * MINUTE, until=None, **settings):
    """A monitor that has been sent a stream, whose labels take ``delays(rng, rows)``."""
    rng = np.random.default_rng(0)
    rows = sim.rows_of(rng, seconds, rate)
    sender = sim.Sender(Monitor("binary", **settings), rows, delays(rng, rows))
    for now in range(tick, (until or seconds) + 1, tick):
        sender.until(now)
    return sender.monitor


def read(monitor):
    return monitor.snapshot("default", monitor._join.now)


def codes(snapshot):
    return {finding["code"] for finding in snapshot["findings"]}


@pytest.mark.parametrize("case", slow_except(list(sim.DELAYS), "weekly"))
def test_alerts_fire_for_a_broken_day_and_for_no_other(case):
    rate = 2 if "95%" in case else 0.3
    changes = sim.alert_changes(case, 0, broken_day=8, days=19, rate=rate, tick=30 * MINUTE)
    assert sim.is_caught_alone(changes, 8), changes


def test_a_span_that_takes_predictions_after_it_settled_is_judged_once_their_labels_are_in():
    story = Story(["1h:settled"], alerts=[sim.RULES[1]]).at(0)
    story.monitor.add_model("default")
    story.at(HOUR).snapshot()
    for id in range(100):
        story.predict(id, ts=HOUR - 600)
    for id in range(40):
        story.at(HOUR + 60).label(id, 0)
    [finding] = [x for x in story.windows()["1h:settled"]["findings"] if "wait" in x["code"]]
    assert "after the window had settled" in finding["text"]
    assert story.monitor.take_alert_changes() == []
    for id in range(40, 100):
        story.at(DAY).label(id, id >= 90)
    story.snapshot()
    fired = story.monitor.take_alert_changes()[0]
    assert (fired["state"], fired["value"]) == ("firing", 0.1)


def test_labels_sixty_days_late_count():
    story = Story(["all"]).predict("loan").at(60 * DAY).label("loan")
    assert story.each("tp") == {"all": 1}


@pytest.mark.parametrize(
    ("delays", "least", "most"),
    [
        (lambda rng, rows: sim.about(rng, 10, rows), HOUR, HOUR),
        (sim.DELAYS["5 minutes, 2% never"], HOUR, HOUR),
        (sim.DELAYS["5 minutes, 95% never"], HOUR, 2 * HOUR),
        (sim.DELAYS["6 hours"], 19 * HOUR, 27 * HOUR),
        (sim.DELAYS["nightly"], 26 * HOUR, 32 * HOUR),
        (lambda rng, rows: np.where(rows.labels, DAY, 60), DAY, 28 * HOUR),
    ],
)
def test_the_wait_is_learnt_from_the_slowest_class(delays, least, most):
    assert least <= read(played(6 * DAY, delays))["settle_after"] <= most


def test_nothing_settles_while_a_class_that_is_often_decided_has_had_no_label():
    snapshot = read(played(DAY, lambda rng, rows: np.where(rows.labels, 3 * DAY, 60)))
    assert snapshot["settle_after"] == 90 * DAY
    assert snapshot["windows"]["1h:settled"]["end"] <= MONDAY + 10 * MINUTE
    assert list(snapshot["label_delay"]) == ["0"]
    assert "nothing_settles" in codes(snapshot)


def test_a_snapshot_says_how_long_each_class_s_labels_take():
    snapshot = read(played(8 * DAY, lambda rng, rows: np.where(rows.labels, DAY, 2 * HOUR)))
    for name, delay in {"0": 2 * HOUR, "1": DAY}.items():
        assert snapshot["label_delay"][name] == pytest.approx(
            {"p50": delay, "p90": delay, "p99": delay}, rel=0.13
        )
    assert snapshot["last_prediction"] == snapshot["last_label"] == MONDAY + 8 * DAY


def test_complete_events_and_backfills_teach_no_delays():
    story = Story(["all"]).at(DAY).send(y_true=1, y_score=0.9).predict("old", ts=0).label("old")
    assert story.snapshot()["label_delay"] == {}


@pytest.mark.parametrize("slow", [None, True, False])
@pytest.mark.parametrize("runs", slow_except([1, 10], 1))
def test_a_quarter_of_the_room_gives_a_fair_sample(slow, runs):
    results = [sim.short_of_room(seed, slow, 50_000) for seed in range(runs)]
    assert min(window["n"] for window, _ in results) >= 0.15 * 50_000
    assert sim.covered(results) >= 0.9 * 3 * runs - 1


def test_the_finding_names_a_limit_that_would_do():
    def late(rng, rows):
        return np.full(len(rows.made), DAY)

    snapshot = read(played(3 * DAY, late, max_ids=4000))
    [text] = [x["text"] for x in snapshot["findings"] if x["code"] == "ids_dropped"]
    enough = int(text.split("about ")[1].split()[0].replace(",", ""))
    assert "unmatched_labels" not in codes(snapshot)
    assert enough < 3 * 0.2 * DAY
    assert played(3 * DAY, late, max_ids=enough).counters["evicted"] == 0


@pytest.mark.parametrize("delay", [0, DAY, np.inf], ids=["scored", "waiting", "never labelled"])
def test_a_stream_whose_ids_fit_loses_none_to_its_neighbour(delay):
    rng, budget = np.random.default_rng(0), IdBudget(20_000)
    senders = []
    for name, rate, wait in [("small", 0.02, DAY), ("large", 1, delay)]:
        rows = sim.rows_of(rng, 3 * DAY, rate)
        senders.append(sim.Sender(Monitor("binary", name, max_ids=budget), rows, wait))
    for now in range(10 * MINUTE, 5 * DAY, 10 * MINUTE):
        for sender in senders:
            sender.until(now)
    assert read(senders[0].monitor)["windows"]["all"]["n"] == len(senders[0].rows.made)


def test_ids_that_never_get_a_label_crowd_out_neither_others_nor_corrections():
    delays = sim.DELAYS["5 minutes, 95% never"]
    monitor = played(3 * DAY, delays, rate=1, max_ids=20_000)
    counters = monitor.counters
    assert counters["evicted"] > 200_000
    assert counters["evicted_unsettled"] == counters["unmatched_labels"] == 0
    ids = np.arange(3 * DAY - 6 * HOUR, 3 * DAY - 5 * HOUR)
    monitor.observe_columns(Event(id=ids, y_true=ids * 0), len(ids), MONDAY + 3 * DAY)
    assert monitor.counters["corrected"] == pytest.approx(HOUR * 0.05 * 0.2, rel=0.4)


@pytest.mark.parametrize("case", ["3 days", "positives in days"])
def test_a_restart_in_the_middle_changes_nothing(case):
    def run(restart):
        rng = np.random.default_rng(1)
        rows = sim.rows_of(rng, 6 * DAY, 0.1, broken=(DAY, 2 * DAY))
        monitor = Monitor("binary", segments=["shard"], max_ids=5000, timezone="Asia/Kolkata")
        delays = sim.DELAYS[case](rng, rows)
        sender = sim.Sender(monitor, rows, delays, tags=lambda ids: {"shard": ids % 3})
        for now in range(HOUR, 7 * DAY, HOUR):
            sender.until(now)
            if restart and now % (17 * HOUR) == 0:
                sender.monitor = Monitor.restore(parts_of(sender.monitor))
        return read(sender.monitor) | {"findings": None}, sender.monitor.periods("1h")

    assert run(restart=True) == run(restart=False)


def firings(monitor, rows, delays, days, arrival=0, tick=HOUR):
    """The day that was judged at each firing, if predictions come ``arrival`` seconds late."""
    sender, days_judged = sim.Sender(monitor, rows._replace(made=rows.made + arrival), delays), []
    sender.times = rows.made
    monitor.add_model("default")
    for now in range(tick, days * DAY, tick):
        sender.until(now)
        monitor.review("default")
        changes = [x for x in monitor.take_alert_changes() if x["state"] == "firing"]
        days_judged += [(change["end"] - 1 - MONDAY) // DAY for change in changes]
        if now % (50 * HOUR) == 0:
            monitor = sender.monitor = Monitor.restore(parts_of(monitor))
    return days_judged


def broken_on(day, days, rate=0.1):
    return sim.rows_of(np.random.default_rng(0), days * DAY, rate, (day * DAY, (day + 1) * DAY))


@pytest.mark.parametrize("arrival", [0, 4 * HOUR, 20 * HOUR])
def test_a_daily_batch_is_judged_however_late_it_is_sent(arrival):
    rows = broken_on(6, 9)
    rows = rows._replace(made=rows.made // DAY * DAY + 1)
    monitor = Monitor("binary", alerts=sim.RULES[:1])
    delays = sim.never(np.random.default_rng(1), 0.02, np.full(len(rows.made), DAY))
    assert firings(monitor, rows, delays, 11, arrival) == [6]


def test_for_runs_on_between_batches():
    rows = sim.rows_of(np.random.default_rng(0), 9 * DAY, 0.02, (5 * DAY, 9 * DAY))
    rows = rows._replace(made=rows.made // DAY * DAY + 1)
    monitor = Monitor("binary", alerts=[sim.RULES[0] | {"for": "2h"}])
    assert firings(monitor, rows, 5 * MINUTE, 8, tick=5 * HOUR) == [6]


def test_a_day_whose_labels_come_after_newer_ones_is_still_judged():
    rows = broken_on(5, 9)
    delays = np.where(rows.made // DAY == 5, 8 * DAY - rows.made, 10 * MINUTE)
    assert firings(Monitor("binary", alerts=sim.RULES[:1]), rows, delays, 9) == [5]


def test_a_stall_in_one_class_s_labels_fires_nothing():
    rows = broken_on(99, 7)
    delays = np.where((rows.made // DAY == 5) & rows.labels, 6.1 * DAY - rows.made, 10 * MINUTE)
    assert firings(Monitor("binary", alerts=sim.RULES[1:]), rows, delays, 7) == []


def test_an_answer_that_is_never_a_label_holds_nothing_back():
    rng, monitor = np.random.default_rng(0), Monitor("multiclass")
    for hour in range(72):
        ids, labels = np.arange(300) + 300 * hour, rng.choice(list("abc"), 300)
        answers = np.where(rng.random(300) < 0.5 * (hour > 48), "unknown", labels)
        monitor.observe_columns(Event(id=ids, y_pred=answers), 300, MONDAY + hour * HOUR)
        monitor.observe_columns(
            Event(id=ids[6:], y_true=labels[6:]), 294, MONDAY + hour * HOUR + 600
        )
    assert read(monitor)["settle_after"] == HOUR
