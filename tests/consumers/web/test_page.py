"""The page in Chromium, served by a real service and saved as a file."""

import subprocess
import sys
from contextlib import closing
from urllib.parse import urlencode

import numpy as np
import pytest
from msgspec import to_builtins
from msgspec.json import encode
from playwright.sync_api import expect
from sklearn import metrics

from streameval import BinaryMetrics, Monitor
from streameval.accumulators.catalogue import METRICS
from streameval.consumers.store.history import History
from streameval.consumers.web.messages import Beat
from streameval.consumers.web.shaping import stops
from streameval.consumers.web.standalone import render_page
from streameval.monitor.reports import report
from tests.marks import slow, slow_except

from ..support import HIT, PATIENCE, wait_until
from . import traffic
from .looking import as_shown, card, numbers, selection
from .support import MARKUP, TOKEN, fetch, published

pytestmark = pytest.mark.slow


def assert_shows(page, snapshot, name):
    window, catalogue = snapshot["windows"][name], METRICS[snapshot["task"]]
    expect(page.locator(".heading")).to_contain_text(f"{window['n']:,} rows")
    headlines = [window["metrics"][each.name] for each in catalogue if each.headline]
    assert numbers(page.locator("a.tile .value")) == as_shown(headlines)
    every = [w["metrics"][each.name] for each in catalogue for w in snapshot["windows"].values()]
    assert numbers(card(page, "metrics").locator(".value")) == as_shown(every)
    cells = np.ravel(window["confusion"]["counts"]).tolist() if "confusion" in window else []
    assert numbers(card(page, "confusion").locator(".value")) == cells
    for finding in window["findings"]:
        expect(page.locator(".notices")).to_contain_text(finding["text"].replace("`", ""))


@pytest.mark.parametrize("task", slow_except(traffic.STREAMS, "binary"))
def test_the_page_follows_a_service_from_empty_to_its_snapshot_s_values(visit, serve, task):
    url, producer = serve(**traffic.settings(task) | {"settle_after": "0.1s"})
    page = visit(url)
    example = card(page, "welcome").locator("code").inner_text()
    exec(example, {})
    expect(card(page, "stream default")).to_contain_text("v1")

    for columns in traffic.batches(task, np.random.default_rng(0), 0, 1000, disturbed=True):
        producer.log_many(**columns)
    producer.flush(PATIENCE)
    expect(card(page, "stream fraud").locator("[data-key=v2]")).to_contain_text("1 firing")
    card(page, "stream fraud").get_by_role("link", name="v2").press("Enter")
    expect(page.locator("h1")).to_contain_text("fraud / v2")
    page.get_by_role("navigation", name="Window").get_by_role("link", name="all").press("Enter")
    expect(page.locator("[data-key=window] [aria-current]")).to_have_text("all")
    assert selection(page) == {"stream": "fraud", "model": "v2", "window": "all"}

    [snapshot] = fetch(url, "/api/snapshots", stream="fraud", model="v2")
    assert snapshot["windows"]["all"]["n"] == 995
    assert_shows(page, snapshot, "all")
    expect(page.locator(".notices")).to_contain_text(f"{traffic.RULES[task]['name']} is firing")
    expect(card(page, "comparison")).to_contain_text("worse")
    expect(card(page, "changes")).to_contain_text("fired")
    expect(card(page, "labels")).to_contain_text("99.5%")
    expect(card(page, "trend").locator(".legend")).to_contain_text("v2v1alert fired")
    expect(card(page, "periods").locator("tbody tr").first).to_be_visible()
    charts = page.locator("section:not([data-key=periods]) line-chart canvas")
    expect(charts).to_have_count(4 if task == "regression" else 6)
    page.set_viewport_size({"width": 360, "height": 700})
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") == 360)


def test_the_slider_gives_what_its_threshold_would_and_outlives_updates(visit, serve):
    url, producer = serve(windows=["all"])
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    scores = 1 / (1 + np.exp(1 - 2 * truth - rng.normal(size=3000)))
    producer.log_many(y_true=truth, y_score=scores)
    producer.flush(PATIENCE)
    page = visit(f"{url}/#stream=fraud&model=default")
    expect(page.locator(".heading")).to_contain_text("3,000 rows")
    panel, slider, seen = card(page, "threshold"), page.get_by_role("slider"), set()
    for key in ("Home", "PageUp", "End", "PageDown", "ArrowLeft"):
        slider.press(key)
        seen.add(threshold := float(panel.locator("output").inner_text()))
        decided = (scores >= threshold).astype(int)
        cells = metrics.confusion_matrix(truth, decided).ravel().tolist()
        assert numbers(panel.locator(".matrix .value")) == cells
        precision = metrics.precision_score(truth, decided) if decided.any() else None
        expected = [
            precision,
            metrics.recall_score(truth, decided),
            metrics.f1_score(truth, decided),
        ]
        assert numbers(panel.locator("[data-metric] .value"))[:3] == as_shown(expected)
    assert len(seen) == 5

    producer.log(y_true=1, y_pred=1)
    expect(page.locator(".heading")).to_contain_text("3,001 rows")
    expect(slider).to_be_focused()
    page.reload()
    assert float(panel.locator("output").inner_text()) == threshold


def test_every_stop_of_the_slider_is_at_threshold_s():
    rows, rng = BinaryMetrics(), np.random.default_rng(0)
    weights = rng.integers(1, 9, 20_000) / 4
    rows.update_many(rng.integers(2, size=20_000), weight=weights, y_score=rng.normal(size=20_000))
    window = to_builtins(report(rows))
    curve = stops(window)
    assert len(window["curve"]["thresholds"]) == 100
    assert {*curve["thresholds"]} == {
        *window["curve"]["thresholds"],
        rows.best_threshold().threshold,
    }
    for at, threshold in enumerate(curve["thresholds"]):
        ours = {name: values[at] for name, values in curve["metrics"].items()}
        assert encode(ours) == encode(rows.at_threshold(threshold).summary())
        assert encode(ours) == encode(rows.at_threshold(curve["short"][at]).summary())


@pytest.mark.parametrize("task", slow_except(["binary", "regression"], "binary"))
def test_segments_come_worst_first_and_sort_by_any_column(visit, start_web, simulated, task):
    snapshots = simulated[task][1][-1]
    page = visit(f"{start_web(snapshots).url}/#stream={traffic.STREAMS[task]}&model=v1")
    segments = {name: each["2000"] for name, each in snapshots[0]["segments"]["country"].items()}
    metric = traffic.RULES[task]["metric"]
    worst = sorted(segments, key=lambda name: segments[name]["metrics"][metric])
    names = card(page, "segments").locator("tbody th > a > bdi")
    card(page, "segments").get_by_role("link", name=metric, exact=True).click()
    expect(card(page, "segments").locator("th[aria-sort]")).to_have_text(metric)
    expect(names).to_have_text(worst[::-1] if task == "regression" else worst)
    for order in ("ascending", "descending"):
        card(page, "segments").get_by_role("link", name="segment").click()
        # The names may be in this order already, so they cannot show that the click has acted.
        expect(card(page, "segments").locator(f"th[aria-sort={order}]")).to_have_text("segment")
        expect(names).to_have_text(sorted(segments, reverse=order == "descending"))


def test_a_class_and_a_metric_can_be_chosen(visit, start_web, simulated):
    snapshots = simulated["multiclass"][1][-1]
    page = visit(
        f"{start_web(snapshots).url}/#stream=tickets&model=v1&window=no&metric=no&class=no"
    )
    expect(card(page, "trend").locator("line-chart")).to_be_visible()
    page.locator("select[name=class]").select_option("refund")
    refund = snapshots[0]["windows"]["2000"]["per_class"][3]
    expect(card(page, "roc")).to_contain_text(f"auc {refund['auc']:.4f}")
    best = refund["best_threshold"]
    assert best["below"] < float(page.locator("output").inner_text()) <= best["threshold"]
    card(page, "trend").locator("select[name=metric]").select_option("kappa")
    expect(card(page, "trend").locator("line-chart")).to_have_attribute(
        "aria-label", "kappa over time"
    )


def test_names_stay_text(visit, serve, tmp_path):
    rule = {"name": MARKUP, "metric": "accuracy", "below": 0.9, "window": "all", "segment": MARKUP}
    options = {"segments": [MARKUP], "alerts": [rule], "champion": MARKUP, "windows": ["all"]}
    url, producer = serve("multiclass", MARKUP, **options)
    event = {"y_true": MARKUP, "y_score": {MARKUP: 0.2, "__proto__": 0.8}}
    for model, value in [(MARKUP, MARKUP), ("constructor", "__proto__")] * 40:
        producer.log(model=model, tags={MARKUP: value}, **event)
    producer.log(ts=MARKUP, **event)
    live = visit(url)
    expect(card(live, "refusals")).to_contain_text("<img src=x")
    expect(live.locator(".notices")).to_contain_text("<img src=x")
    saved = tmp_path / "page.html"
    snapshots, status = fetch(url, "/api/snapshots"), fetch(url, "/api/status")
    saved.write_text(render_page(snapshots, status, MARKUP), "utf-8")
    for page in (live, visit(saved.as_uri())):
        assert page.locator("img").count() == 0
        page.locator("tbody th a", has_text="<img").click()
        expect(page.locator("h1 bdi")).to_have_count(2)
        assert page.locator("h1 bdi").all_text_contents() == [MARKUP, MARKUP]
        if page is live:
            card(page, "trend").locator(".u-over").hover()
            expect(card(page, "trend").locator(".tip")).to_contain_text("<img src=x")
        for key in ("confusion", "classes", "segments", "alerts", "comparison"):
            expect(card(page, key)).to_contain_text(
                "constructor" if key == "comparison" else "<img"
            )
        assert page.locator("img").count() == 0


def test_it_says_when_the_connection_is_lost_or_intake_has_stalled(visit, start_web, simulated):
    _, rounds = simulated["regression"]
    web = start_web(rounds[0])
    page = visit(f"{web.url}/#stream=delivery&model=v2")
    expect(page.get_by_role("status")).to_have_text("Live")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("The service is not answering. The numbers")
    assert page.title().startswith("Disconnected")
    assert_shows(page, rounds[0][1], "2000")
    web.send(*published(rounds[-1]), Beat(0, stalled=True))
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("The service is not counting events")
    assert_shows(page, rounds[-1][1], "2000")
    page.errors[:] = [error for error in page.errors if "ERR_INTERNET_DISCONNECTED" not in error]


def test_no_line_runs_into_the_gap_of_a_restart(visit, start_web, simulated, tmp_path):
    # In a service, each model's snapshot has a time of its own.
    rounds = [[v1, v2 | {"time": v2["time"] + 0.01}] for v1, v2 in simulated["binary"][1][:4]]
    for run in (rounds[:2], rounds[2:]):
        with closing(History(tmp_path, 86400)) as past:
            for snapshots in run:
                past.add(snapshots)
    later = [each | {"time": each["time"] + 1} for each in rounds[-1]]
    page = visit(f"{start_web(later, folder=tmp_path).url}/#stream=fraud&model=v1&metric=f1")
    has_line = """(canvas, share) => {
        const column = [share * canvas.width, 0, 1, canvas.height];
        const { data } = canvas.getContext("2d").getImageData(...column);
        const vivid = (at) => data[at + 3] > 100 && Math.abs(data[at] - data[at + 2]) > 100;
        return data.some((_, at) => at % 4 === 0 && vivid(at));
    }"""
    canvas = card(page, "trend").locator("canvas")
    wait_until(lambda: canvas.evaluate(has_line, 0.2))
    drawn = [canvas.evaluate(has_line, share) for share in (0.42, 0.58, 0.8)]
    assert drawn == [False, False, True]
    page.errors[:] = [error for error in page.errors if "willReadFrequently" not in error]


def test_a_silence_is_told_with_its_length_and_its_limit(visit, start_web):
    monitor = Monitor("binary", alerts=[{"name": "quiet", "silent": "labels", "for": "4s"}])
    monitor.observe(HIT, now=0)
    *_, snapshots = (monitor.snapshots(now) for now in (0, 5, 16))
    page = visit(f"{start_web(snapshots).url}/#stream=default&model=default")
    text = "quiet is firing: no labels have come for 16 s, and the limit is 4 s."
    expect(page.locator(".notices")).to_contain_text(text)


def test_a_browser_gives_the_token_as_a_password(visit, start_web, simulated):
    url = start_web(simulated["binary"][1][-1], TOKEN).url
    page = visit(url, http_credentials={"username": "me", "password": TOKEN})
    expect(card(page, "stream fraud")).to_contain_text("v2")
    assert TOKEN not in " ".join(page.requested)


@pytest.mark.parametrize("task", slow_except(traffic.STREAMS, "binary"))
def test_a_saved_page_works_from_a_file_and_loads_nothing(visit, simulated, task, tmp_path):
    rounds, path = simulated[task][1], tmp_path / "page.html"
    status = {"received": 9, "rejected": 1, "reasons": {"bad_ts": 1}}
    path.write_text(render_page(rounds[-1], status, "log.csv"), "utf-8")
    page = visit(path.as_uri(), color_scheme="dark")
    expect(card(page, "refusals")).to_contain_text("1 of 9")
    page.get_by_role("link", name="v2", exact=True).click()
    assert_shows(page, rounds[-1][1], "2000")
    expect(card(page, "changes")).to_contain_text("fired")
    if task != "regression":
        page.get_by_role("slider").press("Home")
        assert numbers(card(page, "threshold").locator("[data-metric=recall] .value")) == [1]
    assert page.requested == [path.as_uri()]


@pytest.mark.parametrize(
    ("kind", "events"),
    [
        ("binary", [{"id": 1, "y_score": 0.5}]),
        slow("binary", [{"y_true": 1, "y_pred": 0}]),
        ("binary", [{"y_true": 0, "y_score": 0.5}] * 2),
        (
            "binary",
            [{"y_true": at % 2, "y_score": 1e100 * (at - 1), "weight": 0.3} for at in range(3)],
        ),
        slow("multiclass", [{"id": 1, "y_pred": "a"}]),
        ("multiclass", [{"y_true": at, "y_score": {at: 0.9, 0: 0.1}} for at in range(1, 60)]),
        ("regression", [{"y_true": 0, "y_pred": 1e100}]),
    ],
)
def test_thin_or_extreme_data_draws_without_a_false_number(visit, tmp_path, kind, events):
    monitor, path = Monitor(kind, windows=["all"], segments=["site"]), tmp_path / "page.html"
    for event in events:
        monitor.observe(event | {"tags": {"site": "a"}}, now=1)
    [snapshot] = monitor.snapshots(now=1)
    periods = [each | {"stream": "default", "start": 0, "end": 10} for each in monitor.periods()]
    path.write_text(render_page([snapshot], periods=periods, every="10"), "utf-8")
    page = visit(f"{path.as_uri()}#{urlencode({'threshold': 'x', 'sort': 'constructor'})}")
    expect(card(page, "periods")).to_contain_text("Rows 1 to 10")
    window = snapshot["windows"]["all"]
    expected = list(window["metrics"].values()) if window["n"] else []
    assert numbers(card(page, "metrics").locator(".value")) == as_shown(expected, 5e-3)
    for word in ("NaN", "null", "Infinity", "[object"):
        assert word not in page.inner_text("main")


def test_saving_a_page_needs_no_server(tmp_path):
    program = "import sys, streameval.consumers.web.standalone; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert {"zmq", "starlette", "uvicorn", "prometheus_client"}.isdisjoint(loaded.split())
