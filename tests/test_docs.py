"""The examples in the docstrings and on the engine's pages run as written."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import streameval
from tests.marks import slow

ROOT = Path(__file__).parent.parent
PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("metrics", "windows", "labels", "decisions", "river")),
    slow("docs/frames.md"),
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(streameval.__path__, "streameval.")
    if not module.name.startswith(("streameval._", "streameval.consumers"))
]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_examples_run(page):
    run_page(page)


def run_page(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    names = {}
    for example in examples:
        exec(example, names)


def test_the_docstrings_examples_print_what_they_say():
    results = [doctest.testmod(importlib.import_module(name)) for name in ["streameval", *MODULES]]
    assert sum(result.attempted for result in results) > 50
    assert sum(result.failed for result in results) == 0


def test_every_link_between_pages_leads_to_a_page_and_heading():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
