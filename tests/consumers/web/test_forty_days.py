"""The page of a real service that has 40 days behind it, and labels that take days."""

from datetime import datetime, time, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from ..support import wait_until
from .forty_days import BAD_DAY, DAY, EMPTY_DAY, END, ZONE, FortyDays, day_of
from .looking import PHONE, as_shown, card, numbers, plotted, selection
from .support import fetch
from .traffic import STREAMS

pytestmark = pytest.mark.slow

LEADS = {"binary": "auc", "multiclass": "accuracy", "regression": "mae"}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    days = FortyDays(tmp_path_factory.mktemp("forty"))
    with days.serving() as service:
        days.url = service.endpoints["http"]
        wait_until(lambda: len(fetch(days.url, "/api/snapshots")) == 9)
        yield days


def midnight(day):
    return datetime.combine(day, time(), ZONE).timestamp()


def measured(days, task, day, country=None):
    rows = [row[1:] for row in days.rows[task][day] if country in (None, row[0])]
    truth, answers = map(np.array, zip(*rows, strict=True))
    if task == "multiclass":
        return metrics.accuracy_score(truth, answers.argmax(axis=1))
    score = metrics.roc_auc_score if task == "binary" else metrics.mean_absolute_error
    return score(truth, answers)


def test_a_bad_day_leads_to_its_segment_which_every_view_follows(visit, days, task):
    page = visit(f"{days.url}/#stream={STREAMS[task]}&model=v2")
    periods, chart = card(page, "periods"), card(page, "periods").locator("line-chart")
    expect(page.locator("section").first).to_have_attribute("data-key", "periods")
    expect(periods).to_contain_text("for each day in America/New_York")
    line = plotted(chart)["v2"]
    # The last of these is after the clocks went forward.
    for day in (BAD_DAY - timedelta(1), BAD_DAY, BAD_DAY + timedelta(10)):
        assert line[midnight(day)] == pytest.approx(measured(days, task, day), abs=2e-3)
    assert line[midnight(EMPTY_DAY)] is None

    periods.get_by_role("link", name="Fri 5 Mar 2027").click()
    first = periods.locator("[aria-label='Parts of the change'] tbody tr").first
    expect(first).to_contain_text("country = BR")
    first.get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("v2 / country = BR")
    expected = pytest.approx(measured(days, task, BAD_DAY, "BR"), abs=0.01)
    wait_until(lambda: plotted(chart)["v2"][midnight(BAD_DAY)] == expected)
    [snapshot] = fetch(days.url, "/api/snapshots", stream=STREAMS[task], model="v2")
    windows = snapshot["segments"]["country"]["BR"]
    settled, lead = windows["1d:settled"], LEADS[task]
    assert numbers(page.locator(f".tile[data-metric={lead}] .value")) == as_shown(
        [settled["metrics"][lead]]
    )
    figure = card(page, "predictions").locator("[data-key=predictions] .value")
    assert numbers(figure) == [windows["1d"]["predictions"]["n"]]
    expect(card(page, "predictions").locator(".bars").first).to_be_visible()
    if task == "regression":
        assert (
            plotted(card(page, "sizes").locator("line-chart"))["mae"][midnight(BAD_DAY)] == expected
        )
    else:
        assert sum(numbers(card(page, "confusion").locator(".value"))) == settled["n"]
        expect(card(page, "roc").locator("canvas")).to_be_visible()
    page.set_viewport_size(PHONE)
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") == PHONE["width"])


def test_an_estimate_is_never_among_the_measured_values(visit, days):
    page = visit(f"{days.url}/#stream=fraud&model=v1")
    periods = card(page, "periods")
    lines, rows = (
        plotted(periods.locator("line-chart")),
        fetch(days.url, "/api/periods", stream="fraud", model="v1"),
    )
    waiting = [each for each in rows if not each["settled"]]
    assert len(waiting) >= 4
    for each in rows:
        solid, dashed = (lines[label][each["start"]] for label in ("v1", "estimate"))
        if each["settled"]:
            assert (solid, dashed) == (each["metrics"]["auc"], None)
        else:
            assert solid is None
            assert dashed == pytest.approx(each["estimate"]["metrics"]["auc"], abs=2e-3)
    estimates = [text for text in periods.locator("td.estimate").all_inner_texts() if text]
    assert [text[0] for text in estimates] == ["≈"] * len(waiting)
    expect(periods.locator("tbody tr").first).to_contain_text("0.0%")

    page.get_by_role("navigation", name="Window").get_by_role("link", name="1d", exact=True).click()
    expect(page.locator(".tile[data-metric=auc] .value")).to_have_text("–")
    expect(card(page, "predictions").locator("[data-key=estimate]")).to_contain_text("≈ 0.9")
    assert page.locator(".notice.warn, h1 .warn").count() == 0
    for every, count in (("1w", 7), ("1mo", 2)):
        periods.get_by_role("link", name=every, exact=True).click()
        expect(periods.locator("tbody tr")).to_have_count(count)
    periods.get_by_role("link", name="1h", exact=True).click()
    periods.get_by_role("link", name="Wed 17 Mar 2027, 09:00").click()
    periods.get_by_role("link", name="Explain this hour's day").click()
    expect(periods.locator("h3")).to_have_text("What changed: Wed 17 Mar 2027")


def test_a_segment_s_alert_leads_to_it_and_its_past_is_told(visit, days):
    page = visit(days.url)
    expect(card(page, "stream fraud").locator("[data-key=v1] .badge")).to_have_text("OK")
    page.locator(".notice", has_text="fraud / v2").get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("country = BR")
    assert selection(page)["metric"] == "accuracy"
    assert numbers(page.locator(".tile[aria-current] .value"))[0] < 0.8
    card(page, "changes").get_by_role("link", name="Show older ones").click()
    expect(card(page, "changes").locator(".badge")).to_have_text(["fired", "resolved", "fired"])

    page.get_by_role("link", name="Whole model").click()
    line = plotted(card(page, "trend").locator("line-chart"))["v2"]
    assert max(line) - min(line) > 39 * DAY
    assert "alert" not in card(page, "trend").inner_text()
    card(page, "trend").get_by_role("link", name="10m").click()
    expect(card(page, "changes")).to_contain_text("last 10m")
    expect(card(page, "changes").locator(".badge")).to_have_text(["fired"])
    expect(card(page, "changes")).to_contain_text(str(day_of(END - 3 * DAY)))


def test_a_new_model_says_how_many_wait_and_how_long_labels_take(visit, days):
    page = visit(f"{days.url}/#stream=delivery&model=new")
    expect(page.locator(".notices")).to_contain_text("600 predictions are waiting for labels")
    expect(page.locator(".notices")).to_contain_text("within 2 d, and 90% within 4 d")
    expect(page.locator("section").first).to_have_attribute("data-key", "predictions")
