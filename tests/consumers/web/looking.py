"""Reading a page in the browser."""

from urllib.parse import parse_qs, urlsplit

import pytest

PHONE = {"width": 390, "height": 800}


def card(page, key):
    return page.locator(f"section[data-key='{key}']")


def numbers(locator):
    return [
        None if text == "–" else float(text.replace(",", "")) for text in locator.all_inner_texts()
    ]


def as_shown(expected, rel=5e-4):
    return [None if each is None else pytest.approx(each, rel, 5.1e-5) for each in expected]


def selection(page):
    return {
        key: values[0]
        for key, values in parse_qs(urlsplit(page.evaluate("location.href")).fragment).items()
    }


def plotted(chart):
    """Each line of a chart by its label, as the values that it has at each place."""
    lines = chart.evaluate("chart => chart.spec.lines.map(({label, x, y}) => [label, x, y])")
    return {label: dict(zip(x, y, strict=True)) for label, x, y in lines}


def is_on_screen(locator):
    """Whether all of its width is, with nothing scrolled."""
    box = locator.bounding_box()
    return 0 <= box["x"] <= box["x"] + box["width"] <= locator.page.viewport_size["width"]
