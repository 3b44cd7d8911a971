import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pgweigh.analysis import analyse
from pgweigh.api import Run
from pgweigh.report import render

PATIENCE_MS = 60_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
expect.set_options(timeout=PATIENCE_MS)


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{names[0]} is not on PATH")
    return found


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    chromium = program("chromium", "chromium-browser")
    return playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def firefox(playwright):
    """That channel drives an ordinary Firefox, through WebDriver BiDi."""
    path = program("firefox-esr", "firefox")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=path)


def watched(page):
    page.set_default_timeout(PATIENCE_MS)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda r: r.is_navigation_request() or complaints.append(r.url))
    return page, complaints


@pytest.fixture(scope="module")
def tab(browser):
    return watched(browser.new_page(viewport={"width": 1280, "height": 800}, offline=True))


@pytest.fixture(scope="module")
def firefox_tab(firefox):
    # Firefox lacks the command with which Playwright would set these.
    media = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
    return watched(firefox.new_page(viewport={"width": 1280, "height": 800}, **media))


@pytest.fixture(scope="module")
def phone_tab(browser):
    size = {"width": 390, "height": 800}
    return watched(browser.new_page(viewport=size, has_touch=True, is_mobile=True, offline=True))


@pytest.fixture
def show(request, tmp_path):
    """Opens a run's report, in the tab that it is given. A console message or a request fails."""
    page, complaints = request.getfixturevalue(getattr(request, "param", "tab"))
    complaints.clear()

    def open_report(data, drawn=True):
        html = data.report("html") if isinstance(data, Run) else render(analyse(data), "html")
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        if drawn:
            expect(page.locator("body[data-drawn]"), str(complaints)).to_be_attached()
        return page

    yield open_report
    assert complaints == []
