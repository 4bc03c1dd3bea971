import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browsers(program):
    """Gives the browser with a name. Each is started once, when it is first wanted."""
    started = {}
    with sync_playwright() as playwright:

        def browser(name):
            if name not in started and name == "chromium":
                started[name] = playwright.chromium.launch(executable_path=program("chromium"))
            elif name not in started:
                started[name] = playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox-esr"))
            return started[name]

        yield browser


@pytest.fixture
def browser_name():
    """A test that is marked `in_both_browsers` overrides this."""
    return "chromium"


@pytest.fixture
def opened(browsers, browser_name, tmp_path):
    """Writes a report and opens it. It must log nothing, and ask for nothing but itself."""
    page = browsers(browser_name).new_page()
    page.set_default_timeout(20_000)
    events = []
    path = tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url in (path.as_uri(), "data:,") or events.append(request))

    def open_report(model, X, y, **options):
        model.report(path, X, y, **options)
        assert path.stat().st_size <= 6_000_000
        page.goto(path.as_uri())
        page.locator("#answer", has_not_text="…").wait_for()
        return page

    yield open_report
    page.close()
    assert events == []
