"""Real Chromium, for the tests of the report and the app.

A new window costs more than most tests, and so does compiling Plotly in it. So all tests share one.
"""

import shutil
from urllib.parse import urlsplit

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
NO_BROWSER = "there is no Chromium on PATH"
LAPTOP = {"width": 1280, "height": 800}
# Routing requests through Playwright would block them too, but it turns the browser's cache off.
NO_OUTSIDE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def pytest_terminal_summary(terminalreporter):
    if any(NO_BROWSER in str(report.longrepr) for report in terminalreporter.stats.get("skipped", ())):
        terminalreporter.write_line(f"The browser tests were skipped: {NO_BROWSER}.")


@pytest.fixture(scope="session")
def faults():
    """What `page` saw go wrong. A test that provokes a fault takes it out again."""
    return []


@pytest.fixture(scope="session")
def window(faults):
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(NO_BROWSER)
    from playwright.sync_api import sync_playwright

    def check(request):
        parts = urlsplit(request.url)
        if parts.scheme not in ("file", "data", "blob") and parts.hostname != "127.0.0.1":
            faults.append(f"outside request: {request.url}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[NO_OUTSIDE, "--no-proxy-server"])
        # Far from UTC, so that a chart which shifts times into the reader's zone shows it.
        context = browser.new_context(viewport=LAPTOP, timezone_id="Asia/Tokyo")
        context.set_default_timeout(60_000)
        context.on("request", check)
        context.on("console", lambda message: message.type == "error" and faults.append(message.text))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()


@pytest.fixture
def page(window, faults):
    """The window as the last test left it. A console error or an outside request fails the test."""
    window.set_viewport_size(LAPTOP)
    yield window
    window.evaluate("0")  # what the page has already said arrives before the answer
    seen, faults[:] = faults[:], []
    assert not seen
