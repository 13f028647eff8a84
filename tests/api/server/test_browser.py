"""The server's page, and an explanation in a notebook, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.server.serving import serving
from tests.programs import chromium
from tests.small_models import TARGETS, small_model

MARKUP = (
    '\n</textarea><script>document.title="run"</script> The soup & {{7*7}}\nwas <b>superb</b>. ' + "w" * 150
)


@pytest.fixture(scope="module")
def page():
    executable = chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser.new_page()
        browser.close()


def submit(page, text):
    page.get_by_label("Paste a text").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Explain").click()


@pytest.mark.parametrize(("target", "width"), list(zip(TARGETS, [360, 360, 1200], strict=True)))
def test_a_pasted_text_is_explained_and_stays_text(page, target, width):
    page.set_viewport_size({"width": width, "height": 700})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with serving(small_model(target)) as address:
        page.goto(address)
        submit(page, MARKUP)
    assert requested == [f"{address}/"] * 2
    expect(page.locator("h3")).to_be_in_viewport()
    assert page.locator("h3").inner_text().startswith("Predicted ")
    assert "".join(page.locator(".units").first.locator(".text").all_text_contents()) == MARKUP
    assert page.locator("textarea").input_value() == MARKUP
    assert page.locator("script, .text b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_notes_and_refusals_are_in_plain_words(page):
    with serving(small_model("label")) as address:
        page.goto(address)
        submit(page, "   ")
        assert "has no words" in page.get_by_role("status").inner_text()
        submit(page, long := "a" * 100_001)
        assert "100,000 characters" in page.get_by_role("alert").inner_text()
        assert page.locator("textarea").input_value() == long


def test_a_notebook_shows_an_explanation_and_keeps_its_own_styles(page):
    style = (
        "['body', 'h1'].map(tag => getComputedStyle(document.querySelector(tag))).map(s => s.font + s.margin)"
    )
    page.goto("about:blank")
    page.set_content("<h1>Notes</h1><div id='output'></div>")
    before = page.evaluate(style)
    page.locator("#output").evaluate(
        "(cell, html) => cell.innerHTML = html", small_model("label").explain(MARKUP)._repr_html_()
    )
    frame = page.frame_locator("iframe")
    expect(frame.locator("h3")).to_be_visible()
    assert "".join(frame.locator(".text").all_text_contents()) == MARKUP
    assert page.evaluate(style) == before
