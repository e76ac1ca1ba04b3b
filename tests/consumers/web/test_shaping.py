"""The numbers that Python gives the page, without a browser."""

import json
import re
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from msgspec import to_builtins
from sklearn import metrics

from streameval import Monitor
from streameval.consumers.web import standalone
from streameval.consumers.web.shaping import Selection, detail, question, stops
from streameval.monitor import Event, Focus


def watching(truth, scores, **more):
    monitor = Monitor("binary", windows=["all"], segments=["shop"], threshold=0.37)
    columns = Event(y_true=truth, y_score=scores, **more)
    assert not monitor.observe_columns(columns, len(truth), now=0)
    return monitor


def counts(curve, at):
    return [curve["metrics"][name][at] for name in ("tn", "fp", "fn", "tp")]


def expected(truth, scores, threshold):
    return np.bincount(2 * truth + (scores >= threshold), minlength=4).tolist()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_stops_are_short_and_exact_and_have_the_configured_threshold(kind):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=50_000), rng.random(50_000).astype(kind)
    [snapshot] = watching(truth, scores).snapshots(now=0)
    curve = stops(snapshot["windows"]["all"], snapshot["threshold"])
    assert 0.37 in curve["short"]
    for at, threshold in enumerate(curve["short"]):
        assert float(f"{threshold:.8g}") == threshold
        assert counts(curve, at) == expected(truth, scores, threshold)


def test_decisions_that_the_threshold_did_not_make_are_no_stop():
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=50_000), rng.random(50_000)
    [snapshot] = watching(truth, scores, y_pred=scores > 0.8).snapshots(now=0)
    curve = stops(snapshot["windows"]["all"], 0.37)
    for at, threshold in enumerate(curve["short"]):
        assert counts(curve, at) == expected(truth, scores, threshold)


def test_a_segment_is_read_in_detail_with_any_threshold():
    rng = np.random.default_rng(0)
    truth, scores, shops = rng.integers(2, size=400), rng.random(400), rng.choice(["a", "b"], 400)
    monitor = watching(truth, scores, tags={"shop": shops.tolist()})
    [window] = monitor.read_in_detail("default", "all", ("shop", "b"), Focus((), 0.6)).values()
    rows = truth[shops == "b"], scores[shops == "b"]
    assert np.ravel(window.confusion.counts).tolist() == expected(*rows, 0.37)
    at = sum(each >= 0.6 for each in window.curve.thresholds) - 1
    assert [window.curve.fp[at], window.curve.tp[at]] == expected(*rows, 0.6)[1::2]
    for segment in (("shop", "c"), ("city", "b")):
        with pytest.raises(KeyError, match="no segment"):
            monitor.read_in_detail("default", "all", segment, Focus())


@pytest.mark.parametrize(
    ("task", "answer"),
    [
        ("binary", {"y_true": 1, "y_pred": 1}),
        ("binary", {"id": 1, "y_score": 0.5}),
        ("multiclass", {"y_true": 0, "y_score": dict.fromkeys(range(30), 1 / 30)}),
        ("multiclass", {"id": 1, "y_pred": "a"}),
        ("regression", {"y_true": 1, "y_pred": 2}),
    ],
)
def test_any_window_of_thin_data_is_shaped_with_its_details(task, answer):
    monitor = Monitor(task, segments=["shop"])
    monitor.observe(answer | {"tags": {"shop": "a"}}, now=1)
    [snapshot] = monitor.snapshots(now=2)
    for window, tag in product(snapshot["windows"], (None, "shop")):
        chosen = Selection("default", "default", window, tag, "a", "29", -1e300)
        asked = question(snapshot, chosen)
        read = monitor.read_in_detail("default", window, asked.segment, Focus(["29"], -1e300))
        shown = detail(snapshot, chosen, to_builtins(read))
        windows = shown["segments"]["shop"]["a"] if tag else shown["windows"]
        is_lean = tag and window.startswith("1h") and len(windows[window].get("per_class", ())) > 20
        assert ("confusion" in windows[window]) == (task != "regression" and not is_lean)
    assert monitor.snapshots(now=2) == [snapshot]


@pytest.fixture
def saved(command, tmp_path):
    """The data of a page of three days, on the last of which shop c has gone, and its rows."""
    rng = np.random.default_rng(0)
    days, shops = np.arange(600) // 200, rng.choice(["a", "b", "c"], 600)
    shops[(days == 2) & (shops == "c")] = "a"
    truth, scores = rng.integers(2, size=600), rng.random(600)
    rows = zip(days + 1, shops, truth, scores, strict=True)
    lines = ("2027-03-0{},{},{},{}\n".format(*row) for row in rows)
    (log := tmp_path / "log.csv").write_text("ts,shop,y_true,y_score\n" + "".join(lines))

    def save(every="1d"):
        flags = "--task", "binary", "--segment", "shop", "--every", every
        assert (
            command("evaluate", str(log), *flags, "--html", str(tmp_path / "out.html")).status == 0
        )
        page = Path(tmp_path / "out.html").read_text()
        return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])

    return save, [(truth[days == day], scores[days == day] >= 0.5) for day in range(3)]


@pytest.mark.parametrize("every", ["1d", "200"])
def test_a_saved_page_s_parts_add_up_to_each_change(saved, every):
    save, days = saved
    periods = save(every)["periods"]
    starts = [each["start"] for each in periods if not each["segment"]]
    first = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
    assert starts == ([0, 200, 400] if every == "200" else [first + 86400 * at for at in range(3)])
    for name, score in (("accuracy", metrics.accuracy_score), ("f1", metrics.f1_score)):
        for at in (1, 2):
            parts = [
                x["explains"][name] for x in periods if x["segment"] and x["start"] == starts[at]
            ]
            change = score(*days[at]) - score(*days[at - 1])
            assert len(parts) == 3
            assert sum(x["within"] + x["mix"] for x in parts) == pytest.approx(change)


def test_a_saved_page_bounds_what_it_keeps_of_segments(saved, monkeypatch):
    for name, most in (("MOST_DETAIL_BYTES", 1), ("MOST_FULL_PERIODS", 2), ("MOST_PERIODS", 7)):
        monkeypatch.setattr(standalone, name, most)
    data = saved[0]()
    shops = data["snapshots"][0]["segments"]["shop"]
    assert [shop for shop, windows in shops.items() if "curve" in windows["all"]] == ["a"]
    kept = [each for each in data["periods"] if each["segment"]]
    assert len(kept) == 6
    assert data["onlyHeadlines"]
    assert data["segmentsAfter"] < kept[0]["start"]
    assert "auc" in kept[0]["metrics"]
    assert "mcc" not in kept[0]["metrics"]
