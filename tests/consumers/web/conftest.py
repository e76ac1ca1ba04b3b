import shutil
from contextlib import closing

import pytest

from ..cli.conftest import run  # noqa: F401
from ..support import PATIENCE
from . import traffic
from .support import Web


def installed(program, package):
    if (path := shutil.which(program)) is None:
        pytest.skip(f"{program} is not installed: apt-get install {package}")
    return path


@pytest.fixture(scope="session")
def promtool():
    return installed("promtool", "prometheus")


@pytest.fixture(scope="session")
def prometheus():
    return installed("prometheus", "prometheus")


@pytest.fixture(scope="package")
def browser():
    path = installed("chromium", "chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path)) as it,
    ):
        yield it


@pytest.fixture
def visit(browser, cleanup):
    """Opens a page. What its console says goes to ``page.errors``, and fails the test if left."""
    pages = []

    def open_page(url, **options):
        page = cleanup.enter_context(closing(browser.new_context(**options))).new_page()
        page.errors, page.requested = [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", lambda message: page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    assert [error for page in pages for error in page.errors] == []


@pytest.fixture(scope="session")
def simulated():
    """For each task, a monitor and its rounds of snapshots."""
    return {task: traffic.simulate(task) for task in traffic.STREAMS}


@pytest.fixture
def start_web(cleanup):
    """Starts the HTTP side alone, with these snapshots."""
    return lambda *given, **named: cleanup.enter_context(closing(Web(*given, **named)))
