import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}


@pytest.fixture(scope="module")  # no longer: while it lives, `asyncio.run` fails in this thread
def browser(needs):
    path = needs("chromium")
    expect.set_options(timeout=20_000)  # for a busy machine
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A phone's screen. The test fails if a script does, or if the page ends up too wide."""
    with browser.new_context(**PHONE) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        yield page
        assert not faults
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
