"""Real Chromium, for the tests of the report and the app."""

import shutil
from urllib.parse import urlsplit

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
NO_BROWSER = "there is no Chromium on PATH"
LAPTOP = {"width": 1280, "height": 800}


def pytest_terminal_summary(terminalreporter):
    if any(NO_BROWSER in str(report.longrepr) for report in terminalreporter.stats.get("skipped", ())):
        terminalreporter.write_line(f"The browser tests were skipped: {NO_BROWSER}.")


@pytest.fixture(scope="session")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(NO_BROWSER)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def faults():
    """What `page` saw go wrong. A test that provokes a fault takes it out again."""
    return []


@pytest.fixture
def page(browser, faults):
    """A fresh page. A console error, or a request that would leave this machine, fails the test."""

    def is_outside(url):
        parts = urlsplit(url)
        return parts.scheme not in ("file", "data", "blob") and parts.hostname != "127.0.0.1"

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(60_000)
    context.route(is_outside, refuse)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert not faults
