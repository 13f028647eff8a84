from contextlib import contextmanager
from itertools import count

import pytest
from playwright.sync_api import sync_playwright

from tests.programs import chromium


@pytest.fixture(scope="module")
def browser():
    executable = chromium()
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def visit(browser, tmp_path_factory):
    """Open some HTML, which must ask for nothing else and must not scroll sideways."""
    folder, numbers = tmp_path_factory.mktemp("pages"), count()

    @contextmanager
    def open_page(content, width=360, scheme="light"):
        (path := folder / f"{next(numbers)}.html").write_text(content, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme, offline=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.close()

    return open_page
