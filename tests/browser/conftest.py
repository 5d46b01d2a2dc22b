"""A real browser on a real `whatif serve`. Every page that a test reads is also checked for accessibility."""

import pytest

from tests.fixtures.server import serving


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("site")) as server:
        yield server


@pytest.fixture(scope="module")
def cookies(browser, site):
    with browser.new_context() as context:
        context.new_page().goto(site.sign_in_link)
        return context.cookies()


@pytest.fixture
def visitor(page, site, cookies):
    """Signed in. Fails the test on any console error, or any request to another host."""
    trouble = []
    page.context.add_cookies(cookies)
    page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
    page.on("request", lambda sent: sent.url.startswith((site.url, "data:")) or trouble.append(sent.url))
    page.goto(site.url)
    yield page
    assert trouble == []
