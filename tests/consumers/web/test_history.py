from contextlib import closing

import numpy as np
import pytest

from streameval.accumulators import TRAITS
from streameval.consumers.store import StateError, history
from streameval.consumers.store.history import History, Query
from streameval.consumers.web.latest import Latest
from streameval.consumers.web.recorder import Recorder
from streameval.monitor import Forget

from ..store.support import contents, execute
from .support import published
from .traffic import START

DAY = 86400


def snapshot(time, value=0.5, model="v1", stream="s", windows=("all",), alerts=()):
    window = {"n": 7, "metrics": {"mae": value, "r2": None}, "intervals": {"mae": [0, 1]}}
    names = {"stream": stream, "model": model, "time": time}
    return names | {"windows": dict.fromkeys(windows, window), "alerts": alerts}


def alert(state, since, model="v1", **rule):
    names = {"name": str(rule), "stream": "s", "model": model, "segment": None}
    return names | {"state": state, "since": since, "rule": rule}


def read(past, **query):
    return past.read(Query(**query))


def stored_times(past):
    return np.sort([time for (time,) in past._connection.execute("SELECT time FROM points")])


@pytest.fixture
def open_history(cleanup):
    return lambda folder=None, days=30: cleanup.enter_context(closing(History(folder, days * DAY)))


def test_a_series_holds_what_the_snapshots_showed(open_history, simulated, task):
    past, (_, rounds) = open_history(), simulated[task]
    for snapshots in rounds:
        past.add(snapshots)
    [series] = read(past, model="v2", window="15m")["series"]
    windows = [v2["windows"]["15m"] for _, v2 in rounds]
    assert series["time"] == [v2["time"] for _, v2 in rounds]
    assert series["n"] == [window["n"] for window in windows]
    for at, window in enumerate(windows):
        found = {name: values[at] for name, values in series["metrics"].items()}
        assert found.items() >= window["metrics"].items()
        assert found["predictions"] == window["predictions"]["n"]
        assert found["drift"] == (window["drift"] and window["drift"]["value"])
        ends = {
            name: [series[end][name][at] for end in ("lower", "upper")] for name in series["lower"]
        }
        for name, interval in window["intervals"].items():
            assert ends.get(name) == (None if TRAITS[name].is_fact else interval or [None, None])
    changes = [(each["was"], each["state"]) for each in read(past, model="v2")["alerts"]]
    assert changes == [("no_data", "ok"), ("ok", "firing")]


def test_a_query_picks_metrics_and_times_and_keeps_the_latest_point(open_history):
    past = open_history()
    for second in range(500):
        past.add([snapshot(START + second, second)])
    [series] = read(past, metric=["r2"], since=START + 10, until=START + 12)["series"]
    assert (series["metrics"], series["lower"]) == ({"r2": [None] * 3}, {})
    for points in (2, 3, 50):
        [series] = read(past, points=points)["series"]
        assert points // 3 <= len(series["time"]) <= points
        assert series["metrics"]["mae"][-1] == 499
    assert read(past, stream="other") == {"alerts": [], "damaged": 0, "series": []}


def test_the_last_snapshot_of_a_run_is_kept_however_soon_it_comes(open_history):
    past = open_history()
    for time, last in ((0, False), (0.1, False), (0.2, True), (0.2, True)):
        past.add([snapshot(START + time)], last=last)
    assert stored_times(past).tolist() == [START, START + 0.2]


def test_points_thin_out_with_age_and_go_at_the_end_of_the_retention(open_history):
    past, now = open_history(days=10), START + 12 * DAY
    ages = [*range(12 * DAY, DAY, -600), *range(DAY, 7200, -60), *range(7200, 900, -5)]
    for age in [*ages, *np.arange(900, -0.5, -0.5).tolist()]:
        past.add([snapshot(now - age)])
    past.thin(now)
    times = stored_times(past)
    assert (times[0], times[-1]) == (now - 10 * DAY, now)
    steps = {1: (600, 0), 10: (7200, 600), 120: (DAY, 7200), 1200: (7 * DAY, DAY)}
    for step, (oldest, newest) in (steps | {3600: (10 * DAY, 7 * DAY)}).items():
        assert set(np.diff(times[(times >= now - oldest) & (times <= now - newest)])) == {step}


def test_past_its_size_the_oldest_points_go_and_the_file_stops_growing(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 300_000)
    with closing(History(tmp_path, DAY)) as past:
        for second in range(500):
            past.add([snapshot(START + second, windows=map(str, range(30)))])
            if second % 20 == 19:
                past.thin(START + second)
        times = stored_times(past)
    assert times[-1] == START + 499
    assert 1000 < len(times) < 5000
    assert (tmp_path / history.FILE).stat().st_size < 450_000


def test_a_restart_leaves_a_gap_and_does_not_fire_an_alert_again(tmp_path):
    for time, state in ((0, alert("firing", START)), (100, alert("firing", START))):
        with closing(History(tmp_path, DAY)) as past:
            past.add([snapshot(START + time, time, alerts=[state])])
    with closing(History(tmp_path, DAY)) as past:
        past.add([snapshot(START + 200, 200, alerts=[alert("ok", START + 199)])])
        answer = read(past)
    assert answer["series"][0]["metrics"]["mae"] == [0, None, 100, None, 200]
    changes = [(each["time"] - START, each["was"], each["state"]) for each in answer["alerts"]]
    assert changes == [(0, "no_data", "firing"), (199, "firing", "ok")]
    assert (tmp_path / history.FILE).stat().st_mode & 0o777 == 0o600


def test_a_flapping_alert_keeps_only_so_many_changes(open_history, monkeypatch):
    monkeypatch.setattr(history, "MAX_ALERT_CHANGES", 5)
    past = open_history()
    for at in range(20):
        past.add([snapshot(START + at, alerts=[alert(("ok", "firing")[at % 2], START + at)])])
    past.thin(START + 20)
    assert [each["time"] - START for each in read(past)["alerts"]] == [15, 16, 17, 18, 19]


@pytest.mark.parametrize(
    ("what", "series", "alerts"),
    [
        (Forget(), [], 0),
        (Forget(models=["v1"]), ["v2 1h", "v2 all"], 2),
        (Forget(windows=["1h"]), ["v1 all", "v2 all"], 2),
        (Forget(segments=["country"]), ["v1 1h", "v1 all", "v2 1h", "v2 all"], 2),
    ],
)
def test_forget_deletes_what_is_named_and_no_more(tmp_path, open_history, what, series, alerts):
    with closing(History(tmp_path, DAY)) as past:
        for model in ("v1", "v2"):
            rules = {"window": "1h"}, {"window": "all", "segment": "country"}
            states = [alert("ok", START, model, **rule) for rule in rules]
            past.add([snapshot(START, model=model, windows=["1h", "all"], alerts=states)])
        past.add([snapshot(START, stream="other", windows=["1h"])])
    history.forget(tmp_path, "s", what)
    past = open_history(tmp_path)
    left = read(past, stream="s")
    assert [f"{each['model']} {each['window']}" for each in left["series"]] == series
    assert len(left["alerts"]) == alerts
    assert len(stored_times(past)) == len(series) + 1


@pytest.fixture
def stored(tmp_path):
    with closing(History(tmp_path, DAY)) as past:
        for at in range(3):
            past.add([snapshot(START + at, at, alerts=[alert("ok", START)])])
    return tmp_path / history.FILE


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(b"some other file" * 100), "move history.db away"),
        (lambda path: path.write_bytes(path.read_bytes()[:40_000]), "is damaged"),
        (lambda path: execute(path, "DROP TABLE points"), "is damaged"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "format 99.*upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_untouched(stored, harm, cause):
    harm(stored)
    before = contents(stored.parent)
    with pytest.raises(StateError, match=cause):
        history.check(stored.parent)
    with pytest.raises(StateError, match=cause):
        history.forget(stored.parent, "s", Forget())
    assert contents(stored.parent) == before


def test_nobody_takes_the_history_from_a_process_that_still_records(stored, monkeypatch):
    folder, past = stored.parent, History(stored.parent, DAY)
    with monkeypatch.context() as patch:
        patch.setattr(history, "_LOCK_SECONDS", 0)
        for use in (history.check, lambda folder: history.forget(folder, "s", Forget())):
            with pytest.raises(StateError, match="HTTP process of an earlier service"):
                use(folder)
    assert len(stored_times(past)) == 3
    monkeypatch.setattr(history.time, "sleep", lambda _: past.close())
    history.forget(folder, "s", Forget())
    with closing(History(folder, DAY)) as past:
        assert read(past)["series"] == []


def test_a_record_that_has_changed_is_left_out_and_counted(stored, open_history):
    execute(stored, "UPDATE points SET data = zeroblob(length(data)) WHERE rowid = 2")
    execute(stored, "UPDATE alerts SET data = 'x'")
    answer = read(open_history(stored.parent))
    assert answer["series"][0]["metrics"]["mae"] == [0, 2]
    assert (answer["alerts"], answer["damaged"]) == ([], 2)


def test_a_full_disk_is_reported_and_loses_no_change_of_an_alert(
    tmp_path, open_history, simulated, caplog
):
    past, latest, (_, rounds) = open_history(tmp_path), Latest(), simulated["binary"]
    recorder = Recorder(latest, past)

    def record(snapshots, pages):
        past._connection.execute(f"PRAGMA max_page_count = {pages}").fetchall()
        for message in published(snapshots):
            latest.take(message)
        recorder.record()

    for _ in range(2):
        record([rounds[0][1] | {"model": f"m{at}"} for at in range(30)], pages=1)
        assert "disk is full" in recorder.error
    record(rounds[-1][1:], pages=10_000)
    assert recorder.error is None
    answer = read(past, model="v2", window="all")
    assert answer["series"][0]["time"] == [rounds[-1][1]["time"]]
    assert [each["state"] for each in answer["alerts"]] == ["ok", "firing"]
    assert caplog.text.count("cannot write the history") == 1
