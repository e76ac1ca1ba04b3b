"""The page's files, and its markup around them."""

from html import escape
from importlib.resources import files

_VIEWS = (
    "dom parts charts health alerts trends periods explaining predictions segments comparison"
    " classes scores tables model welcome overview page"
)
"""The scripts in ``static``, in order of loading."""

POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"
"""What the served page and the self-contained one have in their content security policies."""

_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath d='M1 9h3l2-6 4 10 2-5h3' fill='none' stroke='%233b74e8' stroke-width='2'/%3E"
    "%3C/svg%3E"
)


def style() -> str:
    return _read("uplot/uPlot.min.css") + _read("page.css")


def script(source: str) -> str:
    """All of the page's code. Its data comes from the ``source``: ``live`` or ``embedded``."""
    charts = f"/* uPlot:\n{_read('uplot/LICENSE')}*/\n{_read('uplot/uPlot.iife.min.js')}"
    own = [_read(f"{name}.js") for name in (*_VIEWS.split(), source)]
    return "\n".join(['"use strict";', charts, *own])


def _read(name: str) -> str:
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
