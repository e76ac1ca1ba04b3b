"""What the page must not get wrong, each in the smallest case that shows it."""

import json
import shutil
import subprocess
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from streameval import Monitor
from streameval.consumers.transport.keys import create_pair
from streameval.consumers.web.standalone import render_page
from streameval.monitor import Event

from ..support import HIT, PATIENCE, wait_until
from .looking import PHONE, as_shown, card, is_on_screen, numbers, plotted, selection
from .support import LOOPBACK, TOKEN
from .traffic import START

pytestmark = pytest.mark.slow

MODEL = "#stream=default&model=default"
MISS = {"y_true": 1, "y_score": 0.1}
TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.fixture
def evaluated(command, visit, tmp_path):
    """Opens the page that ``evaluate`` saves of these events."""

    def open_page(events, flags, address=""):
        log, out = tmp_path / "log.jsonl", tmp_path / "page.html"
        log.write_text("\n".join(map(json.dumps, events)))
        result = command("evaluate", str(log), "--html", str(out), *flags.split())
        assert result.status == 0, result.err
        return visit(out.as_uri() + address)

    return open_page


def march(day):
    return datetime(2027, 3, day, tzinfo=TOKYO).timestamp()


def test_a_log_s_bad_day_is_drawn_on_its_date_and_leads_to_its_segment(evaluated):
    events = [
        (MISS if (day, shop) == (5, "b") else HIT) | {"ts": march(day) + 60, "shop": shop}
        for day in (1, 4, 5, 6)
        for shop in "ab" * 20
    ]
    events += [HIT | {"y_true": "x", "ts": march(1)}] * 231
    flags = "--task binary --every 1d --timezone Asia/Tokyo --segment shop --allow-bad-rows"
    page = evaluated(events, flags, "#metric=accuracy")
    periods = card(page, "periods")
    expect(page.locator(".notice").first).to_contain_text("231 of 391 rows could not be used")
    expect(periods).to_contain_text("for each day in Asia/Tokyo")
    line = plotted(periods.locator("line-chart"))["default"]
    assert line == {march(1): 1, march(2) + 43200: None, march(4): 1, march(5): 0.5, march(6): 1}

    # The axis has half a day to spare on each side of six.
    area = periods.locator(".u-over")
    area.click(position={"x": area.bounding_box()["width"] * 4.5 / 6, "y": 50})
    expect(periods.locator("h3")).to_have_text("What changed: Fri 5 Mar 2027")
    expect(periods.locator("[data-part]")).to_have_text(["-0.500", "0.000"])
    periods.get_by_role("link", name="shop = b").click()
    expect(page.locator("h1")).to_contain_text("shop = b")
    assert numbers(page.locator(".tile[data-metric=accuracy] .value")) == [0.75]
    assert numbers(card(page, "confusion").locator(".value")) == [0, 0, 20, 60]
    assert plotted(periods.locator("line-chart"))["default"][march(5)] == 0


def test_a_log_of_one_day_has_an_axis_of_days_and_its_numbers_read_alike(evaluated):
    events = [{"y_true": 0, "y_pred": y, "ts": march(5)} for y in (0, 2e6, 744_109)]
    page = evaluated(
        [*events, {"y_true": "x", "y_pred": 1}], "--task regression --every 1d --allow-bad-rows"
    )
    low, high = card(page, "periods").locator("line-chart").evaluate("x => x.spec.x.range")
    assert high - low == 3 * 86400
    assert page.locator("a.tile .value").all_inner_texts()[:2] == ["914,703", "1,232,031"]
    expect(page.locator("h1 .badge")).to_have_text("1 bad row")


def test_alerts_say_when_they_fired_and_stay_firing_when_events_stop(visit, start_web):
    rule = {"name": "weak", "metric": "accuracy", "below": 0.9, "window": "5m", "segment": "shop"}
    monitor = Monitor(
        "binary", windows=["5m"], segments=["shop"], alerts=[rule], timezone="Asia/Tokyo"
    )
    for shop in list(range(9)) * 40:
        monitor.observe(MISS | {"tags": {"shop": shop}}, now=march(5))
    monitor.snapshots(now=march(5))
    page = visit(start_web(monitor.snapshots(now=march(5) + 7200)).url)
    expect(page.get_by_role("status")).to_have_text("No events for 2 h")
    expect(card(page, "stream default")).to_contain_text("last prediction 2 h ago")
    expect(card(page, "stream default")).to_contain_text("9 firing, stale")
    page.get_by_role("link", name="4 more are firing").click()
    expect(page.locator(".notice.bad")).to_have_count(9)
    notice = page.locator(".notice.bad", has_text="shop = 7")
    expect(notice).to_contain_text("It fired 2 h ago, at 2027-03-05 00:00:00 Asia/Tokyo")
    expect(notice.locator(".badge")).to_have_text("stale")
    page.goto(f"{page.url.split('#')[0]}{MODEL}")
    expect(card(page, "changes")).to_contain_text("2027-03-05")
    assert "resolved" not in card(page, "changes").locator("table").inner_text()
    # They are the segments' alerts, so the whole model's chart is not shaded for them.
    assert "alert" not in card(page, "trend").inner_text()


def test_a_model_that_waits_for_its_first_label_does_not_look_ill(visit, start_web):
    monitor = Monitor("binary")
    monitor.observe_columns(Event(id=np.arange(500), y_score=np.linspace(0, 1, 500)), 500, START)
    page = visit(f"{start_web(monitor.snapshots(START + 1)).url}/{MODEL}")
    expect(page.locator("h1 .badge")).to_have_text("Waiting for labels")
    expect(page.locator(".notices")).to_contain_text("500 predictions are waiting for labels")
    expect(page.locator("section").first).to_have_attribute("data-key", "predictions")
    assert numbers(card(page, "predictions").locator(".figure .value")) == [500, 0.5, 0.5, None]
    assert page.locator(".notice.warn").count() == 0


def test_a_new_model_s_page_explains_its_window_and_charts_no_lone_period(visit, serve):
    url, producer = serve(stream="default", windows=["1000", "1h:settled"], segments=["shop"])
    producer.log_many(y_true=[1, 0], y_score=[0.9, 0.2], ts=time.time(), tags={"shop": "a"})
    page = visit(f"{url}/{MODEL}")
    expect(page.locator(".heading")).to_contain_text("the last 1,000 scored rows")
    expect(card(page, "periods").locator("tbody tr")).to_have_count(1)
    expect(card(page, "periods").locator("line-chart, .explains")).to_have_count(0)
    page.get_by_role("link", name="1h:settled").click()
    expect(page.locator(".heading")).to_contain_text("the latest 1h whose labels have arrived")


def test_thirty_classes_add_up_and_any_has_its_curves(visit, serve, evaluated):
    rng, names = np.random.default_rng(0), [f"class_{at:02}" for at in range(30)]
    truth = np.r_[np.repeat(range(20), 50), np.repeat(range(20, 30), 9)]
    decided = np.where((truth == 3) & (rng.random(len(truth)) < 0.86), 29, truth)
    scores = (np.eye(30)[decided] + rng.dirichlet(np.ones(30), len(truth))) / 2
    events = [
        {"y_true": names[at], "y_score": dict(zip(names, row.tolist(), strict=True))}
        for at, row in zip(truth, scores, strict=True)
    ]
    url, producer = serve("multiclass", "default", windows=["all"])
    for event in events:
        producer.log(**event)
    producer.flush(PATIENCE)
    for page in (visit(f"{url}/{MODEL}"), evaluated(events, "--task multiclass")):
        page.set_viewport_size(PHONE)
        expect(page.locator(".heading")).to_contain_text("1,090 rows")
        cells = np.reshape(numbers(card(page, "confusion").locator(".value")), (20, 21))
        assert cells.sum(axis=1).tolist() == [50] * 20
        assert cells[3, 0] == (decided[truth == 3] == 29).sum()
        card(page, "confusion").locator(".scroll").evaluate("box => box.scrollLeft = 1e4")
        assert is_on_screen(card(page, "confusion").locator("tbody th").first)

        card(page, "classes").get_by_role("link", name="class_29").click()
        auc = metrics.roc_auc_score(truth == 29, scores[:, 29])
        expect(card(page, "roc")).to_contain_text(f"auc {auc:.2f}"[:-1])
        expect(card(page, "threshold").locator("thead").first).to_contain_text("class_29")
        expect(card(page, "threshold")).to_be_in_viewport()
        chosen = scores[:, 29] >= float(page.locator("output").inner_text())
        cells = metrics.confusion_matrix(truth == 29, chosen).ravel().tolist()
        assert numbers(card(page, "threshold").locator(".matrix .value")) == cells


def test_on_a_phone_the_weak_segment_is_first_and_long_names_are_told_apart(visit, tmp_path):
    models = [f"fraud-detector-xgboost-production-eu-west-2027-03-0{end}" for end in "12"]
    rule = {"name": "weak", "metric": "recall", "below": 0.8, "window": "all", "segment": "shop"}
    options = {"windows": ["all"], "segments": ["shop"], "settle_after": "1s"}
    monitor = Monitor("binary", champion=models[0], alerts=[rule | {"model": models[1]}], **options)
    shops = [f"small-{at // 4}" for at in range(320)] + ["the-one-large-and-weak-shop"] * 3000
    rng = np.random.default_rng(0)
    for model, skill in zip(models, (0.75, 0.6), strict=True):
        scores = np.where(rng.random(3320) < np.repeat([0.8, skill], [320, 3000]), 0.9, 0.1)
        columns = Event(model=model, id=np.arange(3320), y_score=scores, tags={"shop": shops})
        monitor.observe_columns(columns, 3320, START)
    monitor.observe_columns(Event(id=np.arange(3320), y_true=np.ones(3320, int)), 3320, START)
    snapshots = monitor.snapshots(START + 60)
    (path := tmp_path / "page.html").write_text(render_page(snapshots), "utf-8")
    page = visit(path.as_uri())
    page.set_viewport_size(PHONE)
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text(f"by brier: worse {snapshots[1]['comparison']['reason']}")
    assert is_on_screen(verdict)
    for name in page.locator("tbody th bdi").all():
        assert is_on_screen(name)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    for model in models:
        page.goto(f"{path.as_uri()}#stream=default&model={model}")
        expect(page.locator("h1")).to_contain_text(model)
        first = card(page, "segments").locator("tbody tr").first
        expect(first).to_contain_text("the-one-large-and-weak-shop")
        assert is_on_screen(first.locator("[data-metric=accuracy]"))
        assert len(set(page.locator("[name=model] option").all_inner_texts())) == 2
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(first).to_contain_text("firing")
    card(page, "metrics").get_by_role("link", name="mcc").click()
    assert "`" not in page.inner_text("main")


def test_a_typed_threshold_is_counted_and_stays_put(visit, serve):
    url, producer = serve(stream="default", windows=["1000"], threshold=0.37)
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=(2, 1000)), rng.integers(1000, size=(2, 1000)) / 1000
    producer.log_many(y_true=truth[0], y_score=scores[0])
    page = visit(f"{url}/{MODEL}")
    box, cells = page.get_by_role("spinbutton"), card(page, "threshold").locator(".matrix .value")

    def expect_counts(at, threshold):
        counts = metrics.confusion_matrix(truth[at], scores[at] >= threshold).ravel()
        expect(cells).to_have_text([str(each) for each in counts])
        expect(page.locator("output")).to_have_text(str(threshold))
        expect(box).to_have_value(str(threshold))

    expect_counts(0, 0.37)
    box.fill("0.6125")
    producer.log_many(y_true=truth[1], y_score=scores[1])
    right = metrics.accuracy_score(truth[1], scores[1] >= 0.37)
    wait_until(lambda: numbers(page.locator("a.tile .value"))[:1] == as_shown([right]))
    box.press("Enter")
    expect_counts(1, 0.6125)
    assert selection(page)["threshold"] == "0.6125"
    page.get_by_role("link", name="Configured: 0.37").click()
    expect_counts(1, 0.37)

    card(page, "metrics").get_by_role("link", name="brier").click()
    expect(card(page, "trend").locator("h2")).to_have_text("brier over time")
    expect(card(page, "trend")).to_be_in_viewport()


def test_the_first_event_s_examples_work_with_keys_and_over_http(
    visit, start_service, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "allowed").mkdir()
    create_pair("service")
    shutil.copy(create_pair("client")[1], "allowed")
    keys = {"key": "service.key_secret", "allow": "allowed", "http_write_token": TOKEN}
    service = start_service("multiclass", http=LOOPBACK, classes=["it's", "$HOME"], **keys)
    page = visit(service.endpoints["http"])
    python, curl = (page.locator(f"pre[data-key={x}]").inner_text() for x in ("python", "curl"))
    exec(python, {})
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    answer = subprocess.run(["sh", "-c", curl], capture_output=True, check=True, timeout=PATIENCE)
    assert json.loads(answer.stdout) == {"received": 1, "rejected": 0, "rejections": []}
    expect(card(page, "stream default")).to_contain_text("2 labels")


def test_of_very_many_classes_the_page_lists_all_and_draws_the_commonest(visit, serve):
    url, producer = serve(stream="default", task="multiclass", windows=["1h"], segments=["shop"])
    labels = np.r_[np.arange(150), np.arange(150) % 30]
    producer.log_many(y_true=labels, y_pred=np.roll(labels, 1), tags={"shop": "a"})
    page = visit(f"{url}/{MODEL}")
    expect(card(page, "confusion")).to_contain_text("The 20 commonest of 150 classes")
    expect(card(page, "confusion")).to_contain_text("130 more")
    expect(card(page, "classes").locator("tbody tr")).to_have_count(150)
    assert "__other__" not in card(page, "mistakes").inner_text()
    page.goto(f"{url}/{MODEL}&segment=shop&value=a")
    expect(card(page, "confusion")).to_have_count(0)
    expect(card(page, "classes").locator("tbody tr")).to_have_count(150)
