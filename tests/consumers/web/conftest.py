import shutil
from contextlib import closing

import pytest

from ..cli.conftest import command, run  # noqa: F401
from ..support import PATIENCE
from . import traffic
from .support import LOOPBACK, Web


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


@pytest.fixture(scope="module")
def browser():
    path = installed("chromium", "chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])) as it,
    ):
        yield it


@pytest.fixture(scope="module")
def shared_context(browser):
    """A context has a window of its own, which costs several times what a tab does."""
    with closing(browser.new_context()) as context:
        context.new_page()  # The window closes with its last tab.
        yield context


@pytest.fixture
def visit(browser, shared_context, cleanup):
    """Opens a page. What its console says goes to ``page.errors``, and fails the test if left.

    Given ``options``, the page has a context of its own.
    """
    pages = []
    cleanup.callback(shared_context.set_offline, False)

    def open_page(url, color_scheme=None, **options):
        page = browser.new_page(**options) if options else shared_context.new_page()
        cleanup.callback(page.close)
        page.errors, page.requested = [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.emulate_media(color_scheme=color_scheme)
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


@pytest.fixture
def serve(start_service, make_producer):
    """Starts a service, and returns its address and a producer."""

    def start(task="binary", stream="fraud", **options):
        service = start_service(task, http=LOOPBACK, interval=0.2, state=None, **options)
        return service.endpoints["http"], make_producer(service.endpoints["ingest"], stream=stream)

    return start
