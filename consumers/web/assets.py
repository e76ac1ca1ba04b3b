"""The page's files, and its markup around them."""

from functools import cache
from html import escape
from importlib.resources import files

STYLES = ("uplot/uPlot.min.css", "page.css")
VIEWS = (
    "uplot/uPlot.iife.min.js",
    "dom.js",
    "parts.js",
    "charts.js",
    "health.js",
    "alerts.js",
    "trends.js",
    "periods.js",
    "explaining.js",
    "predictions.js",
    "segments.js",
    "comparison.js",
    "classes.js",
    "scores.js",
    "tables.js",
    "model.js",
    "welcome.js",
    "overview.js",
    "page.js",
)
"""In order of loading. One more script, ``live.js`` or ``embedded.js``, gives them their data."""

POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"
"""What the served page and the self-contained one have in their content security policies."""

_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath d='M1 9h3l2-6 4 10 2-5h3' fill='none' stroke='%233b74e8' stroke-width='2'/%3E"
    "%3C/svg%3E"
)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")


def document(title: str, head: str, scripts: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
{head}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<link rel="icon" href="{_ICON}">
</head>
<body>
<div id="page"><noscript>This page needs JavaScript.</noscript></div>
{scripts}
</body>
</html>
"""
